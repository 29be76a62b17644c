//! The answer to a write, and what the webhook must write down about it.

use super::{approval::grant, instance::Instance, proposal::Proposal};
use crate::model::{Observed, RolloutId};

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Pass,
    /// The write is stored, and its effect waits.
    Defer(Hold),
    Refuse(Hold),
    /// The run may have read a spec that has been replaced since. The next one passes.
    RefuseStaleRun,
    RefuseForRollback(RolloutId),
}

/// The rollout that a write has to wait for.
#[derive(Debug, PartialEq)]
pub struct Hold {
    pub proposal: Proposal,
    pub is_approved: bool,
}

impl Hold {
    pub(super) fn of(proposal: Proposal, instance: &Instance) -> Self {
        Self { is_approved: grant(instance, &proposal).is_some(), proposal }
    }
}

pub struct Ruling {
    pub verdict: Verdict,
    /// The new `status.observed`, if it changes. It must be stored before the answer is given.
    pub record: Option<Observed>,
}

/// What to store for the instance to have `observed`, unless it has that already.
pub fn if_new(instance: &Instance, mut observed: Observed) -> Option<Observed> {
    observed.baseline.clone_from(&instance.observed().baseline);
    (observed != *instance.observed()).then(|| with_baseline(instance, observed))
}

/// What runs can be read from the stored objects only until this write changes them.
pub fn with_baseline(instance: &Instance, observed: Observed) -> Observed {
    let is_in_status = instance.stored.status().is_some_and(|status| status.running.is_some());
    Observed { baseline: instance.record().running.clone().filter(|_| !is_in_status), ..observed }
}
