//! `status` for many instances: a table, or their `AWXRollout`s as data.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::words;
use crate::model::{AwxRollout, Change, Phase, RolloutSpec, RolloutStatus, Stored, summarize};

const NONE: &str = "-";

#[derive(Clone, Copy)]
pub struct Layout {
    pub with_namespace: bool,
    pub wide: bool,
}

pub fn table(instances: &[Stored], layout: Layout, now: Timestamp) -> Vec<String> {
    let header = [
        "NAMESPACE",
        "NAME",
        "PHASE",
        "RUNNING",
        "PENDING",
        "WAITS FOR",
        "NEXT WINDOW",
        "PIN",
        "ID",
        "CHANGES",
    ];
    let rows = std::iter::once(header.map(str::to_owned)).chain(instances.iter().map(|one| row(one, now)));
    let shown = if layout.wide { header.len() } else { header.len() - 3 };
    words::columns(rows.map(|row| row.into_iter().take(shown).skip(usize::from(!layout.with_namespace))))
}

fn row(stored: &Stored, now: Timestamp) -> [String; 10] {
    let unseen = RolloutStatus::default();
    let status = stored.status().unwrap_or(&unseen);
    let running = status.running.as_ref().map(|running| running.operator_version.clone());
    // A rollout under way comes before the one that waits behind it.
    let next = match (&status.rolling, &status.pending) {
        (Some(rolling), _) => {
            let version = Some(&rolling.target.operator_version).filter(|new| Some(*new) != running.as_ref());
            Some((&rolling.id, version, &rolling.changes))
        }
        (_, Some(pending)) => Some((&pending.id, pending.operator_version.as_ref(), &pending.changes)),
        _ => None,
    };
    let counted = |changes: &[Change]| words::count(changes.len() as u64, "change");
    [
        Some(stored.awx.metadata.namespace.clone()),
        Some(stored.awx.metadata.name.clone()),
        Some(phase(status.phase)),
        running.or_else(|| stored.awx.operator_version()).map(|version| version.to_string()),
        next.map(|(_, version, changes)| version.map_or_else(|| counted(changes), ToString::to_string)),
        waits_for(status, now),
        status.pending.as_ref().and_then(|pending| pending.next_window).map(words::moment),
        status.pin.map(|pin| pin.to_string()),
        next.map(|(id, ..)| id.to_string()),
        next.map(|(.., changes)| summarize(changes)),
    ]
    .map(|cell| cell.unwrap_or_else(|| NONE.to_owned()))
}

pub(super) fn phase(phase: Option<Phase>) -> String {
    phase.map_or_else(|| "Unknown".to_owned(), |phase| phase.to_string())
}

fn waits_for(status: &RolloutStatus, now: Timestamp) -> Option<String> {
    match (status.phase, &status.rolling, &status.pending) {
        (None, ..) => Some("awx-guard to see it".to_owned()),
        _ if status.unreleased_rollback().is_some() => Some(
            words::open_step(status)
                .map_or_else(|| "rollback".to_owned(), |step| format!("rollback: {}", step.name)),
        ),
        (_, Some(rolling), _) => Some(words::next_stage(rolling, status).to_owned()),
        (_, _, Some(pending)) => {
            let jobs = status.drain.as_ref().and_then(|drain| words::jobs_left(drain, now));
            Some(jobs.unwrap_or_else(|| words::awaited(pending).to_owned()))
        }
        _ => None,
    }
}

/// An instance's `AWXRollout`. One that has none gets an empty one, so that it is not overlooked.
pub fn object(stored: &Stored) -> Value {
    let mut empty = AwxRollout::new(&stored.awx.metadata.name, RolloutSpec::default());
    empty.metadata.namespace = Some(stored.awx.metadata.namespace.clone());
    // Merging into nothing drops the nulls, but not those in lists.
    let mut object = json!({});
    json_patch::merge(&mut object, &json!(stored.own_rollout().unwrap_or(&empty)));
    object
}

pub fn list(instances: &[Stored]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": instances.iter().map(object).collect::<Value>()})
}
