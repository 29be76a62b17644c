//! Which changes count as the repair of a rollout that has failed. A repair joins that rollout and needs no approval,
//! unless it would make an upgrade of it with no backup. It is then a rollout of its own, and urgent.

use super::{instance::Instance, state::State, stored};
use crate::model::{Digest, Revision};

/// Whether `desired` is an edit that was made after the rollout stalled.
pub fn answers_a_stall(instance: &Instance, desired: &Revision) -> bool {
    let State::Stalled(rollout, held_back) = &instance.record().state else { return false };
    let target = &rollout.target;
    // A stall alone releases nothing. And a rollout of workloads only was meant to leave the spec held.
    let moves_spec = instance.record().running.as_ref().is_some_and(|running| !running.is_same(target));
    let is_edited = |held: &Digest| {
        *held != Digest::of(&desired.fields) && !stored::was_hashed_by_other_rules(instance.stored)
    };
    target.operator_version.overlaps(&desired.operator_version)
        && target.fields != desired.fields
        && held_back.as_ref().is_none_or(|held| moves_spec && is_edited(&held.fields))
}

/// Whether a run with `revision` follows one that failed halfway and has left no pod to restart.
pub fn answers_an_outage(instance: &Instance, revision: &Revision) -> bool {
    instance.released().is_some_and(|rollout| {
        rollout.is_half_done()
            && rollout.target.operator_version.overlaps(&revision.operator_version)
            && instance.stored.deployments().all(|deployment| deployment.replicas == 0)
    })
}

/// Whether it would be a repair, were it not for its backup.
pub fn is_urgent(instance: &Instance, revision: &Revision) -> bool {
    let was_urgent = matches!(
        &instance.record().state,
        State::Stalled(rollout, Some(held)) if held.is_urgent
            && held.fields == Digest::of(&revision.fields)
            && rollout.target.operator_version.overlaps(&revision.operator_version)
    );
    instance.would_skip_backup(revision)
        && (was_urgent || answers_a_stall(instance, revision) || answers_an_outage(instance, revision))
}
