//! How far one approved rollout has come, by its `AWXRollout`.

use crate::{
    model::{
        AwxRollout, InstanceKey, PastRollout, RollbackRequest, RolloutId, RolloutResult, RolloutStatus,
        Signature, StepState, StepStatus, Stored, WaitReason,
    },
    ops::words,
};

/// One approved rollout.
#[derive(Debug)]
pub struct Followed {
    pub(super) key: InstanceKey,
    pub(super) id: RolloutId,
    /// A cancelled rollout keeps its id, so the history may hold that from before.
    ended_before: Option<PastRollout>,
    /// What was pending when an id was approved ahead of its write, for as long as that id has not shown up.
    pending_before: Option<RolloutId>,
    has_shown_up: bool,
}

#[derive(Debug, PartialEq)]
pub(in crate::ops) enum Progress {
    /// What it waits for.
    Waiting(String),
    Completed,
    Failed(String),
}

impl Followed {
    /// `stored` is the instance before the approval.
    pub(in crate::ops) fn new(stored: &Stored, id: RolloutId) -> Self {
        let status = stored.status();
        let pending = status.and_then(|status| Some(status.pending.as_ref()?.id.clone()));
        Self {
            key: stored.awx.key(),
            ended_before: status.and_then(|status| last_end(status, &id)).cloned(),
            has_shown_up: pending.as_ref() == Some(&id),
            pending_before: pending,
            id,
        }
    }

    /// Its own steps, as they are since the approval.
    pub(super) fn steps<'a>(&self, rollout: Option<&'a AwxRollout>) -> &'a [StepStatus] {
        let Some((rollout, status)) = rollout.and_then(|it| Some((it, it.status.as_ref()?))) else {
            return &[];
        };
        let owner = (status.unreleased_rollback().map(|it| &it.id))
            .or(status.rolling.as_ref().map(|it| &it.id))
            .or(status.pending.as_ref().map(|it| &it.id));
        match self.end(status) {
            Some(end) => &end.steps,
            None if owner == Some(&self.id) && status.observed_generation >= rollout.metadata.generation => {
                &status.steps
            }
            None => &[],
        }
    }

    fn end<'a>(&self, status: &'a RolloutStatus) -> Option<&'a PastRollout> {
        last_end(status, &self.id).filter(|end| Some(*end) != self.ended_before.as_ref())
    }

    pub(in crate::ops) fn look(&mut self, rollout: Option<&AwxRollout>) -> Progress {
        let failed = |reason: &str| Progress::Failed(reason.to_owned());
        let cancelled = |by: Option<Signature>| {
            failed(&format!("was cancelled{}", by.map(|by| format!(" by {by}")).unwrap_or_default()))
        };
        let waiting = |what: &str| Progress::Waiting(what.to_owned());
        let Some(rollout) = rollout else { return failed("is gone: its AWXRollout was deleted") };
        let Some(status) = &rollout.status else { return waiting("awx-guard") };
        let is_behind = status.observed_generation < rollout.metadata.generation;
        if let Some(end) = self.end(status) {
            return match &end.result {
                RolloutResult::Completed => Progress::Completed,
                RolloutResult::Cancelled => {
                    match end.steps.iter().find(|step| step.state == StepState::Failed) {
                        Some(step) => failed(&format!("was cancelled, as {}", step.failure())),
                        None => cancelled(end.cancellation.clone()),
                    }
                }
                RolloutResult::Other(result) => failed(&format!("has ended as {result}")),
                RolloutResult::Superseded => failed("was superseded by a later rollout"),
            };
        }
        if let Some(rollback) = status.unreleased_rollback() {
            return match (words::open_step(status), status.failed_step()) {
                _ if rollback.id != self.id => waiting(&format!("rollback {}", rollback.id)),
                (_, Some(step)) if !is_behind => failed(&format!("has stalled. {}", step.failure())),
                (Some(step), _) => waiting(&format!("{}: {}", step.name, step.message)),
                (None, _) => waiting("its next step"),
            };
        }
        if let Some(rolling) = status.rolling.as_ref().filter(|rolling| rolling.id == self.id) {
            self.has_shown_up = true;
            return match () {
                // The approval may be what ends the stall.
                () if rolling.stalled && is_behind => waiting("awx-guard to see the approval"),
                () if rolling.stalled => {
                    let failure = status.failed_step().map(|step| format!(". {}", step.failure()));
                    let back = status
                        .open_way_back()
                        .map(|_| format!("\nTo go back: {}", words::command("rollback", &self.key, "")));
                    let [failure, back] = [failure, back].map(Option::unwrap_or_default);
                    failed(&format!("has stalled{failure}{back}"))
                }
                () => waiting(words::next_stage(rolling, status)),
            };
        }
        if let Some(cancellation) = rollout.spec.cancellation.as_ref().filter(|it| it.id == self.id) {
            return cancelled(Some(cancellation.signature()));
        }
        let request = rollout.spec.rollback.as_ref().map(RollbackRequest::rollout_id);
        if request.as_ref() == Some(&self.id) && status.answered_rollback != request {
            return waiting("awx-guard to see the request");
        }
        if is_behind {
            return waiting("awx-guard to see the approval");
        }
        match &status.pending {
            Some(pending) if pending.id == self.id => {
                self.has_shown_up = true;
                match pending.reason {
                    _ if let Some(step) = status.failed_before_the_door() => {
                        failed(&format!("stays held. {}", step.failure()))
                    }
                    WaitReason::Approval => failed("is no longer approved"),
                    _ => waiting(&words::wait(pending)),
                }
            }
            Some(other) if self.has_shown_up || Some(&other.id) != self.pending_before.as_ref() => {
                failed(&format!("was not released: {} is pending in its place", other.id))
            }
            None if self.has_shown_up => failed("was not released: it is no longer pending"),
            _ => waiting("the write that it names"),
        }
    }
}

fn last_end<'a>(status: &'a RolloutStatus, id: &RolloutId) -> Option<&'a PastRollout> {
    status.history.iter().find(|past| past.id == *id)
}
