//! What has happened to an instance since its record was stored.
//!
//! The webhook and the controller both start from here, so they cannot disagree about a door that has just been
//! passed or a rollout that has just been cancelled.

use jiff::Timestamp;

use super::{
    approval::{Grant, cancellation},
    follow::follow,
    instance::Instance,
    proposal::{Proposal, desired},
    release,
    released::News,
    repair,
    rollback::{hold, plan::may_run_under},
    state::Event,
};
use crate::{
    model::{Awx, DoorPass, ReleasedBy, Revision, Stored},
    policy::{Policies, Settings},
};

/// The instance as it is now.
pub fn current<'a>(stored: &'a Stored, policies: &'a Policies, now: Timestamp) -> Instance<'a> {
    after_write(stored, &stored.awx, policies, now)
}

/// The instance as it will be once `written` has replaced the stored AWX.
pub fn after_write<'a>(
    stored: &'a Stored,
    written: &'a Awx,
    policies: &'a Policies,
    now: Timestamp,
) -> Instance<'a> {
    let mut instance = Instance::view(stored, written, policies, now);
    if let Some(running) = found_running(&instance, policies) {
        instance = instance.after(Event::Found(running));
    }
    if let Some(pass) = stored.new_door_pass() {
        instance = after_door(instance, pass);
    }
    // The pin starts when the first install ends, and must not wait for a controller to say so.
    if instance.record().running.is_none() && instance.released().is_some() {
        instance = follow(instance);
        instance.is_remembered = instance.record().running.is_some();
    }
    match change_of_course(&instance) {
        Some(event) => instance.after(event),
        None => instance,
    }
}

/// What the stored objects show to be running, where they know better than the record. Objects that are missing
/// show nothing: a restore brings the AWX back before its Deployments.
fn found_running(instance: &Instance, policies: &Policies) -> Option<Revision> {
    let (stored, record) = (instance.stored, instance.record());
    let deployed = stored.deployed_version()?;
    let as_stored =
        || Revision::of(&Settings::new(&stored.awx, policies, &stored.namespace_labels), &deployed);
    let is_moving = instance.released().is_some() || stored.new_door_pass().is_some();
    let Some(running) = &record.running else { return (!is_moving).then(as_stored) };
    // Without a door the guard sees no run, so what is stored is all that it can know.
    if !stored.awx.can_be_held() {
        return Some(as_stored());
    }
    // An upgrade went by while the webhooks were removed. Holding the operator now would protect nothing.
    let failed = record.unfinished.as_ref().map(|unfinished| &unfinished.revision.operator_version);
    let was_upgraded = running.operator_version.is_older_than(&deployed)
        && failed.is_none_or(|failed| failed.is_exact() && failed.is_older_than(&deployed))
        && stored.deployments().any(|deployment| !deployment.holds_a_template());
    (was_upgraded && !is_moving).then(|| running.clone().at(&deployed))
}

/// A run that has passed the door is the rollout now, whatever was released.
fn after_door<'a>(mut instance: Instance<'a>, pass: &DoorPass) -> Instance<'a> {
    let revision = pass.revision.clone().by_todays_rules();
    if instance.released().is_none() {
        // Its own id, so that the cancellation of an earlier attempt does not end it.
        instance = instance.after(Event::IdSpent);
        let proposal = Proposal::to(revision.clone(), &instance);
        let steps = release::first_steps(&instance);
        let event = release::released(&instance, proposal, &Grant::default(), steps);
        instance = instance.after(event);
    }
    instance.after(Event::Moved(News::PassedDoor(revision, pass.success_mark.clone())))
}

/// A rollout can be stopped or changed while it awaits its run, and once it has stalled.
fn change_of_course(instance: &Instance) -> Option<Event> {
    let (rollout, desired) = (instance.released()?, desired(instance)?);
    let target = &rollout.target;
    if instance.record().unreleased_rollback().is_some() {
        return None;
    }
    let must_go_on = hold::could_start_the_newer(instance);
    if (!rollout.has_begun() || instance.is_stalled())
        && !must_go_on
        && let Some(cancellation) = cancellation(instance, rollout)
    {
        return Some(Event::Cancelled(Some(cancellation.signature())));
    }
    // A rollback cannot wait for another approval: until its pods start, it takes whatever the spec says.
    if instance.rollback().is_some() && (!rollout.has_begun() || must_go_on) {
        let way_back = instance.record().way_back.as_ref()?;
        return (!target.matches(&desired) && may_run_under(way_back, &desired.operator_version))
            .then(|| Event::Moved(News::Repaired(desired, instance.stored.awx.status.success_mark())));
    }
    if instance.is_stalled() && target.operator_version.overlaps(&desired.operator_version) {
        return repair::mends_a_stall(instance, &desired)
            .then(|| Event::Moved(News::Repaired(desired, instance.stored.awx.status.success_mark())));
    }
    let is_outdated = !target.matches(&desired)
        || !instance.settings.awx.can_be_held()
        || rollout.by == ReleasedBy::Unpinned && instance.is_pinned();
    (!rollout.has_begun() && is_outdated).then_some(Event::Outdated)
}
