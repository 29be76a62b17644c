//! Takes a rollback from its request to the release of the operator, one stored stage at a time.

use super::{
    plan::{self, Asker, Obstacle},
    way_back::{self, later_migrations},
};
use crate::{
    model::{
        Cancellation, DrainStage, JobState, Lookup, Notice, NoticeReason, ReleasedBy, Rollback, RollbackPlan,
        RollbackRequest, RollbackStage as Stage, Run, StepState, newer_dump_folder,
    },
    rollout::{
        context,
        instance::Instance,
        proposal::desired,
        released::Released,
        state::Event,
        steps::{
            Checklist, DrainStep, Notes, Prepared, Step, Steps,
            apply::{self, Apply},
            checks,
            verify::VerifyStep,
        },
    },
};

const STOP: &str = "Stop";
pub const RESTORE: &str = "Restore";
/// A Job that is cut off is tried this often before a person is asked.
const ATTEMPTS: u32 = 3;
const NOTHING_TO_RESTORE: &str = "no migration has started, so the database stays as it is";
const CHANGED_MEANWHILE: &str =
    "the database may have changed after all; ask again, to see what a restore would lose";

/// Returns what has to be read before a request can be answered.
pub fn advance<'a>(instance: Instance<'a>, notices: &mut Vec<Notice>) -> (Instance<'a>, Vec<Lookup>) {
    let event = match (instance.rollback(), new_request(&instance)) {
        (Some(rollback), _) if !rollback.is_released() => Going::new(&instance, rollback).go_on(notices),
        (None, Some(request)) => match accepted(&instance, request) {
            // Noted, as the person may not be allowed to read what has shown it.
            Ok(plan) if plan.restore.is_some() && request.no_restore => {
                let event = declined(&instance, request, CHANGED_MEANWHILE);
                return (way_back::assume_migrated(instance).after(event), Vec::new());
            }
            Ok(plan) => start(&instance, request, plan, notices),
            Err(Obstacle::Found(why)) => declined(&instance, request, &why),
            Err(Obstacle::Unread(lookups)) => return (instance, lookups),
        },
        _ => return (instance, Vec::new()),
    };
    (instance.after(event), Vec::new())
}

/// The request that has yet to be answered.
pub fn new_request<'a>(instance: &Instance<'a>) -> Option<&'a RollbackRequest> {
    let answered = instance.record().answered_rollback.as_ref();
    instance.stored.rollback_request().filter(|request| Some(&request.rollout_id()) != answered)
}

fn accepted(instance: &Instance, request: &RollbackRequest) -> Result<RollbackPlan, Obstacle> {
    if let Some(last) = instance.record().way_back.as_ref().filter(|last| last.id != request.id) {
        return Err(Obstacle::Found(format!("the last upgrade is {}, not {}", last.id, request.id)));
    }
    plan::plan(instance, Asker::Guard)
}

fn declined(instance: &Instance, request: &RollbackRequest, why: &str) -> Event {
    let mut steps = Checklist::default();
    steps.note(checks::NAME, StepState::Failed, why, instance.now);
    Event::RollbackDeclined(Box::new(request.clone()), steps)
}

fn start(
    instance: &Instance,
    request: &RollbackRequest,
    plan: RollbackPlan,
    notices: &mut Vec<Notice>,
) -> Event {
    let drain = instance.settings.drain_timeout().map(|_| DrainStep::default().name());
    let later = [STOP, RESTORE, apply::NAME, VerifyStep::default().name()];
    let mut steps = Checklist::of([checks::NAME].into_iter().chain(drain).chain(later));
    let stage = if plan.restore.is_some() {
        Stage::Checking { job: JobState::Wanted }
    } else {
        steps.note(checks::NAME, StepState::Passed, NOTHING_TO_RESTORE, instance.now);
        Stage::Draining
    };
    let (id, by) = (request.rollout_id(), request.signature());
    let message = format!(
        "Rollback {id} returns to {}, from before upgrade {}. It was asked for by {by}.",
        plan.to.title(),
        request.id
    );
    notices.push(NoticeReason::RollbackStarted.saying(message));
    Event::RollsBack(Box::new(Rollback {
        id,
        request: request.clone(),
        restored: false,
        started_at: instance.now,
        plan,
        stage,
        since: instance.now,
        stalled: false,
        problem: None,
        drain: None,
        replicas: Default::default(),
        interrupted_steps: Vec::new(),
        steps: steps.0,
    }))
}

/// A rollback, during one decision.
struct Going<'a> {
    instance: &'a Instance<'a>,
    rollback: Rollback,
    steps: Checklist,
}

impl<'a> Going<'a> {
    fn new(instance: &'a Instance, rollback: &Rollback) -> Self {
        let steps = Checklist(rollback.steps.clone());
        Self { instance, rollback: Rollback { stalled: false, ..rollback.clone() }, steps }
    }

