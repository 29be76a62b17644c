//! The steps of `uninstall` that touch the guard's own objects.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{PATIENCE, POLL_INTERVAL, Uninstall};
use crate::{
    cluster::{self, FIELD_MANAGER, Kind, lease},
    ops::installation::{DEPLOYMENT, LABEL, NAME},
};

const AWX_WEBHOOK: &str = "awxs.awx-guard.dev";

/// The leader looks at its Lease every two seconds.
const LEADER_NOTICES: Duration = Duration::from_secs(5);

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
        for (kind, configuration) in configurations {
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
            self.cluster.api(*kind, None).delete(NAME).await?;
            self.did(format!("deleted {}/{NAME}", configuration["kind"].as_str().unwrap_or_default()));
        }
        Ok(())
    }

    /// Takes the controller's Lease, or it would set `auto_upgrade` to true again for an approved version. The
    /// webhooks go on answering. After an interruption the Lease expires, and the controller resumes.
    pub(super) async fn suspend_controller(&self) -> cluster::Result<()> {
        let lease = json!({
            "holderIdentity": lease::UNINSTALL,
            "leaseDurationSeconds": 2 * PATIENCE.as_secs(),
            "renewTime": format!("{:.6}", Timestamp::now()),
        });
        if self.patch_leases(lease).await? && !self.is_dry_run() {
            tokio::time::sleep(LEADER_NOTICES).await;
        }
        Ok(())
    }

    pub(super) async fn release_lease(&self) -> cluster::Result<()> {
        self.patch_leases(json!({"holderIdentity": null})).await.map(drop)
    }

    /// Returns whether there was one.
    async fn patch_leases(&self, spec: Value) -> cluster::Result<bool> {
        let mut found = false;
        for guard in &self.guards {
            let leases = self.cluster.api(Kind::Lease, Some(&guard.namespace));
            match leases.patch(NAME, &json!({"spec": spec})).await {
                Ok(_) => found = true,
                Err(error) if error.is_not_found() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(found)
    }

    pub(super) async fn stop(&self) -> cluster::Result<()> {
        for guard in &self.guards {
            let namespace = &guard.namespace;
            self.cluster
                .api(DEPLOYMENT, Some(namespace))
                .patch(NAME, &json!({"spec": {"replicas": 0}}))
                .await?;
            if !self.is_dry_run() {
                self.await_pods(namespace).await?;
            }
            if !guard.is_scaled_down() {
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
