//! The first write of the operator's run: the one place where it can be stopped without harm.

use super::{Instance, Proposal, Ruling, Verdict, ledger::deployed_version};
use crate::model::{Digest, Entry, Observed, OperatorVersion, Revision, Run};

impl Instance<'_> {
    /// The operator starts a run. `request` names the attempt.
    pub fn door(&self, version: &OperatorVersion, request: &str) -> Ruling {
        if let Some(actual) = self.as_deployed_if_newer_than(version) {
            return actual.door(version, request);
        }
        let mut observed = Observed { turned_back: None, turned_back_run: None, ..self.observed().clone() };
        let revision = self.spec_at(version);
        let generation = self.settings.awx.metadata.generation;
        let may_be_stale = observed.stale_before.take_if(|before| generation >= *before).is_some();
        let held = self.hold_on(&revision);
        self.note_version(version, held.is_some(), &mut observed);
        let verdict = match held {
            Some(held) => Verdict::Refuse(held),
            None if (may_be_stale || self.is_turned_back_already()) && self.is_pinned() => {
                observed.turned_back = Some(generation);
                observed.turned_back_run = Some(Digest::of(&self.stored.awx.status.conditions));
                Verdict::TurnBack
            }
            None => {
                if self.starts_something(&revision) {
                    observed.entry = Some(self.entry(revision, request));
                }
                Verdict::Pass
            }
        };
        self.rule(verdict, observed)
    }

    /// The API server itself repeats a refused patch if the object has changed meanwhile. So a run stays turned
    /// back until the operator has reported something new, or has been woken.
    fn is_turned_back_already(&self) -> bool {
        let (observed, status) = (self.observed(), &self.stored.awx.status);
        let mut wakes = self.stored.deployments().filter_map(|deployment| deployment.wake.as_ref());
        observed.turned_back.is_some_and(|generation| !wakes.any(|wake| wake.cause == wake_cause(generation)))
            && status.is_run_under_way()
            && observed.turned_back_run == Some(Digest::of(&status.conditions))
    }

    /// What a run that applies `revision` must wait for.
    fn hold_on(&self, revision: &Revision) -> Option<Proposal> {
        let is_open = self.base()?.is_same(revision) || self.is_released(revision) || self.is_retry(revision);
        Some(self.propose(revision.clone())).filter(|proposal| !is_open && self.holds(proposal))
    }

    fn is_released(&self, revision: &Revision) -> bool {
        self.ledger.rolling.as_ref().is_some_and(|rolling| rolling.target.matches(revision))
    }

    /// A run that failed halfway must be able to try again, though something else is pending by now: if the run
    /// would not apply that, or if it has left no pod to restart.
    fn is_retry(&self, revision: &Revision) -> bool {
        self.begun().filter(|rolling| rolling.run == Run::Entered).is_some_and(|rolling| {
            let is_down = self.stored.deployments().all(|deployment| deployment.replicas == 0);
            rolling.target.differs_only_in_policy_templates(revision)
                || is_down && rolling.target.operator_version.overlaps(&revision.operator_version)
        })
    }

    /// Whether the controller must hear that a run with `revision` has passed.
    fn starts_something(&self, revision: &Revision) -> bool {
        match (&self.ledger.rolling, self.base()) {
            (Some(rolling), _) if self.is_released(revision) => {
                let shows_version =
                    revision.operator_version.is_exact() && !rolling.target.operator_version.is_exact();
                rolling.run == Run::Awaited || shows_version
            }
            // A policy's templates wait for their own release, and this run leaves them as they are.
            (_, Some(base)) => !base.differs_only_in_policy_templates(revision),
            (_, None) => true,
        }
    }

    fn note_version(&self, version: &OperatorVersion, is_refused: bool, observed: &mut Observed) {
        let Some(base) = self.base() else {
            observed.operator_version = None;
            return;
        };
        self.note_if_not_installed(version, observed);
        // A repeated write of the mesh ingress looks like a door at the label's version, and proves nothing.
        let is_other = !base.operator_version.overlaps(version)
            || self.stored.awx.operator_version().is_some_and(|label| !label.overlaps(version));
        let is_known_better =
            !version.is_exact() && self.seen_version().is_some_and(|seen| version.admits(seen));
        if is_other && !is_known_better {
            observed.operator_version = Some(version.clone());
        }
        // The operator that was woken is the old one again. Held for an edit, it would never get as far as the
        // workload write that proves this.
        if !is_other && is_refused && self.awaited().is_some() && self.stored.awx.status.is_run_under_way() {
            observed.operator_version = None;
        }
    }

    pub(super) fn note_if_not_installed(&self, version: &OperatorVersion, observed: &mut Observed) {
        if let Some(expected) = self.awaited().map(|rolling| &rolling.target.operator_version)
            && self.seen_version().is_none()
            && expected.is_exact()
            && !expected.overlaps(version)
            && self.base().is_some_and(|base| base.operator_version != *expected)
        {
            observed.not_installed = Some(expected.clone());
        }
    }

    /// A cancelled rollout can leave newer pods than `running` says. The old operator is then a downgrade.
    fn as_deployed_if_newer_than(&self, version: &OperatorVersion) -> Option<Self> {
        let running =
            self.base().filter(|base| base.operator_version == *version && self.begun().is_none())?;
        let deployed = deployed_version(self.stored).filter(|deployed| version.is_older_than(deployed))?;
        let mut actual = self.clone();
        actual.ledger.running = Some(running.clone().at(&deployed));
        Some(actual)
    }

    pub(super) fn entry(&self, revision: Revision, request: &str) -> Entry {
        Entry { request: request.to_owned(), revision, success_mark: self.stored.awx.status.success_mark() }
    }
}

/// Why the operator is woken after a run was turned back.
pub(super) fn wake_cause(generation: i64) -> String {
    format!("generation-{generation}")
}
