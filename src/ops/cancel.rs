//! `cancel`: withdraws every approval of one rollout.

use anyhow::anyhow;
use serde_json::json;

use super::{Declined, Target, announce, words, written};
use crate::{
    cluster::{self, Cluster, Kind},
    model::{Cancellation, InstanceKey, RolloutId, RolloutStatus, Run, annotation},
};

/// A drain stores each look at AWX, so the status can well change between a read and a write.
const ATTEMPTS: usize = 10;

/// Returns whether there was anything to cancel.
pub async fn cancel(cluster: &Cluster, target: &Target, dry_run: bool) -> anyhow::Result<bool> {
    let (key, mut target) = (target.key(), target.clone());
    for _ in 0..ATTEMPTS {
        let Some(status) = &target.rollout()?.status else { return Ok(false) };
        let Some((id, mut notes)) = cancellable(&key, status)? else { return Ok(false) };
        if let Err(reason) = &target.policies {
            return Err(anyhow!(
                "{reason}\nA policy's approval would release {id} again, so nothing was cancelled."
            ));
        }
        let stored = if dry_run { Ok(()) } else { store(cluster, &target, id).await };
        if stored.as_ref().is_err_and(cluster::Error::is_conflict) {
            target = target.read_again(cluster).await?;
            continue;
        }
        written(stored)?;
        notes.push(format!("It waits for a new approval: {}", words::command("status", &key, "")));
        announce(&format!("{key} cancelled: {id}"), &notes, dry_run);
        return Ok(true);
    }
    Err(anyhow!("the AWXRollout of {key} keeps changing, so nothing was cancelled. Try again"))
}

/// The rollout that a cancellation would name, and what it would end.
pub(super) fn cancellable<'a>(
    key: &InstanceKey,
    status: &'a RolloutStatus,
) -> Result<Option<(&'a RolloutId, Vec<String>)>, Declined> {
    if status.new_door_pass().is_some() {
        return Err(too_late(key, "a run that has just passed the door"));
    }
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
        (Some(rolling), None) => return Err(too_late(key, rolling.id.as_str())),
        (None, Some(pending)) => &pending.id,
        (None, None) => return Ok(None),
    };
    let goes_on = status.rolling.as_ref().is_some_and(|rolling| rolling.id != *id);
    if status.drain.as_ref().is_some_and(|drain| !drain.nodes.is_empty()) && !goes_on {
        let until = "until awx-guard has put them back; `status` lists them until then";
        notes.push(format!("The drain ends, but its control nodes take no jobs {until}."));
    }
    Ok(Some((id, notes)))
}

fn too_late(key: &InstanceKey, what: &str) -> Declined {
    Declined(format!(
        "{key} is in the middle of {what}, which cannot be cancelled: stopping now could leave AWX down.\n\
         It can be cancelled if it stalls."
    ))
}

/// A conflict if the `AWXRollout` has changed since it was read. The webhook records a door under the same
/// condition, so of the two only the first succeeds.
pub(super) async fn store(cluster: &Cluster, target: &Target, id: &RolloutId) -> cluster::Result<()> {
    let (key, settings) = (target.key(), target.settings_for(&target.stored.awx));
    let standing = [settings.awx.annotation(annotation::APPROVE), settings.policy_approval()];
    let withdrawn = standing.into_iter().flatten().map(str::to_owned).collect();
    let version = target.stored.own_rollout().map(|rollout| &rollout.metadata.resource_version);
    let patch = json!({
        "metadata": {"resourceVersion": version},
        "spec": {"approval": null, "cancellation": Cancellation { id: id.clone(), withdrawn }},
    });
    cluster.api(Kind::Rollout, Some(&key.namespace)).patch(&key.name, &patch).await.map(drop)
}
