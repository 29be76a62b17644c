//! Follows a released rollout to its end, and clears up after one.

use std::sync::Arc;

use super::{
    actions::owes_wake,
    approval::later_approval,
    context,
    instance::Instance,
    released::{News, Released},
    repair, setback,
    state::{Event, State},
    steps::{
        Conclusion, Place, Step, Work,
        apply::{self, Outcome, Pods},
    },
    undo::Undo,
    workloads::{failed_templates, is_left_at_zero, needs_refresh, rejected_templates, title},
};
use crate::model::{Migration, MigrationState, Revision, Run, StepState, Workload, image_version};

pub fn follow(mut instance: Instance) -> Instance {
    if let Some(approval) = instance.released().and_then(|rollout| later_approval(&instance, rollout)) {
        let news = News::Approved(approval, instance.now);
        instance = instance.after(Event::Moved(news));
    }
    let operator = &instance.stored.awx.status;
    if instance.released().is_some_and(|rollout| {
        rollout.is_half_done() && operator.has_succeeded_since(rollout.apply.success_mark.as_ref())
    }) {
        instance = instance.after(Event::Moved(News::OperatorSucceeded));
    }
    if let Some(rollout) = instance.released().filter(|rollout| !rollout.is_applied()) {
        let (news, event) = apply(&instance, rollout);
        instance = instance.after(Event::Moved(news)).after(event);
    }
    if let Some(rollout) = instance.released().filter(|rollout| rollout.is_applied()) {
        let (news, event) = conclude(&instance, rollout);
        instance = instance.after(Event::Moved(news)).after(event);
    }
    instance
}

fn apply(instance: &Instance, rollout: &Released) -> (News, Event) {
    let context = apply::Context {
        workloads: instance.stored.workloads.iter().map(|workload| pods(instance, workload)).collect(),
        migration: migration(instance, rollout),
        success_mark: instance.stored.awx.status.success_mark(),
        owes_wake: owes_wake(instance),
        stall_timeout: instance.settings.stall_timeout(),
        now: instance.now,
    };
    let mut apply = rollout.apply.clone();
    let outcome = match apply.advance(&context) {
        _ if instance.base().is_none() && is_installed(instance, &context) => Outcome::Passed(String::new()),
        outcome => outcome,
    };
    let (state, message, event) = match outcome {
        Outcome::Waits(message) => (StepState::Running, message, Event::GoesOn),
        Outcome::Stalled(message) => {
            (StepState::Failed, message, Event::Stalls(repair::held_back(instance, rollout)))
        }
        Outcome::Passed(message) => (StepState::Passed, message, Event::Applied),
        Outcome::Failed(message) => (StepState::Failed, message, Event::Failed),
    };
    let mut steps = rollout.steps.clone();
    steps.checklist.note(apply::NAME, state, &message, instance.now);
    steps.stand_by(&context::of_released(instance, rollout));
    (News::Looked(apply, Box::new(steps)), event)
}

fn conclude(instance: &Instance, rollout: &Released) -> (News, Event) {
    let mut steps = rollout.steps.clone();
    let event = match steps.conclude(&context::of_released(instance, rollout)) {
        Conclusion::Waits => Event::GoesOn,
        Conclusion::Stalled => Event::Stalls(repair::held_back(instance, rollout)),
        Conclusion::Complete => Event::Completed(reached(instance, rollout)),
    };
    (News::Looked(rollout.apply.clone(), Box::new(steps)), event)
}