    fn go_on(mut self, notices: &mut Vec<Notice>) -> Event {
        let (stored, rollback) = (self.instance.stored, &self.rollback);
        let is_wanted = self.instance.is_enforced && rollback.is_wanted(stored);
        match rollback.stage.clone() {
            Stage::Restarting if self.has_restarted() => {
                self.steps.reopen(apply::NAME);
                let cancellation = self.instance.cancellation(&self.rollback.id);
                return Event::RollbackGivenUp(self.steps, cancellation.map(Cancellation::signature));
            }
            Stage::Restarting if self.is_overdue() => {
                self.stall(
                    apply::NAME,
                    "AWX has not got its replicas back; scale its Deployments up by hand",
                );
            }
            Stage::Restarting | Stage::Applying => {}
            _ if !is_wanted && rollback.can_be_withdrawn() => self.enter(Stage::Restarting),
            Stage::Checking { job } => self.check(job),
            Stage::Draining => self.drain(notices),
            Stage::AwaitingOperator => self.await_operator(),
            Stage::Stopping { pods_left } => self.stop(pods_left),
            Stage::Restoring { attempt, last_attempt, job } => self.restore(attempt, last_attempt, job),
            Stage::SettingImages if rollback.plan.is_set_in(self.instance.settings.awx) => {
                return self.release();
            }
            Stage::SettingImages => self.wait(apply::NAME, "sets the image fields of the AWX"),
        }
        Event::RollsBack(Box::new(Rollback { steps: self.steps.0, ..self.rollback }))
    }

    fn check(&mut self, job: JobState) {
        let name = self.job_name();
        match job {
            JobState::Succeeded(message) => self.pass(checks::NAME, &message, Stage::Draining),
            JobState::Declined(why) | JobState::CutOff(why) => self.give_up(checks::NAME, &why),
            JobState::Running => {
                self.note(checks::NAME, StepState::Running, &format!("{name} reads the backup"))
            }
            JobState::NotStarted(why) if self.is_overdue() => {
                self.give_up(checks::NAME, &format!("{name} has not started: {why}"));
            }
            JobState::NotStarted(why) => {
                self.wait(checks::NAME, &format!("waits for {name} to start: {why}"))
            }
            JobState::Wanted => self.wait(checks::NAME, &format!("creates {name}")),
        }
    }

    fn drain(&mut self, notices: &mut Vec<Notice>) {
        let mut step = DrainStep(self.rollback.drain.take());
        let (name, id) = (step.name(), self.rollback.id.clone());
        let unanswered =
            step.0.as_ref().filter(|it| it.stage == DrainStage::Checking).and_then(|it| it.error.clone());
        let prepared = match unanswered {
            _ if !self.steps.has(name) => Prepared::Ready,
            Some(error) => Prepared::Skipped(error),
            None => step.prepare(&context::of_upgrade(self.instance, &id, true), notices),
        };
        self.rollback.drain = step.0;
        match prepared {
            Prepared::Waits(wait) => return self.note(name, StepState::Running, &wait.message),
            Prepared::Passed(message) => self.note(name, StepState::Passed, &message),
            Prepared::Skipped(why) | Prepared::Failed(why) => self.note(name, StepState::Skipped, &why),
            Prepared::Ready => {}
        }
        self.rollback.drain.iter_mut().for_each(|drain| drain.stage = DrainStage::Finished);
        self.enter(Stage::AwaitingOperator);
    }

    fn await_operator(&mut self) {
        let (stored, way_back) = (self.instance.stored, self.instance.record().way_back.as_ref());
        if stored.awx.status.is_run_under_way() {
            self.wait(STOP, "waits for the operator's run to end");
        } else if self.rollback.plan.restore.is_some() {
            self.rollback.replicas = stored.deployments().map(|it| (it.name.clone(), it.replicas)).collect();
            self.enter(Stage::Stopping { pods_left: None });
            self.wait(STOP, "stops AWX");
        } else if way_back.is_none_or(|way_back| way_back.may_have_migrated) {
            self.give_up(STOP, CHANGED_MEANWHILE);
        } else {
            self.note(STOP, StepState::Skipped, "no pod has to stop");
            self.note(RESTORE, StepState::Skipped, NOTHING_TO_RESTORE);
            self.enter(Stage::SettingImages);
        }
    }

    fn stop(&mut self, pods_left: Option<usize>) {
        let stored = self.instance.stored;
        let is_at_zero = stored.deployments().all(|it| it.replicas == 0 && it.is_rolled);
        let job = later_migrations(stored, &self.rollback.plan.to).next().map(|job| job.name.clone());
        match (job, pods_left) {
            (Some(job), _) => self.wait(STOP, &format!("deletes Job/{job}")),
            (None, Some(0)) if is_at_zero => {
                let first = Stage::Restoring { attempt: 1, last_attempt: ATTEMPTS, job: JobState::Wanted };
                self.pass(STOP, "AWX has no pod, and no migration Job is left", first);
            }
            (None, Some(pods @ 1..)) => self.wait(STOP, &format!("waits for AWX's pods to end: {pods} left")),
            (None, _) => self.wait(STOP, "stops AWX"),
        }
    }

