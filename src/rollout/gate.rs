//! Which edits and workload writes pass, and what the webhook must write down about them.

use super::{Instance, Proposal, proposal::title};
use crate::model::{Digest, Observed, OperatorVersion, Pin, ReleasedBy, Run, Workload, WorkloadKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    Operator,
    Other,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Pass,
    /// The write is stored, and its effect waits.
    Defer(Proposal),
    Refuse(Proposal),
    /// The run may have read a spec that has been replaced since. The next one passes.
    TurnBack,
}

pub struct Ruling {
    pub verdict: Verdict,
    /// The new `status.observed`, if it changes. It must be stored before the answer is given.
    pub record: Option<Observed>,
}

impl Instance<'_> {
    /// Someone edits the AWX, which was `before` until now.
    pub fn edit(&mut self, before: &Instance, writer: Writer) -> Ruling {
        let mut observed = self.observed().clone();
        observed.covered.take_if(|_| self.covered().is_none());
        let Some(base) = self.base().filter(|_| before.spec().fields != self.spec().fields) else {
            return self.rule(Verdict::Pass, observed);
        };
        let is_back_at_base = base.fields == self.spec().fields;

        // The controller may not have seen the approval yet, and must not take this edit for a part of it.
        if let Some(covered) = before.covered().filter(|_| self.covered().is_some())
            && self.ledger.covered.replace(covered.clone()).as_ref() != Some(&covered)
        {
            observed.covered = Some(covered);
        }
        let held = self.proposal().filter(|proposal| !is_back_at_base && self.holds(proposal));
        let verdict = match held {
            // The operator edits a spec only to restore a backup.
            Some(held)
                if writer == Writer::Other
                    && self.settings.pin() == Pin::Reject
                    && !self.is_approved(&held) =>
            {
                return Ruling { verdict: Verdict::Refuse(held), record: None };
            }
            Some(held) => Verdict::Defer(held),
            None => Verdict::Pass,
        };

        let old_awx = before.settings.awx;
        let is_undone = is_back_at_base && before.proposal().is_some();
        if self.is_pinned() && old_awx.runs_operator() && (is_undone || old_awx.status.is_run_under_way()) {
            observed.stale_before = Some(old_awx.metadata.generation.saturating_add(1));
        }
        let record = self.with_baseline(observed);
        Ruling { verdict, record: Some(record).filter(|record| !self.is_remembered || self.is_news(record)) }
    }

    /// Whether pod templates may change, Deployments be deleted and migrations run.
    pub fn is_gate_open(&self) -> bool {
        !self.is_pinned() || self.ledger.running.is_none() || self.ledger.rolling.is_some()
    }

    /// Whether a write brings a workload's overlay up to date. Otherwise it keeps the one it has.
    pub fn takes_overlay(&self, kind: WorkloadKind, writer: Writer) -> bool {
        match &self.ledger.rolling {
            _ if self.ledger.running.is_none() => true,
            // The run is about to rewrite it, and its pods should restart once.
            Some(rolling)
                if rolling.run == Run::Awaited
                    && kind == WorkloadKind::Deployment
                    && writer == Writer::Other =>
            {
                false
            }
            Some(rolling) if rolling.target.has_templates_of(self.spec()) => true,
            _ => !self.is_pinned() && self.settings.max_concurrent().is_none(),
        }
    }

    /// The operator's write to a workload has passed.
    pub fn operator_wrote(
        &self,
        name: &str,
        version: Option<&OperatorVersion>,
        request: &str,
    ) -> Option<Observed> {
        let mut observed = self.observed().clone();
        observed.refused.remove(name);
        if let (Some(version), Some(base)) = (version, self.base()) {
            if self.awaited().is_some() && !self.settings.awx.has_door() {
                self.note_if_not_installed(version, &mut observed);
                observed.entry = Some(self.entry(self.spec_at(version), request));
            }
            // Only now is it certain that the other version is gone.
            if base.operator_version == *version && self.seen_version().is_some() {
                observed.operator_version = None;
            }
        }
        self.rule(Verdict::Pass, observed).record
    }

    /// The operator's write to a Deployment is refused, and is pending from now on.
    pub fn refuse_operator(&self, deployment: &Workload, write: Digest) -> Ruling {
        let mut observed = self.observed().clone();
        observed.refused.insert(deployment.name.clone(), write.clone());
        let mut held = self.held_workloads();
        held.insert(title(deployment), write);
        self.rule(Verdict::Refuse(self.propose_with(self.desired().unwrap_or_default(), held)), observed)
    }

    /// Stands in for the controller where there is none: an approved move to `version` is released at once.
    pub fn release_if_approved(&mut self, version: Option<&OperatorVersion>) {
        let target = version.map(|version| self.spec_at(version)).or_else(|| self.desired());
        if let Some(proposal) = target.map(|target| self.propose(target))
            && self.ledger.running.is_some()
            && let Some(grant) = self.grant(&proposal).filter(|grant| grant.by != ReleasedBy::Unpinned)
        {
            self.start(Proposal { needs_run: false, ..proposal }, grant.by);
        }
    }

    pub(super) fn rule(&self, verdict: Verdict, observed: Observed) -> Ruling {
        Ruling { verdict, record: self.is_news(&observed).then(|| self.with_baseline(observed)) }
    }

    fn is_news(&self, observed: &Observed) -> bool {
        Observed { baseline: self.observed().baseline.clone(), ..observed.clone() } != *self.observed()
    }

    /// What runs can be read from the stored objects only until this write changes them.
    fn with_baseline(&self, observed: Observed) -> Observed {
        let is_in_status = self.stored.status().is_some_and(|status| status.running.is_some());
        Observed { baseline: self.ledger.running.clone().filter(|_| !is_in_status), ..observed }
    }
}
