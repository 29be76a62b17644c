//! `Drain`: before task pods restart, stops new jobs and waits for the running ones.

use super::step::{Context, Place, Prepared, Step, Work};
use crate::{
    model::{Drain, DrainStage, Duration, Notice, NoticeReason, Pin, WaitReason},
    policy::Settings,
    rollout::undo::Undo,
};

/// AWX can still place a job on a node just after it is taken out.
const QUIET: Duration = Duration::from_secs(30);
/// Two minutes' worth, which outlasts a web pod's restart. Time in which the guard did not look proves nothing.
const CHECKS_WITHOUT_WEB: u32 = 24;

/// Empty until the rollout has its turn.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DrainStep(pub Option<Drain>);

impl Step for DrainStep {
    fn name(&self) -> &'static str {
        "Drain"
    }

    fn place(&self) -> Place {
        Place::BeforeDoor
    }

    fn is_asked_for(&self, settings: &Settings) -> bool {
        settings.drain_timeout().is_some()
    }

    fn is_needed(&self, context: &Context) -> bool {
        context.is_held && (context.is_upgrade || context.kills_jobs && context.settings.drains_restarts())
    }

    fn prepare(&mut self, context: &Context, notices: &mut Vec<Notice>) -> Prepared {
        let is_stopped = context.stored.web_deployments().all(|web| web.replicas == 0);
        let no_drain = context.approval.is_some_and(|approval| approval.no_drain);
        if no_drain || is_stopped && !self.has_begun() {
            self.0 = None;
            let why = if no_drain { "approved with --no-drain" } else { "AWX has no web pod" };
            return Prepared::Skipped(why.to_owned());
        }
        let timeout = context.settings.drain_timeout().unwrap_or_default();
        let deadline = timeout.after(context.now);
        let drain = self.0.get_or_insert(Drain {
            stage: DrainStage::Checking,
            deadline,
            nodes: Vec::new(),
            jobs: None,
            idle_since: None,
            checks_without_web: None,
            error: None,
        });
        drain.deadline = drain.deadline.min(deadline);
        let outcome = match drain.stage {
            DrainStage::Checking => check(drain, timeout, context, notices),
            DrainStage::Ready => {
                (drain.stage, drain.deadline) = (DrainStage::Waiting, deadline);
                let id = context.id;
                let message = format!(
                    "Rollout {id} stops new jobs and waits up to {timeout} for the running ones, until {deadline:.0}."
                );
                notices.push(NoticeReason::DrainStarted.saying(message));
                wait_for_jobs(drain, context, notices)
            }
            DrainStage::Waiting => wait_for_jobs(drain, context, notices),
            DrainStage::Finished | DrainStage::Restoring => Prepared::Passed(String::new()),
        };
        if !matches!(outcome, Prepared::Waits(_)) {
            drain.stage = DrainStage::Finished;
        }
        outcome
    }

    fn has_begun(&self) -> bool {
        matches!(self.stage(), Some(DrainStage::Waiting | DrainStage::Finished))
    }

    fn work(&self) -> Work {
        match &self.0 {
            Some(Drain { stage: DrainStage::Checking | DrainStage::Waiting, error, .. }) => {
                if error.is_some() { Work::Failing } else { Work::Due }
            }
            _ => Work::None,
        }
    }

    fn give_up(&mut self) -> Option<Undo> {
        Undo::after_drain(self.0.take()?)
    }

    /// The nodes alone: put back for a moment, they would take new jobs.
    fn take_over(&mut self, undo: &mut Vec<Undo>) {
        let Some(drain) = &mut self.0 else { return };
        for node in undo.iter().filter_map(Undo::drain).flat_map(|earlier| &earlier.nodes) {
            match drain.nodes.iter_mut().find(|own| own.hostname == node.hostname) {
                Some(own) => own.turned_off.extend(&node.turned_off),
                None => drain.nodes.push(node.clone()),
            }
        }
        undo.retain(|undo| undo.drain().is_none());
    }
}

impl DrainStep {
    fn stage(&self) -> Option<DrainStage> {
        self.0.as_ref().map(|drain| drain.stage)
    }
}

/// The controller moves the drain on to `Ready` once AWX has accepted its credentials.
fn check(drain: &Drain, timeout: Duration, context: &Context, notices: &mut Vec<Notice>) -> Prepared {
    let id = context.id;
    if drain.checks_without_web >= Some(CHECKS_WITHOUT_WEB) {
        // The upgrade may be what mends it.
        let message = format!("Rollout {id} goes on without a drain, as no web pod has become ready.");
        notices.push(NoticeReason::DrainFailed.saying(message));
        return Prepared::Skipped("no web pod has become ready".to_owned());
    }
    if context.settings.pin() == Pin::Off && context.now >= drain.deadline {
        let message = format!("Rollout {id} goes on without a drain, which could not start in {timeout}.");
        notices.push(NoticeReason::DrainTimedOut.saying(message));
        return Prepared::Skipped(format!("could not start in {timeout}"));
    }
    let Some(error) = &drain.error else {
        return Prepared::Waits(WaitReason::DrainCheck.saying("checks that it can drain"));
    };
    let message = format!("cannot drain: {error}");
    context.warn_once(NoticeReason::DrainFailed, &message, notices);
    Prepared::Waits(WaitReason::DrainCheck.saying(message))
}

fn wait_for_jobs(drain: &Drain, context: &Context, notices: &mut Vec<Notice>) -> Prepared {
    if drain.idle_since.is_some_and(|since| context.now >= QUIET.after(since)) {
        return Prepared::Passed("no job is running".to_owned());
    }
    if context.now < drain.deadline {
        let mut message = format!("waits for running jobs until {:.0}", drain.deadline);
        if let Some(error) = &drain.error {
            message = format!("{message}, but {error}");
            context.warn_once(NoticeReason::DrainFailed, &message, notices);
        }
        return Prepared::Waits(WaitReason::Jobs.saying(message));
    }
    let jobs = drain.jobs.map_or("an unknown number of".to_owned(), |jobs| jobs.to_string());
    let how = format!("at the drain's deadline, with {jobs} jobs still running");
    notices.push(NoticeReason::DrainTimedOut.saying(format!("Rollout {} goes on {how}.", context.id)));
    Prepared::Passed(format!("ended {how}"))
}
