//! What a step before the door is.

use jiff::Timestamp;

use crate::{
    model::{Notice, RolloutId, Stored},
    policy::Settings,
    rollout::{undo::Undo, wait::Wait},
};

/// A step between a rollout's turn and its door. It decides from what it remembers, and its file in
/// `controller/steps` brings that up to date.
pub trait Preparation {
    /// In `status.steps`.
    fn name(&self) -> &'static str;

    /// Whether the instance's settings have the step. Once they lose it, it is given up.
    fn is_asked_for(&self, settings: &Settings) -> bool;

    /// Whether this rollout has it, if it is asked for.
    fn is_needed(&self, context: &Context) -> bool;

    /// Called until it has passed or is skipped.
    fn advance(&mut self, context: &Context, notices: &mut Vec<Notice>) -> Outcome;

    /// Whether it has begun to affect AWX.
    fn has_begun(&self) -> bool;

    /// Whether it waits for the controller to ask or change something outside.
    fn needs_work(&self) -> bool;

    /// Forgets everything, and returns what it has changed.
    fn give_up(&mut self) -> Option<Undo>;

    /// Takes from the list what would be undone only for this step to do it again.
    fn take_over(&mut self, undo: &mut Vec<Undo>);
}

/// What a step may know of its rollout.
pub struct Context<'a> {
    pub settings: &'a Settings<'a>,
    pub stored: &'a Stored,
    pub now: Timestamp,
    pub id: &'a RolloutId,
    /// A new operator or AWX image.
    pub is_upgrade: bool,
    /// It restarts the task pods or their database.
    pub kills_jobs: bool,
    /// The door is shut for it, so a step can make it wait.
    pub is_held: bool,
    /// It is approved with `--no-drain`.
    pub no_drain: bool,
    /// What its status has said so far.
    pub last_message: &'a str,
}

pub enum Outcome {
    Waits(Wait),
    Passed(String),
    Skipped(String),
}
