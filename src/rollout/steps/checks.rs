//! `Checks`: an upgrade that a check denies stays held. They are cheap to repeat, so this step remembers nothing: it
//! takes a new look when the rollout has its turn, and another as the door is about to open.

use jiff::Timestamp;

use super::{checklist::Checklist, step::Context};
use crate::{
    model::{RolloutPlan, StepState, WaitReason},
    rollout::wait::Wait,
};

pub const NAME: &str = "Checks";

/// What the checks have found for one rollout.
#[derive(Clone, Copy)]
pub enum Look<'a> {
    NotNeeded,
    Missing,
    /// Good for a "no".
    Earlier(&'a RolloutPlan),
    Fresh(&'a RolloutPlan),
}

/// Resuming paused Deployments leaves the operator out.
pub fn is_needed(context: &Context) -> bool {
    let is_whole = context.approval.is_none_or(|approval| approval.workloads_only.is_none());
    context.is_enforced
        && context.is_upgrade
        && context.is_held
        && context.settings.checks_upgrades()
        && is_whole
}

impl Look<'_> {
    pub fn check_denials(self) -> Result<(), Wait> {
        let (Self::Earlier(stored) | Self::Fresh(stored)) = self else { return Ok(()) };
        match stored.plan.denied_by().join(", ") {
            ids if ids.is_empty() => Ok(()),
            ids => Err(wait(format!("would break, so it does not start: {ids}"))),
        }
    }

    pub fn check_is_fresh(self, checklist: &mut Checklist, now: Timestamp) -> Result<(), Wait> {
        if matches!(self, Self::NotNeeded | Self::Fresh(_)) {
            return Ok(());
        }
        let wait = wait("reads what its checks need; the guard's log says if that fails".to_owned());
        checklist.note(NAME, StepState::Running, &wait.message, now);
        Err(wait)
    }

    pub fn note(self, checklist: &mut Checklist) {
        let (Self::Earlier(stored) | Self::Fresh(stored)) = self else { return };
        let (state, message) = match stored.plan.denied_by().join(", ") {
            ids if ids.is_empty() => (StepState::Passed, stored.plan.tally()),
            ids => (StepState::Failed, ids),
        };
        checklist.reopen(NAME);
        checklist.note(NAME, state, &message, stored.since);
    }
}

fn wait(message: String) -> Wait {
    WaitReason::DrainCheck.saying(message).shown_as(NAME)
}
