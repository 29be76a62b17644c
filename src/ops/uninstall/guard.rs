//! The steps of `uninstall` that touch the guard's own objects.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{PATIENCE, POLL_INTERVAL, Uninstall};
use crate::{
    cluster::{self, FIELD_MANAGER, Kind},
    model::WorkloadKind,
};

/// Of the webhook configurations, the Deployment and the Lease, however they were installed.
const NAME: &str = "awx-guard";
const LABEL: &str = "app.kubernetes.io/name=awx-guard";
const AWX_WEBHOOK: &str = "awxs.awx-guard.dev";

const DEPLOYMENT: Kind = Kind::Workload(WorkloadKind::Deployment);

/// The leader looks at its Lease every two seconds.
const LEADER_NOTICES: Duration = Duration::from_secs(5);

/// The guard's Deployment.
pub(super) struct Guard {
    pub namespace: String,
    is_scaled_down: bool,
}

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

    pub(super) async fn find_guards(&self) -> cluster::Result<Vec<Guard>> {
        let read = |object: Value| {
            let namespace = object["metadata"]["namespace"].as_str()?.to_owned();
            let is_scaled_down = object["spec"]["replicas"] == 0;
            (object["metadata"]["name"] == NAME).then_some(Guard { namespace, is_scaled_down })
        };
        self.cluster.api(DEPLOYMENT, None).list(LABEL, read).await
    }

    /// Takes the controller's Lease, or it would set `auto_upgrade` to true again for an approved version. The
    /// webhooks go on answering. After an interruption the Lease expires, and the controller resumes.
    pub(super) async fn suspend_controller(&self, guards: &[Guard]) -> cluster::Result<()> {
        let lease = json!({
            "holderIdentity": "awx-guard-uninstall",
            "leaseDurationSeconds": 2 * PATIENCE.as_secs(),
            "renewTime": format!("{:.6}", Timestamp::now()),
        });
        if self.patch_leases(guards, lease).await? {
            tokio::time::sleep(LEADER_NOTICES).await;
        }
        Ok(())
    }

    pub(super) async fn release_lease(&self, guards: &[Guard]) -> cluster::Result<()> {
        self.patch_leases(guards, json!({"holderIdentity": null})).await.map(drop)
    }

    /// Returns whether there was one.
    async fn patch_leases(&self, guards: &[Guard], spec: Value) -> cluster::Result<bool> {
        let mut found = false;
        for guard in guards.iter().filter(|_| !self.dry_run) {
            let leases = self.cluster.api(Kind::Lease, Some(&guard.namespace));
            match leases.patch(NAME, &json!({"spec": spec})).await {
                Ok(_) => found = true,
                Err(error) if error.is_not_found() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(found)
    }

    pub(super) async fn stop(&self, guards: &[Guard]) -> cluster::Result<()> {
        for Guard { namespace, is_scaled_down } in guards {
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
        Ok(())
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
