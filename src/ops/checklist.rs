//! A rollout's steps, one a line, as `status`, `history` and `--wait` show them.

use jiff::Timestamp;

use super::words;
use crate::{
    model::{Drain, RolloutStatus, StepState, StepStatus, printable},
    rollout::{DrainStep, Step},
};

/// The drain that `status.steps` speak of.
pub fn drain_of(status: &RolloutStatus) -> Option<&Drain> {
    status.unreleased_rollback().map_or(status.drain.as_ref(), |rollback| rollback.drain.as_ref())
}

/// Its state, its start, how long it took or has taken, and what it says.
pub fn line(step: &StepStatus, drain: Option<&Drain>, now: Timestamp) -> String {
    let mark = match step.state {
        StepState::Passed => '✓',
        StepState::Failed => '✗',
        StepState::Running => '>',
        StepState::Skipped => '-',
        StepState::Pending | StepState::Other(_) => '·',
    };
    let times = step.started_at.map(|start| {
        format!("{}  {:>6}  ", words::clock(start, now), words::span(start, step.finished_at.unwrap_or(now)))
    });
    let is_draining = step.state == StepState::Running && step.name == DrainStep::default().name();
    let jobs = drain.filter(|_| is_draining).and_then(|drain| {
        let error = drain.error.as_ref().map(|error| format!(", but {error}")).unwrap_or_default();
        let jobs = words::jobs_left(drain, now)?;
        Some(match drain.idle_since {
            Some(_) => {
                format!("sees no job, and waits half a minute for one that AWX is just placing{error}")
            }
            None => format!("waits for {jobs}{error}"),
        })
    });
    let (name, state, times) = (&step.name, step.state.to_string(), times.unwrap_or_default());
    let message = jobs.unwrap_or_else(|| words::in_local_time(&step.message));
    printable(format!("{mark} {name:<7}  {state:<7}  {times}{message}").trim_end()).into_owned()
}

/// Without its message if that `is_said` elsewhere.
pub fn unrepeated(step: &StepStatus, is_said: bool) -> StepStatus {
    if is_said { StepStatus { message: String::new(), ..step.clone() } } else { step.clone() }
}
