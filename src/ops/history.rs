//! `history`: each rollout of some instances, with who has approved it and how it went.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use super::{checklist, page::Page, plan::summary, words};
use crate::{
    model::{
        Change, Dump, EMPTY_CELL, OperatorVersion, PastRollout, ReleasedBy, Rolling, RolloutId,
        RolloutResult, RolloutStatus, Signature, StepStatus, Stored, Versions, summarize,
    },
    rollout,
};

/// By instance, and newest first.
#[derive(Serialize)]
pub struct History {
    rollouts: Vec<Entry>,
}

/// Every field is always there, for those who read it with a program.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    namespace: String,
    name: String,
    id: RolloutId,
    result: Standing,
    released_by: ReleasedBy,
    approvals: Vec<Signature>,
    cancellation: Option<Signature>,
    /// The upgrade that it undoes.
    rollback_of: Option<RolloutId>,
    /// The rollback that has undone it.
    rolled_back_by: Option<RolloutId>,
    operator_version: OperatorVersion,
    from: Option<Versions>,
    to: Option<Versions>,
    changes: Vec<Change>,
    started_at: Timestamp,
    ended_at: Option<Timestamp>,
    steps: Vec<StepStatus>,
    backup: Option<Dump>,
    restored: bool,
}

#[derive(Serialize, strum::Display)]
enum Standing {
    Rolling,
    Stalled,
    #[serde(untagged)]
    #[strum(transparent)]
    Ended(RolloutResult),
}

impl History {
    pub fn of(instances: &[Stored]) -> Self {
        let of_one = |stored: &Stored| {
            let under_way = stored.status().into_iter().flat_map(|status| Entry::under_way(stored, status));
            let past =
                rollout::history(stored).into_owned().into_iter().map(|past| Entry::past(stored, past));
            let mut entries = Vec::from_iter(under_way.chain(past));
            Entry::mark_the_undone(&mut entries);
            entries
        };
        Self { rollouts: instances.iter().flat_map(of_one).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.rollouts.is_empty()
    }

    pub fn pages(&self, now: Timestamp) -> Vec<String> {
        Vec::from_iter(self.rollouts.iter().map(|entry| entry.page(now))).join(&String::new())
    }

    /// For `status`: a line for each rollout that has ended.
    pub(super) fn in_short(&self) -> Vec<String> {
        words::columns(self.rollouts.iter().filter_map(|entry| {
            let backup = entry.backup.as_ref().map(|dump| format!("backup {}", dump.name));
            let (ended, by) =
                (words::moment(entry.ended_at?), approvers(&entry.approvals, &entry.released_by));
            Some([
                ended,
                entry.id.to_string(),
                entry.outcome(),
                by,
                entry.headline(),
                backup.unwrap_or_default(),
            ])
        }))
    }

    pub fn table(&self, with_header: bool) -> Vec<String> {
        let header = ["NAMESPACE", "NAME", "ID", "STARTED", "RESULT", "BY", "FLAGS", "CHANGES", "REASON"];
        let header = with_header.then(|| header.map(str::to_owned));
        words::columns(header.into_iter().chain(self.rollouts.iter().map(Entry::row)))
    }
}

/// In their order.
fn distinct<'a>(all: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = BTreeSet::new();
    all.filter(|text| seen.insert(*text)).collect()
}

/// Those who have approved a rollout, or what has released it if nobody is known.
fn approvers(approvals: &[Signature], released_by: &ReleasedBy) -> String {
    let users = distinct(approvals.iter().filter_map(|approval| approval.by.as_deref()));
    match released_by {
        _ if !users.is_empty() => users.join(","),
        ReleasedBy::Cli => "command".to_owned(),
        ReleasedBy::Annotation => "annotation".to_owned(),
        ReleasedBy::Policy => "policy".to_owned(),
        ReleasedBy::Unpinned => "unpinned".to_owned(),
        ReleasedBy::Other(by) => by.clone(),
    }
}

/// What follows "Approved:".
pub(super) fn approval_lines(approvals: &[Signature], released_by: &ReleasedBy) -> Vec<String> {
    match (approvals, released_by) {
        ([], ReleasedBy::Unpinned) => vec!["by nobody: it was not pinned".to_owned()],
        ([], _) => vec![format!("by {}", approvers(&[], released_by))],
        _ => approvals.iter().map(approval_line).collect(),
    }
}

pub(super) fn approval_line(approval: &Signature) -> String {
    let at = approval.at.map(|time| format!(" on {}", words::moment(time))).unwrap_or_default();
    format!("by {approval}{at}")
}

impl Entry {
    fn past(stored: &Stored, past: PastRollout) -> Self {
        let asked = past.rollback.as_ref().filter(|_| past.approvals.is_empty()).map(|it| it.signature());
        Self {
            namespace: stored.awx.metadata.namespace.clone(),
            name: stored.awx.metadata.name.clone(),
            id: past.id,
            result: Standing::Ended(past.result),
            released_by: past.released_by,
            approvals: past.approvals.into_iter().chain(asked).collect(),
            cancellation: past.cancellation,
            rollback_of: past.rollback.map(|request| request.id),
            rolled_back_by: None,
            operator_version: past.operator_version,
            from: past.from,
            to: past.to,
            changes: past.changes,
            started_at: past.started_at,
            ended_at: Some(past.ended_at),
            steps: past.steps,
            backup: past.backup,
            restored: past.restored,
        }
    }

