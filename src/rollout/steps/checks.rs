//! `Checks`: an upgrade that a check denies stays held. They are cheap to repeat, so this step remembers nothing: it
//! takes a new look when the rollout has its turn, and another as the door is about to open.

use jiff::Timestamp;

use super::{checklist::Checklist, step::Context};
use crate::{
    model::{RolloutPlan, StepState, WaitReason},
    rollout::wait::Wait,
    rules::UNCHECKED,
};

pub const NAME: &str = "Checks";

/// What the checks have found for one rollout.
#[derive(Clone, Copy)]
pub enum Checked<'a> {
    NotNeeded,
    NotYet,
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

impl<'a> Checked<'a> {
    /// `has_begun`: whether a later step has. One request that fails must not undo that, whatever else it denies.
    pub fn of(context: &Context, plan: Option<&'a RolloutPlan>, is_fresh: bool, has_begun: bool) -> Self {
        match plan {
            _ if !is_needed(context) => Self::NotNeeded,
            None => Self::NotYet,
            Some(stored) if has_begun && stored.plan.denied_by().contains(&UNCHECKED) => Self::NotYet,
            Some(plan) if is_fresh => Self::Fresh(plan),
            Some(plan) => Self::Earlier(plan),
        }
    }

    /// The ids of the checks that deny it, if any do.
    pub fn denied_by(self) -> Option<String> {
        let (Self::Earlier(stored) | Self::Fresh(stored)) = self else { return None };
        Some(stored.plan.denied_by().join(", ")).filter(|ids| !ids.is_empty())
    }

    pub fn check_denials(self) -> Result<(), Wait> {
        self.denied_by().map_or(Ok(()), |ids| Err(wait(format!("would break, so it does not start: {ids}"))))
    }

    pub fn check_is_fresh(self, checklist: &mut Checklist, now: Timestamp) -> Result<(), Wait> {
        if matches!(self, Self::NotNeeded | Self::Fresh(_)) {
            return Ok(());
        }
        let wait = wait("runs its checks".to_owned());
        checklist.note(NAME, StepState::Running, &wait.message, now);
        Err(wait)
    }

    pub fn note(self, checklist: &mut Checklist) {
        let (Self::Earlier(stored) | Self::Fresh(stored)) = self else { return };
        let passed = || (StepState::Passed, stored.plan.tally());
        let (state, message) = self.denied_by().map_or_else(passed, |ids| (StepState::Failed, ids));
        checklist.reopen(NAME);
        checklist.note(NAME, state, &message, stored.since);
    }
}

fn wait(message: String) -> Wait {
    WaitReason::DrainCheck.saying(message).shown_as(NAME)
}
