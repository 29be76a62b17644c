//! Writes that both the webhook and the controller make.

use jiff::Timestamp;
use json_patch::{AddOperation, Patch, PatchOperation, jsonptr::PointerBuf};
use kube::ResourceExt;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Cluster, Kind, Result};
use crate::model::{
    Awx, AwxRollout, Digest, Notice, Observed, PolicyStatus, RolloutStatus, Stored, printable,
};

impl Cluster {
    /// Replaces the whole status. A conflict if the `AWXRollout` has changed since `stored` was read.
    pub async fn store_status(&self, stored: &Stored, status: &RolloutStatus) -> Result<AwxRollout> {
        self.store(stored, &["status"], json!(status)).await
    }

    /// Replaces `status.observed`, under the same condition. So a door and the controller never both act on
    /// the same state.
    pub async fn store_observed(&self, stored: &Stored, observed: &Observed) -> Result<AwxRollout> {
        match stored.status() {
            Some(_) => self.store(stored, &["status", "observed"], json!(observed)).await,
            None => self.store(stored, &["status"], json!({"observed": observed})).await,
        }
    }

    async fn store(&self, stored: &Stored, path: &[&str], value: Value) -> Result<AwxRollout> {
        let metadata = &stored.awx.metadata;
        let rollouts = self.api(Kind::Rollout, Some(&metadata.namespace));
        let version = match stored.own_rollout() {
            Some(rollout) => rollout.resource_version(),
            None => {
                let owned = json!({"name": metadata.name, "ownerReferences": [reference(&stored.awx)]});
                let created = rollouts.create(json!({"metadata": owned, "spec": {}}), false).await?;
                AwxRollout::read(&created).resource_version()
            }
        };
        let patch = Patch(vec![set(&["metadata", "resourceVersion"], version), set(path, value)]);
        Ok(AwxRollout::read(&rollouts.patch_status(&metadata.name, patch).await?))
    }

    pub async fn store_policy_status(&self, name: &str, status: &PolicyStatus) -> Result<()> {
        self.api(Kind::Policy, None).patch_status(name, Patch(vec![set(&["status"], status)])).await.map(drop)
    }

    /// An Event is a courtesy: failing to write one fails nothing else.
    pub async fn publish(&self, awx: &Awx, notice: &Notice) {
        /// The API server's limit.
        const LONGEST_NOTE: usize = 1024;
        let (metadata, reason) = (&awx.metadata, notice.reason.to_string());
        let note = printable(&notice.message);
        let mut regarding = reference(awx);
        regarding["namespace"] = metadata.namespace.as_str().into();
        // Named by its content, so that retries and the other replica add no copies.
        let digest = Digest::of(&(&metadata.uid, &reason, &notice.message));
        let event = json!({
            "metadata": {"name": format!("awx-guard.{digest}")},
            "eventTime": format!("{:.6}", Timestamp::now()),
            "type": if notice.reason.is_warning() { "Warning" } else { "Normal" },
            "reason": reason,
            "action": "Guard",
            "note": note.get(..note.floor_char_boundary(LONGEST_NOTE)),
            "regarding": regarding,
            "reportingController": "awx-guard.dev/guard",
            "reportingInstance": "awx-guard",
        });
        match self.api(Kind::Event, Some(&metadata.namespace)).create(event, false).await {
            Err(error) if !error.is_conflict() => tracing::warn!(%error, "an Event was not written"),
            _ => {}
        }
    }

    /// The fields that the API server finds invalid in a pod template, each with the kind of mistake.
    /// Values are left out: they can be secret.
    pub async fn pod_template_errors(&self, namespace: &str, template: &Value) -> Result<Vec<String>> {
        let object = json!({"metadata": {"generateName": "awx-guard-"}, "template": template});
        let Err(error) = self.api(Kind::PodTemplate, Some(namespace)).create(object, true).await else {
            return Ok(Vec::new());
        };
        match error.status() {
            Some(status) if status.code == 422 => {
                let causes = status.details.iter().flat_map(|details| &details.causes);
                Ok(causes.map(|cause| describe(&cause.field, &cause.message)).collect())
            }
            // It could not be decoded. Go names the field and the types.
            Some(status) if status.code == 400 => Ok(vec![
                status.message.split_once("handled as a PodTemplate: ").map_or("", |s| s.1).to_owned(),
            ]),
            _ => Err(error),
        }
    }
}

/// A cause reads `Invalid value: <value>: <reason>`, `Required value: <reason>`, and so on.
fn describe(field: &str, message: &str) -> String {
    let field = field.trim_start_matches("template.");
    let Some(rest) = message.strip_prefix("Invalid value: ") else { return format!("{field}: {message}") };
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<serde::de::IgnoredAny>();
    let reason = values.next().and_then(|value| value.ok()).and_then(|_| rest.get(values.byte_offset()..));
    format!("{field}: Invalid value{}", reason.unwrap_or_default())
}

fn reference(awx: &Awx) -> Value {
    let resource = Kind::Awx.resource();
    json!({
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "name": awx.metadata.name,
        "uid": awx.metadata.uid,
    })
}

fn set(path: &[&str], value: impl Serialize) -> PatchOperation {
    let mut value = json!(value);
    remove_nulls(&mut value);
    PatchOperation::Add(AddOperation { path: PointerBuf::from_tokens(path.iter().copied()), value })
}

fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::describe;

    #[test]
    fn a_cause_keeps_its_reason_and_loses_its_value() {
        let message = r#"Invalid value: "hunter2: x": must be a number"#;
        assert_eq!(describe("template.spec.a", message), "spec.a: Invalid value: must be a number");
        assert_eq!(
            describe("template.spec.a", "Invalid value: core.X{hunter2}: no"),
            "spec.a: Invalid value"
        );
        assert_eq!(describe("template.spec.a", "Required value"), "spec.a: Required value");
    }
}
