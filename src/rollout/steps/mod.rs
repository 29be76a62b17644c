//! The steps of a rollout: those that prepare it, in order, and then `Apply`.

pub mod apply;
mod checklist;
mod drain;
mod preparation;

use self::preparation::{Outcome, Preparation};
pub use self::{checklist::Checklist, drain::DrainStep, preparation::Context};
use super::{undo::Undo, wait::Wait};
use crate::model::{Notice, StepState};

/// The steps before the door, each with what it remembers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preparations {
    pub drain: DrainStep,
}

impl Preparations {
    /// The list of steps, in the order in which they run.
    fn in_order(&mut self) -> [&mut dyn Preparation; 1] {
        [&mut self.drain]
    }

    fn any(&self, test: impl Fn(&dyn Preparation) -> bool) -> bool {
        self.clone().in_order().into_iter().any(|step| test(step))
    }
}

/// The steps of one rollout. They go where it goes, and end with it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Steps {
    pub preparations: Preparations,
    pub checklist: Checklist,
}

impl Steps {
    /// The steps that a rollout will take.
    pub fn planned(context: &Context) -> Checklist {
        let needed = Self::named(|step| step.is_asked_for(context.settings) && step.is_needed(context));
        Checklist::of(needed.into_iter().chain([apply::NAME]))
    }

    /// The names of the preparations that pass `test`, in order.
    pub fn named(test: impl Fn(&dyn Preparation) -> bool) -> Vec<&'static str> {
        let mut all = Preparations::default();
        all.in_order().into_iter().filter(|step| test(*step)).map(|step| step.name()).collect()
    }

    /// Moves the preparations on, as far as they go. `Ok` once the door may open.
    pub fn prepare(&mut self, context: &Context, notices: &mut Vec<Notice>) -> Result<(), Wait> {
        self.checklist = Self::planned(context).carrying_on(&self.checklist);
        for step in self.preparations.in_order() {
            if !self.checklist.has(step.name()) {
                // `transition` takes what is to be undone from the steps as they were.
                step.give_up();
            } else if !self.checklist.is_over(step.name()) {
                let (state, message) = match step.advance(context, notices) {
                    Outcome::Passed(message) => (StepState::Passed, message),
                    Outcome::Skipped(message) => (StepState::Skipped, message),
                    Outcome::Waits(wait) => {
                        self.checklist.note(step.name(), StepState::Running, &wait.message, context.now);
                        return Err(wait);
                    }
                };
                self.checklist.note(step.name(), state, &message, context.now);
            }
        }
        Ok(())
    }

    /// Whether a preparation remembers anything.
    pub fn is_at_work(&self) -> bool {
        self.preparations != Preparations::default()
    }

    /// Whether one has begun to affect AWX.
    pub fn have_begun(&self) -> bool {
        self.preparations.any(|step| step.has_begun())
    }

    /// Whether one waits for the controller to ask or change something outside.
    pub fn need_work(&self) -> bool {
        self.preparations.any(|step| step.needs_work())
    }

    pub fn give_up(&mut self) -> Vec<Undo> {
        self.give_up_only(&Self::named(|_| true))
    }

    pub fn give_up_only(&mut self, names: &[&str]) -> Vec<Undo> {
        let named = self.preparations.in_order().into_iter().filter(|step| names.contains(&step.name()));
        named.filter_map(Preparation::give_up).collect()
    }

    pub fn take_over(&mut self, undo: &mut Vec<Undo>) {
        self.preparations.in_order().into_iter().for_each(|step| step.take_over(undo));
    }
}
