//! `cancel`: withdraws every approval of one rollout, or the request for a rollback.

use anyhow::anyhow;
use serde_json::{Value, json};

use super::{Declined, Target, announce, words, written};
use crate::{
    cluster::{self, Cluster, Kind},
    model::{Cancellation, InstanceKey, RollbackRequest, RolloutId, RolloutStatus, Run, annotation},
};

/// A drain stores each look at AWX, so the status can well change between a read and a write.
const ATTEMPTS: usize = 10;

/// Returns whether there was anything to cancel.
pub async fn cancel(cluster: &Cluster, target: &Target, reason: Option<&str>) -> anyhow::Result<bool> {
    let (key, mut target) = (target.key(), target.clone());
    for _ in 0..ATTEMPTS {
        let Some(status) = &target.rollout()?.status else { return Ok(false) };
        if let Some(id) = withdrawable(&target, status)? {
            let mut spec = json!({"rollback": null});
            let mut notes =
                vec!["The database is untouched, and AWX is left as the rollback found it.".to_owned()];
            match standing_cancellation(&target, status) {
                Some(other) => notes
                    .push(format!("Your name and reason are not recorded, as {other} must stay cancelled.")),
                None => spec["cancellation"] = cancellation(&id, reason, Vec::new()),
            }
            let withdrawn = patch_spec(cluster, &target, spec).await;
            if withdrawn.as_ref().is_err_and(cluster::Error::is_conflict) {
                target = target.read_again(cluster).await?;
                continue;
            }
            written(withdrawn)?;
            announce(&format!("{key} cancelled: rollback {id}"), &notes, cluster.dry_run());
            return Ok(true);
        }
        let Some((id, mut notes)) = cancellable(&key, status)? else { return Ok(false) };
        if let Err(cause) = &target.policies {
            return Err(anyhow!(
                "{cause}\nA policy's approval would release {id} again, so nothing was cancelled."
            ));
        }
        let stored = store(cluster, &target, id, reason).await;
        if stored.as_ref().is_err_and(cluster::Error::is_conflict) {
            target = target.read_again(cluster).await?;
            continue;
        }
        written(stored)?;
        notes.push(format!("It waits for a new approval: {}", words::command("status", &key, "")));
        announce(&format!("{key} cancelled: {id}"), &notes, cluster.dry_run());
        return Ok(true);
    }
    Err(anyhow!("the AWXRollout of {key} keeps changing, so nothing was cancelled. Try again"))
}

/// The rollback that has yet to begin its restore. One that has released the operator is cancelled as a rollout.
fn withdrawable(target: &Target, status: &RolloutStatus) -> Result<Option<RolloutId>, Declined> {
    let Some(rollback) = &status.rollback else {
        let asked = target.stored.rollback_request().map(RollbackRequest::rollout_id);
        return Ok(asked.filter(|id| status.answered_rollback.as_ref() != Some(id)));
    };
    if rollback.can_be_withdrawn() {
        Ok(Some(rollback.id.clone()))
    } else if rollback.is_released() && !target.is_half_rolled_back() {
        Ok(None)
    } else {
        let key = target.key();
        Err(Declined(format!(
            "{key} is too far into rollback {} to cancel it: the newer AWX must not start on a database that is being \
             restored.\nSee: {}",
            rollback.id,
            words::command("status", &key, "")
        )))
    }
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

pub(super) async fn store(
    cluster: &Cluster,
    target: &Target,
    id: &RolloutId,
    reason: Option<&str>,
) -> cluster::Result<()> {
    let settings = target.settings_for(&target.stored.awx);
    let standing = [settings.awx.annotation(annotation::APPROVE), settings.policy_approval()];
    let withdrawn = standing.into_iter().flatten().map(str::to_owned).collect();
    patch_spec(
        cluster,
        target,
        json!({"approval": null, "cancellation": cancellation(id, reason, withdrawn)}),
    )
    .await
}

/// Its nulls remove the name and the reason of an earlier one. With that name in it, it would need the guard.
fn cancellation(id: &RolloutId, reason: Option<&str>, withdrawn: Vec<String>) -> Value {
    json!(Cancellation { id: id.clone(), by: None, reason: reason.map(str::to_owned), withdrawn })
}

/// The rollout that would start again if its cancellation were replaced.
fn standing_cancellation<'a>(target: &'a Target, status: &RolloutStatus) -> Option<&'a RolloutId> {
    let id = &target.stored.own_rollout()?.spec.cancellation.as_ref()?.id;
    let open = [status.pending.as_ref().map(|it| &it.id), status.rolling.as_ref().map(|it| &it.id)];
    open.contains(&Some(id)).then_some(id)
}

/// A conflict if the `AWXRollout` has changed since it was read. A door and the start of a restore are recorded under
/// the same condition, so of the two only the first succeeds.
async fn patch_spec(cluster: &Cluster, target: &Target, spec: Value) -> cluster::Result<()> {
    let (key, version) = (target.key(), target.stored.own_rollout().map(|it| &it.metadata.resource_version));
    let patch = json!({"metadata": {"resourceVersion": version}, "spec": spec});
    cluster.api(Kind::Rollout, Some(&key.namespace)).patch(&key.name, &patch).await.map(drop)
}
