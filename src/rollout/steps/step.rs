//! What a step other than `Apply` is.

use jiff::Timestamp;

use crate::{
    model::{Approval, Duration, Notice, NoticeReason, RolloutId, Stored},
    policy::Settings,
    rollout::{undo::Undo, wait::Wait},
};

/// How long AWX stays drained once its steps are done. It outlasts the wait for a backup to be deleted.
pub const PATIENCE_AT_THE_DOOR: Duration = Duration::from_secs(15 * 60);

/// A step decides from what it remembers, and its file in `controller/steps` brings that up to date.
pub trait Step {
    /// In `status.steps`.
    fn name(&self) -> &'static str;

    fn place(&self) -> Place;

    /// Whether the instance's settings have the step. Once they lose it, it is given up.
    fn is_asked_for(&self, _settings: &Settings) -> bool {
        true
    }

    /// Whether this rollout has it, if it is asked for.
    fn is_needed(&self, context: &Context) -> bool;

    /// Called from the rollout's turn on, until the step is over or the pods are rolled.
    fn prepare(&mut self, context: &Context, notices: &mut Vec<Notice>) -> Prepared;

    /// Called from then on, if the step is not over.
    fn conclude(&mut self, _context: &Context) -> Outcome {
        Outcome::Passed(String::new())
    }

    /// Whether it is prepared until the door opens, even if it has passed or was skipped.
    fn can_reopen(&self) -> bool {
        false
    }

    /// Whether it has begun to affect AWX.
    fn has_begun(&self) -> bool {
        false
    }

    fn work(&self) -> Work;

    /// Forgets everything, and returns what it has changed.
    fn give_up(&mut self) -> Option<Undo>;

    /// Its rollout did not complete. It keeps only what the next one must start from.
    fn hand_on(&mut self) {
        self.give_up();
    }

    /// Takes from the list what would be undone only for this step to do it again.
    fn take_over(&mut self, _undo: &mut Vec<Undo>) {}
}

/// Where a step ends. What one before the door has changed is undone once the pods are rolled, or at a stall.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    BeforeDoor,
    AfterPods,
}

/// Whether a step waits for the controller to ask or change something outside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    None,
    Due,
    /// It is due, and has failed before.
    Failing,
}

/// What a step may know of its rollout.
pub struct Context<'a> {
    pub settings: &'a Settings<'a>,
    pub stored: &'a Stored,
    pub now: Timestamp,
    pub id: &'a RolloutId,
    /// False under `--mode warn`.
    pub is_enforced: bool,
    /// The spec asks for no web pod, or no task pod.
    pub is_parked: bool,
    /// A new operator or AWX image.
    pub is_upgrade: bool,
    /// It restarts the task pods or their database.
    pub kills_jobs: bool,
    /// The door is shut for it, so a step can make it wait.
    pub is_held: bool,
    /// The approval by command, if that is what released it.
    pub approval: Option<&'a Approval>,
    /// What its status has said so far.
    pub last_message: &'a str,
}

impl Context<'_> {
    /// Makes an Event of why the rollout waits, unless its status says that already.
    pub(super) fn warn_once(&self, reason: NoticeReason, message: &str, notices: &mut Vec<Notice>) {
        if message != self.last_message {
            notices.push(reason.saying(format!("Rollout {} {message}", self.id)));
        }
    }
}

pub enum Prepared {
    Waits(Wait),
    /// The door may open, and the step goes on after the pods.
    Ready,
    Passed(String),
    Skipped(String),
    /// The rollout goes back to `Held`.
    Failed(String),
}

/// Each with what `status.steps` says.
pub enum Outcome {
    Waits(String),
    /// It is still asked, as a person may mend the cause.
    Stalled(String),
    Passed(String),
    Skipped(String),
}
