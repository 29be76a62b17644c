//! Carries out the actions of a move.

use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, Kind, Result},
    model::{Awx, NoticeReason, Stored, WorkloadKind, annotation, operator},
    rollout::{self, Action},
};

/// One that fails comes again with the next move.
pub async fn carry_out(cluster: &Cluster, stored: &Stored, actions: &[Action]) {
    for action in actions {
        if let Err(error) = act(cluster, stored, action).await {
            tracing::warn!(instance = %stored.awx.key(), %error, "an action failed and will be retried");
            // The operator must not be woken while the StatefulSet lacks its overlay.
            if matches!(action, Action::Refresh(WorkloadKind::StatefulSet, _)) {
                break;
            }
        }
    }
}

async fn act(cluster: &Cluster, stored: &Stored, action: &Action) -> Result<()> {
    let (awx, key) = (&stored.awx, stored.awx.key());
    if matches!(action, Action::Scale { .. }) && cluster.is_being_restored(&key).await? {
        return Ok(());
    }
    let (kind, name, mut patch) = patch_for(action, awx);
    if kind == Kind::Awx {
        // So that it fails on a new AWX of the same name.
        patch["metadata"]["uid"] = awx.metadata.uid.as_str().into();
    }
    let patched = cluster.api(kind, Some(&key.namespace)).patch(name, &patch).await?;
    if let Action::Scale { replicas, .. } = action {
        let is_rolling_back = rollout::may_be_rolling_back(stored);
        let why =
            if is_rolling_back { "for the rollback" } else { "as the spec asks, while the operator is held" };
        // The generation makes it a new Event each time.
        let generation = &patched["metadata"]["generation"];
        let message =
            format!("awx-guard has scaled Deployment/{name} to {replicas} (generation {generation}), {why}.");
        cluster.publish(stored, &NoticeReason::Scaled.saying(message)).await;
    }
    if !matches!(action, Action::CopyState(_)) {
        tracing::info!(instance = %key, ?action, "acted");
    }
    Ok(())
}

/// Every action is one merge patch, which takes over no field but those it names.
pub fn patch_for<'a>(action: &'a Action, awx: &'a Awx) -> (Kind, &'a str, Value) {
    let (instance, deployment) = (awx.metadata.name.as_str(), Kind::Workload(WorkloadKind::Deployment));
    let annotate = |name: &str, value: Value| json!({"metadata": {"annotations": {name: value}}});
    let set_auto_upgrade = |is_on: bool| {
        let mut patch = annotate(annotation::AUTO_UPGRADE_LIFTED, is_on.then_some("true").into());
        patch["spec"] = json!({operator::AUTO_UPGRADE: is_on});
        patch
    };
    match action {
        Action::CopyState(text) => (Kind::Awx, instance, annotate(annotation::RUNNING, text.as_str().into())),
        Action::Refresh(kind, name) => (Kind::Workload(*kind), name, json!({})),
        Action::Resume(name) => {
            let mut patch = annotate(annotation::PAUSED, Value::Null);
            patch["metadata"]["annotations"][annotation::SERVING_IMAGE] = Value::Null;
            patch["spec"] = json!({"paused": null});
            (deployment, name, patch)
        }
        Action::LiftAutoUpgrade => (Kind::Awx, instance, set_auto_upgrade(true)),
        Action::RestoreAutoUpgrade => (Kind::Awx, instance, set_auto_upgrade(false)),
        Action::SetImages(fields) => (Kind::Awx, instance, json!({"spec": fields})),
        Action::Wake { deployment: name, wake } => {
            (deployment, name, annotate(annotation::WAKE, wake.to_string().into()))
        }
        Action::Scale { deployment: name, replicas } => {
            (deployment, name, json!({"spec": {"replicas": replicas}}))
        }
    }
}
