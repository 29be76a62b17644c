//! A step that fails before the door sends its rollout back to `Held`. Each try costs a drain, so the next one waits
//! for a person, or for a later window.

use super::{instance::Instance, steps::Checklist, wait::Wait};
use crate::{
    model::{RolloutId, Setback, StepState, WaitReason},
    policy::Schedule,
};

pub fn new(instance: &Instance, id: &RolloutId, step: &str, message: String) -> Setback {
    Setback {
        id: id.clone(),
        step: step.to_owned(),
        message,
        at: instance.now,
        generation: generation(instance),
    }
}

/// The stored one, if it is of this rollout and of a step that it still has.
pub fn of<'a>(instance: &'a Instance, id: &RolloutId, planned: &Checklist) -> Option<&'a Setback> {
    instance.record().setback.as_ref().filter(|setback| setback.id == *id && planned.has(&setback.step))
}

pub fn check_may_try_again(instance: &Instance, setback: &Setback) -> Result<(), Wait> {
    let schedule = Schedule::parse(instance.settings.windows(), instance.now).ok();
    let has_new_window =
        schedule.and_then(|it| it.first_start_after(setback.at)).is_some_and(|it| it <= instance.now);
    if has_new_window || setback.generation != generation(instance) {
        Ok(())
    } else {
        Err(wait(instance, setback))
    }
}

pub fn wait(instance: &Instance, setback: &Setback) -> Wait {
    let (reason, next) = match instance.settings.windows() {
        [] => (WaitReason::Approval, "a new approval"),
        _ => (WaitReason::Window, "the next window, or a new approval"),
    };
    reason.saying(format!("waits for {next}, as {}", setback.message)).shown_as(&setback.step)
}

pub fn note(setback: &Setback, planned: &mut Checklist) {
    planned.reopen(&setback.step);
    planned.note(&setback.step, StepState::Failed, &setback.message, setback.at);
}

fn generation(instance: &Instance) -> Option<i64> {
    instance.stored.own_rollout()?.metadata.generation
}
