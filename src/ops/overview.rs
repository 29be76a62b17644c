//! `status` for many instances: a table, or their `AWXRollout`s as data.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{watch::News, words};
use crate::{
    model::{
        AwxRollout, Change, EMPTY_CELL, Frozen, InstanceKey, Pending, Phase, RolloutSpec, RolloutStatus, Run,
        Stored, summarize,
    },
    rollout::FREEZE,
};

#[derive(Clone, Copy)]
pub struct Layout {
    pub with_namespace: bool,
    pub wide: bool,
    pub with_header: bool,
}

const HEADER: [&str; 10] =
    ["NAMESPACE", "NAME", "PHASE", "RUNNING", "PENDING", "WAITS FOR", "NEXT WINDOW", "PIN", "ID", "CHANGES"];

/// Rows can be added to it after it is printed, and line up as far as they fit.
pub struct Table {
    layout: Layout,
    /// The longest cell so far of each column.
    widest: Vec<String>,
    shown: BTreeMap<InstanceKey, Vec<String>>,
}

impl Table {
    pub fn new(layout: Layout) -> Self {
        Self { layout, widest: Vec::new(), shown: BTreeMap::new() }
    }

    /// Returns the lines for the rows that are not as they were last shown.
    pub fn add(&mut self, instances: &[Stored], now: Timestamp) -> Vec<String> {
        let rows = instances.iter().filter_map(|stored| {
            let cells = self.layout.cells(row(stored, now));
            (self.shown.insert(stored.awx.key(), cells.clone()).as_ref() != Some(&cells)).then_some(cells)
        });
        let rows = rows.collect();
        self.lines(rows)
    }

    pub fn add_news(&mut self, news: &News, now: Timestamp) -> Vec<String> {
        match news {
            News::Present(instances) => self.add(instances, now),
            News::Gone(stored) => {
                let key = stored.awx.key();
                self.shown.remove(&key);
                let mut row = HEADER.map(|_| EMPTY_CELL.to_owned());
                (row[0], row[1], row[2]) = (key.namespace, key.name, "Gone".to_owned());
                self.lines(vec![self.layout.cells(row)])
            }
        }
    }

    fn lines(&mut self, mut rows: Vec<Vec<String>>) -> Vec<String> {
        if self.widest.is_empty() {
            let header = self.layout.cells(HEADER.map(str::to_owned));
            self.widest = vec![String::new(); header.len()];
            rows.splice(..0, self.layout.with_header.then_some(header));
        }
        for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
            if cell.len() > self.widest[column].len() {
                self.widest[column].clone_from(cell);
            }
        }
        words::columns([&self.widest].into_iter().chain(&rows)).split_off(1)
    }
}

impl Layout {
    fn cells(self, row: [String; 10]) -> Vec<String> {
        let shown = if self.wide { row.len() } else { row.len() - 3 };
        row.into_iter().take(shown).skip(usize::from(!self.with_namespace)).collect()
    }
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
        waits_for(stored, status, now),
        status.pending.as_ref().and_then(|pending| {
            words::window_beside(pending.next_window, awaited_freeze(pending)).map(words::moment)
        }),
        status.pin.map(|pin| pin.to_string()),
        next.map(|(id, ..)| id.to_string()),
        next.map(|(.., changes)| summarize(changes)),
    ]
    .map(|cell| cell.unwrap_or_else(|| EMPTY_CELL.to_owned()))
}

pub(super) fn phase(phase: Option<Phase>) -> String {
    phase.map_or_else(|| "Unknown".to_owned(), |phase| phase.to_string())
}

fn waits_for(stored: &Stored, status: &RolloutStatus, now: Timestamp) -> Option<String> {
    match (status.phase, &status.rolling, &status.pending) {
        (None, ..) => Some("awx-guard to see it".to_owned()),
        _ if let Some(step) = status.failed_step() => Some(format!("repair: {} failed", step.name)),
        _ if status.unreleased_rollback().is_some() => Some(
            words::open_step(status)
                .map_or_else(|| "rollback".to_owned(), |step| format!("rollback: {}", step.name)),
        ),
        (_, Some(rolling), _) if rolling.run == Run::Entered && stored.awx.status.has_failed() => {
            Some("the operator, which has failed".to_owned())
        }
        (_, Some(rolling), _) => Some(words::next_stage(rolling, status).to_owned()),
        (_, _, Some(pending)) => {
            let jobs = status.drain.as_ref().and_then(|drain| words::jobs_left(drain, now));
            let frozen =
                awaited_freeze(pending).map(|frozen| format!("freeze until {}", words::moment(frozen.until)));
            let failed = status.failed_before_the_door().map(|step| format!("repair: {} failed", step.name));
            let what = jobs.or(frozen).or(failed).unwrap_or_else(|| words::awaited(pending).to_owned());
            Some(if status.unfinished.is_some() { format!("{what}, after a failure") } else { what })
        }
        _ => status
            .rolled_back
            .as_ref()
            .map(|back| format!("an upgrade: rolled back to {}", back.plan.to.title())),
    }
}

fn awaited_freeze(pending: &Pending) -> Option<&Frozen> {
    pending.freeze.as_ref().filter(|_| pending.waits_for == FREEZE)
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
