//! Which changes count as the repair of a rollout that has failed. A repair joins that rollout and needs no approval,
//! unless it would make an upgrade of it with no backup. It is then a rollout of its own, and urgent.

use super::{
    instance::Instance,
    proposal::desired,
    released::Released,
    state::{HeldBack, State},
    stored,
};
use crate::model::{Digest, Revision};

/// Whether `desired` joins the stalled rollout. What has once waited for a backup is not let go by turning backups off.
pub fn mends_a_stall(instance: &Instance, desired: &Revision) -> bool {
    let State::Stalled(_, held_back) = &instance.record().state else { return false };
    answers_a_stall(instance, desired)
        && !instance.would_skip_backup(desired)
        && held_back.urgent != Some(Digest::of(&desired.fields))
}

/// Whether a run with `revision` joins one that failed halfway and has left no pod to restart.
pub fn mends_an_outage(instance: &Instance, revision: &Revision) -> bool {
    answers_an_outage(instance, revision) && !instance.would_skip_backup(revision)
}

/// Whether it would be a repair, were it not for its backup.
pub fn is_urgent(instance: &Instance, revision: &Revision) -> bool {
    instance.would_skip_backup(revision)
        && (answers_a_stall(instance, revision) || answers_an_outage(instance, revision))
}

/// What waits behind `rollout`, which is stalled from now on.
pub fn held_back(instance: &Instance, rollout: &Released) -> HeldBack {
    let fields = &instance.spec().fields;
    let now = (*fields != rollout.target.fields).then(|| Digest::of(fields));
    let is_urgent = |it: Revision| instance.would_skip_backup(&it) && answers_a_stall(instance, &it);
    match &instance.record().state {
        // Taking the urgent edit back must not release what waited before it.
        State::Stalled(_, before) if now.is_some() && before.urgent == now => before.clone(),
        State::Stalled(_, before) if desired(instance).is_some_and(is_urgent) => {
            HeldBack { edits: before.edits.clone(), urgent: now }
        }
        _ => HeldBack { edits: now, urgent: None },
    }
}

/// Whether `desired` is an edit that was made after the rollout stalled.
fn answers_a_stall(instance: &Instance, desired: &Revision) -> bool {
    let State::Stalled(rollout, held_back) = &instance.record().state else { return false };
    let target = &rollout.target;
    // A stall alone releases nothing. And a rollout of workloads only was meant to leave the spec held.
    let moves_spec = instance.record().running.as_ref().is_some_and(|running| !running.is_same(target));
    let is_edited = |held: &Digest| {
        *held != Digest::of(&desired.fields) && !stored::was_hashed_by_other_rules(instance.stored)
    };
    target.operator_version.overlaps(&desired.operator_version)
        && target.fields != desired.fields
        && held_back.edits.as_ref().is_none_or(|held| moves_spec && is_edited(held))
}

fn answers_an_outage(instance: &Instance, revision: &Revision) -> bool {
    instance.released().is_some_and(|rollout| {
        rollout.is_half_done()
            && rollout.target.operator_version.overlaps(&revision.operator_version)
            && instance.stored.deployments().all(|deployment| deployment.replicas == 0)
    })
}
