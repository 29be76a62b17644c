//! `cancel`: withdraws every approval of one rollout.

use anyhow::anyhow;
use serde_json::json;

use super::{Declined, Target, announce, words, written};
use crate::{
    cluster::{self, Cluster, Kind},
    model::{Cancellation, InstanceKey, RolloutId, RolloutStatus, Run, annotation},
    policy::Settings,
};

/// Returns whether there was anything to cancel.
pub async fn cancel(cluster: &Cluster, target: &Target, dry_run: bool) -> anyhow::Result<bool> {
    let key = target.key();
    let Some(status) = &target.rollout()?.status else { return Ok(false) };
    let Some((id, mut notes)) = cancellable(&key, status)? else { return Ok(false) };
    if let Err(reason) = &target.policies {
        return Err(anyhow!(
            "{reason}\nA policy's approval would release {id} again, so nothing was cancelled."
        ));
    }
    if !dry_run {
        written(store(cluster, &target.settings_for(&target.stored.awx), id).await)?;
    }
    notes.push(format!("It waits for a new approval: {}", words::command("status", &key, "")));
    announce(&format!("{key} cancelled: {id}"), &notes, dry_run);
    Ok(true)
}

/// The rollout that a cancellation would name, and what it would end.
pub(super) fn cancellable<'a>(
    key: &InstanceKey,
    status: &'a RolloutStatus,
) -> Result<Option<(&'a RolloutId, Vec<String>)>, Declined> {
    let mut notes = Vec::new();
    let id = match (&status.rolling, &status.pending) {
        (Some(rolling), _) if rolling.stalled => {
            notes.push("Its slot is free for other instances. Nothing is rolled back.".to_owned());
            &rolling.id
        }
        (Some(rolling), _) if rolling.run == Run::Awaited => &rolling.id,
        (Some(rolling), Some(pending)) => {
            notes.push(format!("{} is under way, and will finish.", rolling.id));
            &pending.id
        }
        (Some(rolling), None) => {
            return Err(Declined(format!(
                "{key} is in the middle of {}, which cannot be cancelled: stopping now could leave AWX down.\n\
                 It can be cancelled if it stalls.",
                rolling.id
            )));
        }
        (None, Some(pending)) => &pending.id,
        (None, None) => return Ok(None),
    };
    if status.drain.as_ref().is_some_and(|drain| !drain.nodes.is_empty()) && status.rolling.is_none() {
        notes.push("The drain ends, and its control nodes are enabled again.".to_owned());
    }
    Ok(Some((id, notes)))
}

pub(super) async fn store(cluster: &Cluster, settings: &Settings<'_>, id: &RolloutId) -> cluster::Result<()> {
    let standing = [settings.awx.annotation(annotation::APPROVE), settings.policy_approval()];
    let withdrawn = standing.into_iter().flatten().map(str::to_owned).collect();
    let patch =
        json!({"spec": {"approval": null, "cancellation": Cancellation { id: id.clone(), withdrawn }}});
    let key = settings.awx.key();
    cluster.api(Kind::Rollout, Some(&key.namespace)).patch(&key.name, &patch).await.map(drop)
}
