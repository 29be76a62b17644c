//! The steps of `uninstall` that touch the guard's own objects.

use std::time::Instant;

use serde_json::{Value, json};

use super::{PATIENCE, POLL_INTERVAL, Uninstall};
use crate::{
    cluster::{self, FIELD_MANAGER, Kind},
    model::WorkloadKind,
};

/// Of the webhook configurations and the Deployment, however they were installed.
const NAME: &str = "awx-guard";
const LABEL: &str = "app.kubernetes.io/name=awx-guard";
const AWX_WEBHOOK: &str = "awxs.awx-guard.dev";

const DEPLOYMENT: Kind = Kind::Workload(WorkloadKind::Deployment);

impl Uninstall<'_> {
    pub(super) async fn webhook_configurations(&self) -> cluster::Result<Vec<(Kind, Value)>> {
        let mut found = Vec::new();
        // While the validating one is left, it still refuses.
        for kind in [Kind::MutatingWebhooks, Kind::ValidatingWebhooks] {
            found.extend(self.cluster.api(kind, None).get(NAME).await?.map(|object| (kind, object)));
        }
        Ok(found)
    }

    /// Lets this program's write of `auto_upgrade: false` past the webhooks, which may not answer, and no other.
    /// An API server before 1.28 drops the condition; the write then needs a guard that is up, or `--force`.
    pub(super) async fn exempt_freezing(&self, configurations: &[(Kind, Value)]) -> cluster::Result<()> {
        let expression = format!(
            "!(has(request.options.fieldManager) && request.options.fieldManager == '{FIELD_MANAGER}' \
             && has(object.spec) && has(object.spec.auto_upgrade) && object.spec.auto_upgrade == false)"
        );
        let exemption = json!({"name": "not-uninstall", "expression": expression});
        for (kind, configuration) in configurations.iter().filter(|_| !self.dry_run) {
            let mut webhooks = configuration["webhooks"].as_array().cloned().unwrap_or_default();
            for webhook in webhooks.iter_mut().filter(|webhook| webhook["name"] == AWX_WEBHOOK) {
                let others = webhook["matchConditions"].as_array().into_iter().flatten();
                let others = others.filter(|condition| condition["name"] != exemption["name"]);
                webhook["matchConditions"] = others.chain([&exemption]).cloned().collect();
            }
            self.cluster.api(*kind, None).patch(NAME, &json!({"webhooks": webhooks})).await?;
        }
        Ok(())
    }

    pub(super) async fn remove(&self, configurations: &[(Kind, Value)]) -> cluster::Result<()> {
        for (kind, configuration) in configurations {
            if !self.dry_run {
                self.cluster.api(*kind, None).delete(NAME).await?;
            }
            self.did(format!("deleted {}/{NAME}", configuration["kind"].as_str().unwrap_or_default()));
        }
        Ok(())
    }

    /// Its controller would go on without the webhooks. Returns the namespaces that it is installed in.
    pub(super) async fn stop_guard(&self) -> cluster::Result<Vec<String>> {
        let read = |object: Value| {
            let namespace = object["metadata"]["namespace"].as_str()?.to_owned();
            (object["metadata"]["name"] == NAME).then_some((namespace, object["spec"]["replicas"] == 0))
        };
        let deployments = self.cluster.api(DEPLOYMENT, None).list(LABEL, read).await?;
        for (namespace, is_scaled_down) in &deployments {
            if !self.dry_run {
                self.cluster
                    .api(DEPLOYMENT, Some(namespace))
                    .patch(NAME, &json!({"spec": {"replicas": 0}}))
                    .await?;
                self.await_pods(namespace).await?;
            }
            if !is_scaled_down {
                self.did(format!("scaled Deployment/{NAME} in {namespace} to zero"));
            }
        }
        Ok(deployments.into_iter().map(|(namespace, _)| namespace).collect())
    }

    /// Gives up in the end: a pod on a node that is gone stays for ever, and runs nothing.
    async fn await_pods(&self, namespace: &str) -> cluster::Result<()> {
        let pods = self.cluster.api(Kind::Pod, Some(namespace));
        let running = |pod: Value| (pod["status"]["phase"] == "Running").then_some(());
        let start = Instant::now();
        while start.elapsed() < PATIENCE && !pods.list(LABEL, running).await?.is_empty() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }
}
