//! Which approvals count. Each releases what it named and nothing else.

use std::{cmp::Ordering, collections::BTreeMap};

use super::{Instance, Proposal};
use crate::model::{
    Approval, Cancellation, Covered, Digest, OperatorVersion, ReleasedBy, Rolling, RolloutId, Run,
};

/// The value of a policy's `approve` that approves everything but a downgrade.
pub const AUTOMATIC: &str = "automatic";

/// An approval that counts, and what it asks for.
#[derive(Clone, Copy)]
pub(super) struct Grant {
    pub by: ReleasedBy,
    pub now: bool,
    pub no_drain: bool,
    pub workloads_only: bool,
}

impl Grant {
    fn plain(by: ReleasedBy) -> Self {
        Self { by, now: false, no_drain: false, workloads_only: false }
    }
}

impl<'a> Instance<'a> {
    pub fn is_approved(&self, proposal: &Proposal) -> bool {
        self.grant(proposal).is_some()
    }

    pub(super) fn grant(&self, proposal: &Proposal) -> Option<Grant> {
        let cancellation = self.cancellation(&proposal.id);
        if let Some(approval) = self.cli_approval(&proposal.id).filter(|_| cancellation.is_none())
            && approval.workloads_only.as_ref().is_none_or(|named| self.are_the_paused(named))
        {
            let Approval { now, no_drain, ref workloads_only, .. } = *approval;
            return Some(Grant {
                by: ReleasedBy::Cli,
                now,
                no_drain,
                workloads_only: workloads_only.is_some(),
            });
        }
        let names_it = |by, value: &str| {
            value == proposal.id.as_str()
                || by == ReleasedBy::Policy && value == AUTOMATIC && !proposal.is_downgrade
                || self.names_upgrade(value, &proposal.target.operator_version) && self.are_edits_covered()
        };
        let standing = self.standing(cancellation).find(|(by, value)| names_it(*by, value)).map(|(by, _)| by);
        let unpinned = !self.is_pinned() && cancellation.is_none();
        standing.or(unpinned.then_some(ReleasedBy::Unpinned)).map(Grant::plain)
    }

    /// A cancellation stays in the spec, so it must not end the same id once that is approved anew.
    pub(super) fn is_cancelled(&self, rolling: &Rolling) -> bool {
        self.cancellation(&rolling.id).is_some_and(|cancellation| {
            !self.standing(Some(cancellation)).any(|(by, _)| by == rolling.released_by)
        })
    }

    /// Ties the approval of the pending version to the edits that waited when both first existed.
    pub(super) fn covered(&self) -> Option<Covered> {
        let desired = self.desired()?;
        let (_, approved) =
            self.standing(None).find(|(_, value)| self.names_upgrade(value, &desired.operator_version))?;
        let operator_version = OperatorVersion::new(approved);
        let earlier = [&self.ledger.covered, &self.observed().covered].into_iter().flatten();
        let earlier =
            earlier.into_iter().find(|covered| covered.operator_version == operator_version).cloned();
        Some(earlier.unwrap_or(Covered { operator_version, fields: self.edits() }))
    }

    /// With `auto_upgrade: false` the operator never comes to the door, so the approval says what to expect.
    pub(super) fn hidden_version(&self) -> Option<OperatorVersion> {
        if !self.settings.awx.is_auto_upgrade_off() || self.begun().is_some() {
            return None;
        }
        if let Some(rolling) = self.awaited() {
            let expected = &rolling.target.operator_version;
            return (Some(expected) != self.observed().not_installed.as_ref()).then(|| expected.clone());
        }
        let base = self.base()?;
        let any_later = base.operator_version.or_later();
        if self.blind_upgrade_id().is_some_and(|id| self.cli_approval(&id).is_some()) {
            return Some(any_later);
        }
        // Without a door, the run that applies an edit also brings whatever operator is installed.
        let is_unseen = !self.settings.awx.has_door()
            && !base.differs_only_in_templates(&self.spec_at(&base.operator_version));
        let approved = self.version_approved_ahead().filter(|approved| !self.must_see(approved));
        approved.or(is_unseen.then_some(any_later))
    }

    /// Whether an approved version is not to be taken on trust: it was not there when last expected, or a drain
    /// or a paused template would be set off for nothing.
    fn must_see(&self, approved: &OperatorVersion) -> bool {
        let has_side_effects = self.settings.drain_timeout().is_some() || self.paused().next().is_some();
        self.observed().not_installed.as_ref() == Some(approved)
            || self.settings.awx.has_door() && has_side_effects
    }

    /// Whether `auto_upgrade: false` must be true for now, because the operator would skip a run that is wanted.
    pub fn needs_auto_upgrade(&self) -> bool {
        let run = self.ledger.rolling.as_ref().map(|rolling| rolling.run);
        // The operator can show its version only at the door, which guards the instance meanwhile.
        let is_watching = self.settings.awx.has_door()
            && self.seen_version().is_none()
            && self.version_approved_ahead().is_some_and(|approved| self.must_see(&approved));
        self.ledger.running.is_some() && (matches!(run, Some(Run::Awaited | Run::Entered)) || is_watching)
    }

    fn version_approved_ahead(&self) -> Option<OperatorVersion> {
        let base = &self.base()?.operator_version;
        let versions =
            self.standing(None).map(|(_, value)| OperatorVersion::new(value.trim_start_matches('v')));
        versions.into_iter().find(|version| base.is_older_than(version))
    }

    /// Whether `value` approves the move up to the operator version `target`.
    fn names_upgrade(&self, value: &str, target: &OperatorVersion) -> bool {
        let approved = OperatorVersion::new(value);
        let is_target = if target.is_exact() {
            approved.compare(target) == Some(Ordering::Equal)
        } else {
            approved.compare(target).is_some_and(Ordering::is_ge)
        };
        is_target
            && self
                .base()
                .is_some_and(|base| approved.compare(&base.operator_version).is_none_or(Ordering::is_gt))
    }

    fn are_edits_covered(&self) -> bool {
        self.paused().next().is_none() && self.base().is_some_and(|base| base.fields == self.spec().fields)
            || self.covered().is_none_or(|covered| covered.fields == self.edits())
    }

    fn edits(&self) -> Digest {
        Digest::of(&(&self.spec().fields, self.paused_templates()))
    }

    fn are_the_paused(&self, named: &BTreeMap<String, Digest>) -> bool {
        self.paused().next().is_some() && self.paused().all(|d| named.get(&d.name) == Some(&d.template))
    }

    /// The annotation and the policy's `approve`, less what a cancellation has withdrawn.
    fn standing(
        &self,
        cancellation: Option<&'a Cancellation>,
    ) -> impl Iterator<Item = (ReleasedBy, &'a str)> {
        let own = self.settings.own_approval().map(|value| (ReleasedBy::Annotation, value));
        let policy = self.settings.policy_approval().map(|value| (ReleasedBy::Policy, value));
        let withdrawn = cancellation.map_or(&[][..], |cancellation| &cancellation.withdrawn);
        own.into_iter()
            .chain(policy)
            .filter(|(_, value)| !value.is_empty() && !withdrawn.iter().any(|w| w == value))
    }

    fn cli_approval(&self, id: &RolloutId) -> Option<&'a Approval> {
        self.stored.own_rollout()?.spec.approval.as_ref().filter(|approval| approval.id == *id)
    }

    fn cancellation(&self, id: &RolloutId) -> Option<&'a Cancellation> {
        self.stored.own_rollout()?.spec.cancellation.as_ref().filter(|cancellation| cancellation.id == *id)
    }
}