    /// An id can come twice, so each rollback marks the newest entry before it.
    fn mark_the_undone(entries: &mut [Self]) {
        let mut undoing = BTreeMap::new();
        for entry in entries {
            entry.rolled_back_by = undoing.remove(entry.id.as_str());
            if let (Some(undone), Standing::Ended(RolloutResult::Completed)) =
                (&entry.rollback_of, &entry.result)
            {
                undoing.insert(undone.to_string(), entry.id.clone());
            }
        }
    }

    /// The released rollout, and a rollback that interrupts it. A first install is neither.
    fn under_way(stored: &Stored, status: &RolloutStatus) -> Vec<Self> {
        let Some(running) = &status.running else { return Vec::new() };
        let entry = |id: &RolloutId, is_stalled, started_at, steps: &[StepStatus]| {
            let (from, to) = status.plan_of(id).map(|plan| (plan.from.clone(), plan.to.clone())).unzip();
            Self {
                namespace: stored.awx.metadata.namespace.clone(),
                name: stored.awx.metadata.name.clone(),
                id: id.clone(),
                result: if is_stalled { Standing::Stalled } else { Standing::Rolling },
                released_by: ReleasedBy::Cli,
                approvals: Vec::new(),
                cancellation: None,
                rollback_of: status
                    .rollback
                    .as_ref()
                    .filter(|it| it.id == *id)
                    .map(|it| it.request.id.clone()),
                rolled_back_by: None,
                operator_version: running.operator_version.clone(),
                from,
                to,
                changes: Vec::new(),
                started_at,
                ended_at: None,
                steps: steps.to_vec(),
                backup: None,
                restored: false,
            }
        };
        let rollback = status.unreleased_rollback().map(|rollback| Self {
            approvals: vec![rollback.request.signature()],
            changes: vec![rollback.plan.change()],
            restored: rollback.restored,
            ..entry(&rollback.id, rollback.stalled, rollback.started_at, &status.steps)
        });
        let steps =
            status.unreleased_rollback().map_or(&status.steps, |rollback| &rollback.interrupted_steps);
        let rolling = status.rolling.clone().map(
            |Rolling {
                 released_by,
                 approvals,
                 changes,
                 backup,
                 restored,
                 target,
                 id,
                 stalled,
                 started_at,
                 ..
             }| Self {
                released_by,
                approvals,
                operator_version: target.operator_version,
                changes,
                backup,
                restored,
                ..entry(&id, stalled, started_at, steps)
            },
        );
        rollback.into_iter().chain(rolling).collect()
    }

    fn page(&self, now: Timestamp) -> Vec<String> {
        let mut page = Page::default();
        let what = if self.rollback_of.is_some() { "Rollback" } else { "Rollout" };
        let undone = self.rollback_of.as_ref().map(|id| format!(", which undoes {id}")).unwrap_or_default();
        page.add(what, [format!("{} of {}/{}{undone}", self.id, self.namespace, self.name)]);
        let by = self.cancellation.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
        let at = self.ended_at.map(|time| format!(" on {}", words::moment(time))).unwrap_or_default();
        page.add("Result", [format!("{}{at}{by}", self.result)]);
        page.add("Undone", self.rolled_back_by.as_ref().map(|id| format!("by rollback {id}")));
        page.add("Released", [words::moment(self.started_at)]);
        page.add("Approved", approval_lines(&self.approvals, &self.released_by));
        page.add("Changes", self.changes.iter().map(Change::to_string));
        page.add(
            "Versions",
            self.from.as_ref().zip(self.to.as_ref()).map(|(from, to)| summary::brought(from, to)),
        );
        page.add(
            "Backup",
            self.backup.iter().map(|it| format!("{} in {} on the claim {}", it.name, it.directory, it.claim)),
        );
        let is_said = |step: &StepStatus| self.backup.is_some() && step.name == rollout::backup::NAME;
        let line = |step| checklist::line(&checklist::unrepeated(step, is_said(step)), None, now);
        page.add("Steps", self.steps.iter().map(line));
        let copied = "from the copy on the AWX, which whoever edits the AWX can write";
        page.add("Restored", self.restored.then(|| copied.to_owned()));
        page.lines
    }

    fn outcome(&self) -> String {
        let result =
            if self.rolled_back_by.is_some() { "RolledBack".to_owned() } else { self.result.to_string() };
        if self.restored { result + ",Restored" } else { result }
    }

    /// An upgrade's versions say more than the fields that bring them.
    fn headline(&self) -> String {
        let Some((from, to)) = self.from.as_ref().zip(self.to.as_ref()) else {
            return summarize(&self.changes);
        };
        let (operator, others): (Vec<_>, Vec<_>) =
            self.changes.iter().partition(|change| change.field == "operator");
        let awx = format!("AWX {}", summary::change(from.awx.clone(), to.awx.clone()));
        let others = (!others.is_empty()).then(|| words::count(others.len() as u64, "field"));
        Vec::from_iter(operator.into_iter().map(Change::to_string).chain([awx]).chain(others)).join(", ")
    }

    fn row(&self) -> [String; 9] {
        let flags = self.approvals.iter().flat_map(|approval| approval.flags.iter().map(String::as_str));
        let signatures = self.approvals.iter().chain(&self.cancellation);
        let reasons = signatures.filter_map(|signature| signature.reason.as_deref());
        [
            self.namespace.clone(),
            self.name.clone(),
            self.id.to_string(),
            words::moment(self.started_at),
            self.outcome(),
            approvers(&self.approvals, &self.released_by),
            distinct(flags).join(","),
            self.headline(),
            distinct(reasons).join("; "),
        ]
        .map(|cell| if cell.is_empty() { EMPTY_CELL.to_owned() } else { cell })
    }
}
