//! Writes that both the webhook and the controller make.

use std::time::Duration;

use jiff::Timestamp;
use json_patch::{AddOperation, Patch, PatchOperation, jsonptr::PointerBuf};
use kube::{ResourceExt, core::Status};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Cluster, Kind, Result};
use crate::{
    admission::Trial,
    model::{Awx, AwxRollout, Digest, Notice, Observed, PolicyStatus, RolloutStatus, Stored, printable},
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
    pub async fn publish(&self, stored: &Stored, notice: &Notice) {
        /// The API server's limit.
        const LONGEST_NOTE: usize = 1024;
        let (awx, reason) = (&stored.awx, notice.reason.to_string());
        let metadata = &awx.metadata;
        let note = printable(&notice.message);
        let mut regarding = reference(awx);
        regarding["namespace"] = metadata.namespace.as_str().into();
        // kube's `Recorder` would fold notices of one reason into one, and lose the words of all but the first. This is
        // named by its content, so that retries and the other replica add no copies. After a cancellation or an approval
        // the same words are news again.
        let approvals = stored.own_rollout().and_then(|rollout| rollout.metadata.generation).unwrap_or(1);
        let digest = Digest::of(&(&metadata.uid, approvals, &reason, &notice.message));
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

    /// Has the API server validate a pod template. Values are left out of the result: they can be secret.
    pub async fn try_pod_template(&self, namespace: &str, template: &Value) -> Trial {
        /// Leaves time for a second round, and for an answer to the write that waits.
        const PATIENCE: Duration = Duration::from_secs(3);
        let object = json!({"metadata": {"generateName": "awx-guard-"}, "template": template});
        let templates = self.api(Kind::PodTemplate, Some(namespace));
        match tokio::time::timeout(PATIENCE, templates.create(object, true)).await {
            Ok(Ok(_)) => Trial::Valid,
            Ok(Err(error)) => error.status().map_or_else(|| Trial::Unknown(error.to_string()), read_refusal),
            Err(_) => Trial::Unknown(format!("no answer within {} seconds", PATIENCE.as_secs())),
        }
    }
}

/// Webhooks and admission policies answer 400 and 422 too, so the code alone says nothing of the template.
fn read_refusal(status: &Status) -> Trial {
    const LONGEST_CAUSE: usize = 300;
    // Their own words may quote the template.
    let message = &status.message;
    let denial = ["denied the request", "denied request"].iter().find_map(|words| message.split_once(words));
    let cause = denial.map_or_else(|| message.clone(), |(who, _)| format!("{who}denied it"));
    let causes = status.details.iter().flat_map(|details| &details.causes);
    let fields = causes.filter(|cause| cause.field.starts_with("template"));
    let errors: Vec<_> = fields.map(|cause| describe(&cause.field, &cause.message)).collect();
    match (status.code, cause.split_once("handled as a PodTemplate: ")) {
        (422, _) if denial.is_none() && !errors.is_empty() => Trial::Invalid(errors),
        // It could not be decoded. Go names the field and the types.
        (400, Some((_, error))) => Trial::Invalid(vec![error.to_owned()]),
        (code, _) => {
            // The generated name would make each Event a new one.
            let cause = cause.split_once(" is forbidden: ").map_or(cause.as_str(), |(_, reason)| reason);
            Trial::Unknown(format!("{code}: {cause:.LONGEST_CAUSE$}"))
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
