//! What must be done in the cluster for it to match an instance's record.

use super::{
    auto_upgrade::needs_auto_upgrade,
    door::wake_cause,
    instance::Instance,
    released::Released,
    rollback::hold::bars,
    stored,
    undo::Undo,
    workloads::{cron_job_needs_refresh, needs_refresh, wanted_replicas},
};
use crate::model::{
    Duration, Object, PastRollout, Role, Rollback, RollbackStage, Run, Wake, Workload, WorkloadKind,
    annotation,
};

/// The operator retries a refused run with a backoff of up to 1,000 s. This is how long the guard waits.
const WAKE_AGAIN: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Set the annotation of the AWX that holds a copy of its state.
    CopyState(String),
    /// Send an empty patch, on which the webhook resumes the workload and renews its overlay.
    Refresh(WorkloadKind, String),
    /// Resume a Deployment while the webhook only warns.
    Resume(String),
    /// Set `auto_upgrade` to true, together with the annotation that says so.
    LiftAutoUpgrade,
    /// Set it back to false, and remove that annotation.
    RestoreAutoUpgrade,
    /// Set the image fields of a rollback in the AWX's spec.
    SetImages(Object),
    Wake {
        deployment: String,
        wake: Wake,
    },
    /// Does not apply during an `AWXRestore`, which keeps the pods away on purpose.
    Scale {
        deployment: String,
        replicas: i64,
    },
}

/// In order: a StatefulSet must have its overlay before the operator runs, or AWX is scaled to zero.
pub fn actions(instance: &Instance, history: &[PastRollout]) -> Vec<Action> {
    let stale = instance.stored.workloads.iter().filter(|workload| needs_refresh(instance, workload));
    let mut actions = Vec::from_iter(copy_state(instance, history));
    actions.extend(instance.rollback().into_iter().flat_map(|rollback| for_rollback(instance, rollback)));
    if instance.record().unreleased_rollback().is_some() {
        return actions;
    }
    actions.extend(stale.map(|workload| match instance.is_enforced {
        true => Action::Refresh(workload.kind, workload.name.clone()),
        false => Action::Resume(workload.name.clone()),
    }));
    let cron_jobs = instance.stored.cron_jobs.iter().filter(|it| cron_job_needs_refresh(instance, it));
    actions.extend(cron_jobs.map(|cron_job| Action::Refresh(cron_job.kind, cron_job.name.clone())));
    actions.extend(auto_upgrade(instance));
    actions.extend(wake(instance));
    // With `auto_upgrade: false` the operator would not scale either.
    if instance.record().pending().is_some_and(|pending| pending.operator_locked_out)
        && !instance.settings.awx.is_auto_upgrade_off()
        && instance.rollback().is_none()
    {
        actions.extend(instance.stored.deployments().filter_map(|deployment| scale(instance, deployment)));
    }
    actions
}

fn for_rollback(instance: &Instance, rollback: &Rollback) -> Vec<Action> {
    let awx = instance.settings.awx;
    let scale = |deployment: &Workload| {
        let before = rollback.replicas.get(&deployment.name).copied()?;
        let replicas = match rollback.stage {
            _ if bars(instance, deployment.image.as_deref()).is_some() => 0,
            _ if deployment.replicas > 0 => return None,
            RollbackStage::Restarting => before,
            // The operator has written the older image, and waits for a web pod that it does not ask for.
            RollbackStage::Applying if wanted_replicas(awx, deployment).is_none() => before.max(1),
            _ => return None,
        };
        (replicas != deployment.replicas)
            .then(|| Action::Scale { deployment: deployment.name.clone(), replicas })
    };
    let lacks_images = rollback.is_past_the_restore() && !rollback.plan.is_set_in(awx);
    let images = lacks_images.then(|| Action::SetImages(rollback.plan.fields.clone()));
    instance.stored.deployments().filter_map(scale).chain(images).collect()
}

/// The guard needs no run for new pod templates, but the operator was refused and still reports a failure.
pub fn owes_wake(instance: &Instance) -> bool {
    instance.observed().stale_run_generation.is_none() && wake(instance).is_some()
}

fn copy_state(instance: &Instance, history: &[PastRollout]) -> Option<Action> {
    let current = instance.settings.awx.annotation(annotation::RUNNING);
    // An instance that asks for nothing is not written to.
    let is_guarded = instance.is_pinned() || instance.is_enforced && instance.settings.prepares_upgrades();
    let has_rolled_back = instance.rollback().is_some() || instance.was_rolled_back();
    if current.is_none() && (!is_guarded && !has_rolled_back || instance.base().is_none()) {
        return None;
    }
    let wanted = stored::copy(instance.record(), history);
    (current != Some(&wanted)).then_some(Action::CopyState(wanted))
}

fn auto_upgrade(instance: &Instance) -> Option<Action> {
    match needs_auto_upgrade(instance) {
        true => (!instance.settings.awx.runs_operator()).then_some(Action::LiftAutoUpgrade),
        false => {
            instance.record().undo.contains(&Undo::RestoreAutoUpgrade).then_some(Action::RestoreAutoUpgrade)
        }
    }
}

fn wake(instance: &Instance) -> Option<Action> {
    let runs = instance.settings.awx.runs_operator();
    let (cause, repeats) = match (instance.observed().stale_run_generation, instance.released()) {
        _ if !instance.is_enforced => return None,
        (Some(generation), _) if runs => (wake_cause(generation), true),
        (_, Some(rollout)) if !rollout.has_begun() => (rollout.id.to_string(), true),
        (_, Some(rollout)) if rollout.apply.run == Run::NotNeeded && runs && instance.holds_restarts() => {
            instance.record().running.as_ref().filter(|running| !running.is_same(&rollout.target))?;
            (rollout.id.to_string(), false)
        }
        _ => return None,
    };
    let now = instance.now;
    let deployment = instance.stored.deployments().min_by_key(|deployment| deployment.role != Role::Task)?;
    let is_done = deployment.wake.as_ref().is_some_and(|last| {
        last.cause == cause && (!repeats || (last.at..WAKE_AGAIN.after(last.at)).contains(&now))
    });
    (!is_done).then(|| Action::Wake { deployment: deployment.name.clone(), wake: Wake { at: now, cause } })
}

/// The replicas that the operator would set, were it not locked out.
fn scale(instance: &Instance, deployment: &Workload) -> Option<Action> {
    let awx = instance.settings.awx;
    let replicas = wanted_replicas(awx, deployment)?;
    // A run that has passed the door scales to zero for a reason, such as moving the database. It goes on
    // even if its rollout is cancelled.
    let is_running = instance.released().is_some_and(Released::is_half_done)
        || deployment.replicas == 0 && awx.status.is_run_under_way();
    (replicas != deployment.replicas && replicas >= 0 && !is_running)
        .then(|| Action::Scale { deployment: deployment.name.clone(), replicas })
}
