//! The operator's run for an `AWXBackup`, of which a test chooses the end.

use serde_json::{Value, json};

use super::Operator;
use crate::harness::{
    Kind,
    api::{id_of, split},
};

impl Operator {
    /// Creates the pod that would dump or restore the database, and returns it as it is admitted.
    pub fn start_backup(&self, backup: &Value) -> Value {
        self.api.create(&self.backup_pod(backup)).ok()
    }

    /// That pod, of an `AWXBackup` or an `AWXRestore`.
    pub fn backup_pod(&self, backup: &Value) -> Value {
        let id = id_of(backup);
        let (namespace, name) = split(&id);
        let labels = json!({
            "app.kubernetes.io/managed-by": "awx-operator", "app.kubernetes.io/component": "awx",
            "app.kubernetes.io/part-of": name,
        });
        self.api.patch(Kind::of(backup), &id, json!({"metadata": {"labels": labels}})).ok();
        let owner = json!({
            "apiVersion": backup["apiVersion"], "kind": backup["kind"], "name": name, "uid": backup["metadata"]["uid"],
        });
        let name = format!("{name}-db-management");
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"namespace": namespace, "name": name, "labels": labels, "ownerReferences": [owner]},
            "spec": {"containers": [{"name": name, "image": "postgres"}]},
        })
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