/// The Job for the image of an upgrade. Those of earlier upgrades are still there, and may have failed.
fn migration<'a>(instance: &Instance<'a>, rollout: &Released) -> Option<&'a Migration> {
    let (stored, target) = (instance.stored, &rollout.target);
    instance.record().running.as_ref().filter(|running| running.is_upgraded_by(target))?;
    let image = stored.web_image_version();
    let is_second_try =
        instance.record().unfinished.as_ref().is_some_and(|first| !first.revision.is_upgraded_by(target));
    // Early in the run the Deployments still have the old image.
    let is_new_image = match rollout.apply.run {
        Run::Succeeded => true,
        Run::Entered if rollout.apply.migration_has_failed || is_second_try => true,
        Run::Entered => image != stored.awx.status.image.as_deref().and_then(image_version),
        Run::Awaited | Run::NotNeeded => false,
    };
    let jobs = stored.migrations.iter().map(Arc::as_ref).filter(|_| is_new_image).filter(|job| {
        job.image.as_deref().and_then(image_version) == image
            && job.operator_version.as_ref().is_none_or(|version| version.overlaps(&target.operator_version))
    });
    jobs.max_by_key(|job| job.state == MigrationState::Failed)
}

fn pods(instance: &Instance, workload: &Workload) -> Pods {
    let (title, awx) = (title(workload), instance.settings.awx);
    // With no run, nothing would scale up a Deployment that its owner has parked.
    let has_a_run =
        awx.runs_operator() || instance.begun().is_none_or(|rollout| rollout.apply.run != Run::NotNeeded);
    if needs_refresh(instance, workload) {
        let untried = rejected_templates(instance, workload).map(|rejected| rejected.message.clone());
        Pods::Awaited(untried.unwrap_or_else(|| format!("waits for {title} to get its pod template")))
    } else if has_a_run && is_left_at_zero(awx, workload) {
        Pods::Awaited(format!("waits for {title}, which is scaled to zero"))
    } else if !workload.is_rolled {
        Pods::Awaited(format!("waits for the pods of {title}"))
    } else {
        failed_templates(instance, workload)
            .map_or(Pods::Rolled, |failed| Pods::WithoutTemplates(failed.message.clone()))
    }
}

/// Until its first install is complete an instance has no pin, so any sign of that will do.
fn is_installed(instance: &Instance, context: &apply::Context) -> bool {
    let (stored, operator) = (instance.stored, &instance.stored.awx.status);
    let is_up = context.workloads.iter().all(|pods| !matches!(pods, Pods::Awaited(_)))
        && stored.web_deployments().any(|web| web.ready_replicas > 0)
        && !operator.is_run_under_way();
    let has_succeeded = instance.released().is_some_and(|rollout| rollout.apply.run == Run::Succeeded);
    is_up || has_succeeded || operator.version.is_some()
}

/// Its target, with the operator's exact version.
fn reached(instance: &Instance, rollout: &Released) -> Revision {
    let target = rollout.target.clone();
    match instance.stored.deployed_version().filter(|_| !target.operator_version.is_exact()) {
        Some(deployed) => target.at(&deployed),
        None => target,
    }
}

/// Drops what no rollout needs any more.
pub fn clear_up(mut instance: Instance) -> Instance {
    // Under `--mode warn` a step does nothing. What it has only noted is kept, in case enforcement returns in time.
    let is_active = |step: &dyn Step| step.place() == Place::BeforeDoor || step.work() != Work::None;
    let is_unwanted =
        |step: &dyn Step| !step.is_asked_for(&instance.settings) || !instance.is_enforced && is_active(step);
    let unwanted = instance.record().steps().map(|steps| steps.notes.named(is_unwanted)).unwrap_or_default();
    instance = instance.after(Event::StepsGivenUp(unwanted));
    if instance.record().state == State::Current && !instance.record().undo.iter().any(Undo::needs_errand) {
        instance = instance.after(Event::LoginRefused(None));
    }
    let is_set_back = matches!(&instance.record().state, State::Held(pending, planned)
        if setback::of(&instance, &pending.id, planned).is_some());
    if !is_set_back && instance.record().setback.is_some() {
        instance = instance.after(Event::SetbackForgotten);
    }
    let record = instance.record();
    let running = record.running.as_ref().map(|running| &running.operator_version);
    let deployed = instance.stored.deployed_version();
    if record.state == State::Current
        && !record.has_steps_left_open()
        && running.zip(deployed).is_some_and(|(running, pods)| !running.is_older_than(&pods))
    {
        instance = instance.after(Event::Recovered);
    }
    instance
}
