//! What `kubectl get awxrollouts` shows. A printer column has one path, and cannot choose between two fields.

use crate::model::{Columns, EMPTY_CELL, OperatorVersion, RolloutStatus, StepState};

/// A rollout under way comes before the one that waits behind it.
pub fn columns(status: &RolloutStatus) -> Columns {
    let running = status.running.as_ref().map(|running| &running.operator_version);
    let target =
        |version: Option<&OperatorVersion>| version.map_or_else(|| "edits".to_owned(), ToString::to_string);
    let step = match status.failed_step() {
        Some(_) => Some("Repair"),
        None => {
            status.steps.iter().find(|step| step.state == StepState::Running).map(|step| step.name.as_str())
        }
    };
    let next = match (&status.rollback, &status.rolling, &status.pending) {
        (Some(rollback), ..) => Some((&rollback.id, "rollback".to_owned(), step)),
        (_, Some(rolling), _) => {
            let version = Some(&rolling.target.operator_version).filter(|new| Some(*new) != running);
            Some((&rolling.id, target(version), step))
        }
        (_, _, Some(pending)) => {
            Some((&pending.id, target(pending.operator_version.as_ref()), Some(pending.waits_for.as_str())))
        }
        (None, None, None) => None,
    };
    let cell =
        |text: Option<String>| text.filter(|text| !text.is_empty()).unwrap_or_else(|| EMPTY_CELL.to_owned());
    Columns {
        running: cell(running.map(ToString::to_string)),
        id: cell(next.as_ref().map(|(id, ..)| id.to_string())),
        waits_for: cell(next.as_ref().and_then(|(.., what)| what.map(str::to_owned))),
        pending: cell(next.map(|(_, target, _)| target)),
        next_window: cell(status.pending.as_ref().and_then(|it| Some(it.next_window?.to_string()))),
    }
}
