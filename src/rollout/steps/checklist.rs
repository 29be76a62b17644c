//! `status.steps`: how each step of one rollout stands, and since when.

use jiff::Timestamp;

use crate::model::{StepState, StepStatus};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Checklist(pub Vec<StepStatus>);

impl Checklist {
    pub fn of(names: impl IntoIterator<Item = &'static str>) -> Self {
        Self(names.into_iter().map(pending).collect())
    }

    /// These steps, each as far as it had come in `earlier`.
    pub fn carrying_on(self, earlier: &Self) -> Self {
        Self(self.0.into_iter().map(|step| earlier.get(&step.name).cloned().unwrap_or(step)).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Whether it is on the list, and has neither passed nor been skipped.
    pub fn is_open(&self, name: &str) -> bool {
        self.get(name).is_some_and(|step| !matches!(step.state, StepState::Passed | StepState::Skipped))
    }

    pub fn is_running(&self, name: &str) -> bool {
        self.get(name).is_some_and(|step| step.state == StepState::Running)
    }

    pub fn has_passed(&self, name: &str) -> bool {
        self.get(name).is_some_and(|step| step.state == StepState::Passed)
    }

    /// When the last of the other steps ended.
    pub fn last_finished_but(&self, name: &str) -> Option<Timestamp> {
        self.0.iter().filter(|step| step.name != name).filter_map(|step| step.finished_at).max()
    }

    pub fn plan(&mut self, name: &str) {
        if !self.has(name) {
            self.0.push(pending(name));
        }
    }

    /// Makes it a step that has yet to start.
    pub fn reopen(&mut self, name: &str) {
        self.0.iter_mut().filter(|step| step.name == name).for_each(|step| *step = pending(name));
    }

    pub fn note(&mut self, name: &str, state: StepState, message: &str, now: Timestamp) {
        self.plan(name);
        for step in self.0.iter_mut().filter(|step| step.name == name) {
            step.started_at.get_or_insert(now);
            let unchanged = step.finished_at.filter(|_| step.state == state);
            step.finished_at = state.is_over().then(|| unchanged.unwrap_or(now));
            (step.state, step.message) = (state.clone(), message.to_owned());
        }
    }

    /// The list of a rollout that has ended: what is not over will not happen any more.
    pub fn closed(mut self, now: Timestamp) -> Vec<StepStatus> {
        for step in self.0.iter_mut().filter(|step| !step.state.is_over()) {
            (step.state, step.finished_at) = (StepState::Skipped, Some(now));
            "the rollout ended first".clone_into(&mut step.message);
        }
        self.0
    }

    fn get(&self, name: &str) -> Option<&StepStatus> {
        self.0.iter().find(|step| step.name == name)
    }
}

fn pending(name: &str) -> StepStatus {
    let (name, state) = (name.to_owned(), StepState::Pending);
    StepStatus { name, state, message: String::new(), started_at: None, finished_at: None }
}