    fn restore(&mut self, attempt: u32, mut last_attempt: u32, job: JobState) {
        let renewed = new_request(self.instance)
            .filter(|request| request.id == self.rollback.request.id && !request.no_restore);
        if let Some(request) = renewed {
            (self.rollback.request, last_attempt) = (request.clone(), attempt.saturating_add(ATTEMPTS));
            self.rollback.stage = Stage::Restoring { attempt, last_attempt, job: job.clone() };
        }
        let is_wanted = self.rollback.is_wanted(self.instance.stored);
        let name = self.job_name();
        match job {
            JobState::Succeeded(message) => {
                let kept =
                    format!("{message}. The newer database is in {}", newer_dump_folder(&self.rollback.id));
                self.pass(RESTORE, &kept, Stage::SettingImages);
            }
            JobState::Declined(why) => self.give_up(RESTORE, &format!("{why}. The database is as it was")),
            JobState::CutOff(_) if is_wanted && attempt < last_attempt => {
                self.enter(Stage::Restoring { attempt: attempt + 1, last_attempt, job: JobState::Wanted });
            }
            JobState::CutOff(why) => self.stall(RESTORE, &format!("{name} was cut off: {why}")),
            JobState::Wanted if !is_wanted => self.stall(RESTORE, "its request is gone from the AWXRollout"),
            JobState::Wanted => self.wait(RESTORE, &format!("creates {name}")),
            JobState::NotStarted(why) => self.wait(RESTORE, &format!("waits for {name} to start: {why}")),
            JobState::Running => {
                self.note(RESTORE, StepState::Running, &format!("{name} restores the database"))
            }
        }
    }

    fn release(mut self) -> Event {
        let (instance, now) = (self.instance, self.instance.now);
        let way_back = instance.record().way_back.as_deref();
        let mut target = desired(instance).unwrap_or_default();
        // Another operator has been installed meanwhile. The door stays shut for it.
        if let Some(way_back) = way_back.filter(|it| !plan::may_run_under(it, &target.operator_version)) {
            target = target.at(&way_back.operator_version);
        }
        self.steps.note(apply::NAME, StepState::Running, "", now);
        let verify = way_back.map(VerifyStep::expecting).unwrap_or_default();
        let notes = Notes { drain: DrainStep(self.rollback.drain.take()), verify, ..Notes::default() };
        Event::RollbackReleased(Box::new(Released {
            id: self.rollback.id,
            counter: instance.record().counter,
            target,
            changes: vec![self.rollback.plan.change()],
            by: ReleasedBy::Cli,
            approvals: vec![self.rollback.request.signature()],
            restored: self.rollback.restored,
            started_at: self.rollback.started_at,
            steps: Steps { notes, checklist: self.steps },
            apply: Apply::new(Run::Awaited, now),
            backup: None,
            next: None,
        }))
    }

    fn has_restarted(&self) -> bool {
        let had_pods = |name| self.rollback.replicas.get(name).is_some_and(|replicas| *replicas > 0);
        self.instance.stored.deployments().all(|it| it.replicas > 0 || !had_pods(&it.name))
    }

    fn job_name(&self) -> String {
        let job = self.rollback.job(&self.instance.settings.awx.metadata.name);
        format!("Job/{}", job.map(|(_, name)| name).unwrap_or_default())
    }

    fn is_overdue(&self) -> bool {
        self.instance.now >= self.instance.settings.stall_timeout().after(self.rollback.since)
    }

    fn note(&mut self, step: &str, state: StepState, message: &str) {
        self.steps.note(step, state, message, self.instance.now);
    }

    fn wait(&mut self, step: &str, message: &str) {
        let problem = self.rollback.problem.as_ref().map(|problem| format!(", but {problem}"));
        let message = format!("{message}{}", problem.unwrap_or_default());
        match self.is_overdue() {
            true => {
                self.stall(step, &format!("has made no progress since {:.0}: {message}", self.rollback.since))
            }
            false => self.note(step, StepState::Running, &message),
        }
    }

    fn stall(&mut self, step: &str, message: &str) {
        self.note(step, StepState::Failed, message);
        self.rollback.stalled = true;
    }

    fn enter(&mut self, stage: Stage) {
        (self.rollback.stage, self.rollback.since, self.rollback.problem) = (stage, self.instance.now, None);
    }

    fn pass(&mut self, step: &str, message: &str, next: Stage) {
        self.note(step, StepState::Passed, message);
        self.enter(next);
    }

    fn give_up(&mut self, step: &str, why: &str) {
        self.note(step, StepState::Failed, why);
        self.enter(Stage::Restarting);
    }
}
