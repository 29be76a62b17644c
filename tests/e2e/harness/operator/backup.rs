//! The operator's run for an `AWXBackup`, of which a test chooses the end.

use serde_json::{Value, json};

use super::Operator;
use crate::harness::{
    Kind,
    api::{id_of, split},
};

impl Operator {
    /// Creates the pod that would dump the database, and returns it as it is admitted.
    pub fn start_backup(&self, backup: &Value) -> Value {
        let id = id_of(backup);
        let (namespace, name) = split(&id);
        let labels = json!({
            "app.kubernetes.io/managed-by": "awx-operator", "app.kubernetes.io/component": "awx",
            "app.kubernetes.io/part-of": name,
        });
        self.api.patch(Kind::AwxBackup, &id, json!({"metadata": {"labels": labels}})).ok();
        let name = format!("{name}-db-management");
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name, "labels": labels},
            "spec": {"containers": [{"name": name, "image": "postgres"}]},
        });
        self.api.create(&pod).ok()
    }

    pub fn complete_backup(&self, backup: &Value) {
        let claim = format!("{}-backup-claim", backup["spec"]["deployment_name"].as_str().unwrap());
        let directory = format!("/backups/{}", backup["metadata"]["uid"].as_str().unwrap());
        let status = json!({"backupClaim": claim, "backupDirectory": directory});
        self.api.patch_status(Kind::AwxBackup, &id_of(backup), status).ok();
    }

    /// Leaves it as it is during the next try.
    pub fn fail_backup(&self, backup: &Value) {
        let conditions = json!([{"type": "Failure", "status": "False", "reason": "Failed"}]);
        self.api.patch_status(Kind::AwxBackup, &id_of(backup), json!({"conditions": conditions})).ok();
    }
}
