//! A rollout that has been let go.

use jiff::Timestamp;

use super::steps::{
    Steps,
    apply::{self, Apply},
};
use crate::model::{
    Change, Dump, PastRollout, Pending, ReleasedBy, Revision, RolloutId, RolloutResult, Run, Signature,
    SuccessMark,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Released {
    pub id: RolloutId,
    /// The value of the counter that is part of the id.
    pub counter: u64,
    /// The one revision that the door is open for.
    pub target: Revision,
    pub changes: Vec<Change>,
    pub by: ReleasedBy,
    pub approvals: Vec<Signature>,
    /// Whether it was read back from the copy on the AWX.
    pub restored: bool,
    pub started_at: Timestamp,
    pub steps: Steps,
    pub apply: Apply,
    pub backup: Option<Dump>,
    /// A later change, which waits behind it.
    pub next: Option<Pending>,
}

/// What happens to it on its way. A mark is the operator's Successful condition at that moment.
pub enum News {
    PassedDoor(Revision, Option<SuccessMark>),
    OperatorSucceeded,
    Approved(Signature, Timestamp),
    /// It had stalled, and takes in an edit.
    Repaired(Revision, Option<SuccessMark>),
    /// Its steps have moved on.
    Looked(Apply, Box<Steps>),
}

impl Released {
    /// Whether it has begun to change things, and so cannot be taken back.
    pub fn has_begun(&self) -> bool {
        self.apply.run != Run::Awaited
    }

    /// Whether its run has passed the door and not succeeded. AWX may be scaled to zero.
    pub fn is_half_done(&self) -> bool {
        self.apply.run == Run::Entered
    }

    /// Whether its pods are rolled. That stays so until it has something new to apply.
    pub(super) fn is_applied(&self) -> bool {
        self.steps.checklist.has_passed(apply::NAME)
    }

    /// `running` is what its changes are counted from.
    pub(super) fn after(mut self, news: News, running: Option<&Revision>) -> Self {
        match news {
            News::PassedDoor(revision, mark) => {
                self.enter(mark);
                self.aim_at(revision, running);
            }
            News::OperatorSucceeded => self.apply.run = Run::Succeeded,
            News::Approved(approval, now) => approval.add_to(&mut self.approvals, now),
            News::Repaired(revision, mark) => {
                if self.has_begun() && !self.target.differs_only_in_templates(&revision) {
                    self.enter(mark);
                }
                self.aim_at(revision, running);
            }
            News::Looked(apply, steps) => (self.apply, self.steps) = (apply, *steps),
        }
        self
    }

    pub(super) fn as_past(&self, result: RolloutResult, now: Timestamp) -> PastRollout {
        PastRollout {
            id: self.id.clone(),
            operator_version: self.target.operator_version.clone(),
            changes: self.changes.clone(),
            released_by: self.by.clone(),
            approvals: self.approvals.clone(),
            restored: self.restored,
            started_at: self.started_at,
            ended_at: now,
            result,
            cancellation: None,
            from: None,
            to: None,
            steps: self.steps.checklist.clone().closed(now),
            backup: self.backup.clone(),
            rollback: None,
        }
    }

    fn enter(&mut self, success_mark: Option<SuccessMark>) {
        (self.apply.run, self.apply.success_mark) = (Run::Entered, success_mark);
        self.apply_again();
    }

    fn aim_at(&mut self, target: Revision, running: Option<&Revision>) {
        if self.target.is_same(&target) {
            return;
        }
        if let Some(running) = running {
            self.changes = running.changes_to(&target);
        }
        (self.target, self.apply.progress) = (target, 0);
        self.apply_again();
    }

    fn apply_again(&mut self) {
        if self.is_applied() {
            self.steps.checklist.reopen(apply::NAME);
            self.apply.progress = 0;
        }
    }
}
