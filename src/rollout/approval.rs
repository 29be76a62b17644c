//! Which approvals count. Each releases what it named and nothing else.

use std::{cmp::Ordering, collections::BTreeMap};

use super::{
    instance::Instance,
    proposal::{Proposal, desired},
    released::Released,
};
use crate::{
    model::{
        AUTOMATIC, ApprovedEdits, Cancellation, Digest, OperatorVersion, ReleasedBy, RolloutId, Signature,
    },
    rules::is_upgrade_rule,
};

/// An approval that counts, and what it asks for. The default is that of an instance which needs none.
#[derive(Clone, Default)]
pub struct Grant {
    pub signature: Option<Signature>,
    pub now: bool,
    pub ignores_freeze: bool,
    pub workloads_only: bool,
}

impl Grant {
    pub fn by(&self) -> ReleasedBy {
        self.signature.as_ref().map_or(ReleasedBy::Unpinned, |signature| signature.via.clone())
    }

    /// Those that it replaces stay on the record, as a step may have begun by their flags.
    pub fn approvals(&self, instance: &Instance, id: &RolloutId) -> Vec<Signature> {
        let Some(signature) = self.signature.clone() else { return Vec::new() };
        let earlier = instance.record().pending().filter(|pending| pending.id == *id);
        let mut approvals = earlier.map(|pending| pending.approvals.clone()).unwrap_or_default();
        signature.add_to(&mut approvals, instance.now);
        approvals
    }
}

pub fn grant(instance: &Instance, proposal: &Proposal) -> Option<Grant> {
    let cancellation = instance.cancellation(&proposal.id);
    if let Some(approval) = instance.cli_approval(&proposal.id).filter(|_| cancellation.is_none())
        && approval.workloads_only.as_ref().is_none_or(|named| are_the_paused(instance, named))
    {
        return Some(Grant {
            signature: Some(approval.signature(is_upgrade_rule)),
            now: approval.now,
            ignores_freeze: approval.ignore_freeze,
            workloads_only: approval.workloads_only.is_some(),
        });
    }
    let covers_it = |by: &ReleasedBy, value: &str| {
        *by == ReleasedBy::Policy && value == AUTOMATIC && !proposal.is_downgrade
            || names_upgrade(instance, value, &proposal.target.operator_version)
                && are_edits_approved(instance)
    };
    let names_it = |(by, value): &(ReleasedBy, &str)| {
        *value == proposal.id.as_str() || !proposal.undoes_rollback && covers_it(by, value)
    };
    let signature = instance.standing_approvals(cancellation).find(names_it).and_then(|(by, _)| match by {
        ReleasedBy::Annotation => instance.settings.own_signature(),
        _ => instance.settings.policy_signature(),
    });
    let is_free = !instance.is_pinned() && cancellation.is_none() && !proposal.undoes_rollback;
    (signature.is_some() || is_free).then(|| Grant { signature, ..Grant::default() })
}

/// An approval that a released rollout has been given since, such as one to complete it unverified.
pub fn later_approval(instance: &Instance, rollout: &Released) -> Option<Signature> {
    let approval =
        instance.cli_approval(&rollout.id).filter(|_| instance.cancellation(&rollout.id).is_none())?;
    // One for other paused Deployments has never counted.
    let counts = approval.workloads_only.is_none() || rollout.by == ReleasedBy::Cli;
    Some(approval.signature(is_upgrade_rule)).filter(|it| counts && !it.repeats(&rollout.approvals))
}

/// A cancellation stays in the spec, so it must not end the same id once that is approved anew.
pub fn cancellation<'a>(instance: &Instance<'a>, rollout: &Released) -> Option<&'a Cancellation> {
    instance.cancellation(&rollout.id).filter(|cancellation| {
        !instance.standing_approvals(Some(cancellation)).any(|(by, _)| by == rollout.by)
    })
}

/// Ties the approval of the pending version to the edits that waited when both first existed.
pub fn approved_edits(instance: &Instance) -> Option<ApprovedEdits> {
    let target = desired(instance)?.operator_version;
    let (_, approved) =
        instance.standing_approvals(None).find(|(_, value)| names_upgrade(instance, value, &target))?;
    let operator_version = OperatorVersion::new(approved);
    let mut earlier =
        [&instance.record().approved_edits, &instance.observed().approved_edits].into_iter().flatten();
    let earlier = earlier.find(|earlier| earlier.operator_version == operator_version).cloned();
    Some(earlier.unwrap_or(ApprovedEdits { operator_version, fields: edits(instance) }))
}

/// The same, and kept while the upgrade may yet fail: its approval then counts again, but for no later edit.
pub fn edits_to_remember(instance: &Instance) -> Option<ApprovedEdits> {
    let record = instance.record();
    let may_count_again = |earlier: &ApprovedEdits| {
        let mut approvals = instance.standing_approvals(None);
        (record.released().is_some() || record.unfinished.is_some())
            && approvals.any(|(_, value)| OperatorVersion::new(value) == earlier.operator_version)
    };
    approved_edits(instance).or_else(|| record.approved_edits.clone().filter(may_count_again))
}

/// Whether `value` approves the move up to the operator version `target`.
fn names_upgrade(instance: &Instance, value: &str, target: &OperatorVersion) -> bool {
    let approved = OperatorVersion::new(value);
    let is_target = if target.is_exact() {
        approved.compare(target) == Some(Ordering::Equal)
    } else {
        approved.compare(target).is_some_and(Ordering::is_ge)
    };
    is_target
        && instance
            .running_version()
            .is_some_and(|running| approved.compare(running).is_none_or(Ordering::is_gt))
}

fn are_edits_approved(instance: &Instance) -> bool {
    instance.paused().next().is_none()
        && instance.base().is_some_and(|base| base.fields == instance.spec().fields)
        || approved_edits(instance).is_none_or(|approved| approved.fields == edits(instance))
}

fn edits(instance: &Instance) -> Digest {
    Digest::of(&(&instance.spec().fields, instance.paused_templates()))
}

fn are_the_paused(instance: &Instance, named: &BTreeMap<String, Digest>) -> bool {
    instance.paused().next().is_some() && instance.paused().all(|d| named.get(&d.name) == Some(&d.template))
}
