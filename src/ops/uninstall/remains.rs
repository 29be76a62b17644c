//! What the guard leaves behind on an instance.

use jiff::Timestamp;

use crate::{
    model::{ControlNode, RolloutId, WaitReason, operator},
    ops::Target,
    rollout,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Unpinned,
    ToFreeze,
    Frozen,
    /// A run has passed the door and not succeeded. AWX may be scaled to zero, and frozen it would stay so.
    ToFinish,
}

pub struct Remains {
    pub fate: Fate,
    /// A rollout that the controller would start, and that is not cancelled.
    pub approved: Option<RolloutId>,
    /// Those that a drain may have taken out.
    pub nodes: Vec<ControlNode>,
    pub is_half_done: bool,
}

impl Remains {
    pub fn of(target: &Target, now: Timestamp) -> Self {
        let (stored, policies) = (&target.stored, target.policies.clone().unwrap_or_default());
        let instance = rollout::current(stored, &policies, now);
        let pending = stored.status().and_then(|status| status.pending.as_ref());
        let is_half_done = instance.released().is_some_and(|rollout| {
            rollout.is_half_done()
                && !stored.awx.status.has_succeeded_since(rollout.apply.success_mark.as_ref())
        });
        let fate = match () {
            () if !instance.is_pinned() => Fate::Unpinned,
            () if stored.awx.flag(operator::AUTO_UPGRADE) == Some(false) => Fate::Frozen,
            // The run that finishes it would also take what is pending.
            () if is_half_done && pending.is_none() => Fate::ToFinish,
            () => Fate::ToFreeze,
        };
        let awaited = instance.released().filter(|rollout| !rollout.has_begun());
        let approved = pending.filter(|pending| pending.reason != WaitReason::Approval);
        let approved = awaited.map(|rollout| &rollout.id).or(approved.map(|pending| &pending.id));
        let is_uncancelled = |id: &&RolloutId| {
            let cancellation = stored.own_rollout().map(|rollout| &rollout.spec.cancellation);
            cancellation.is_some_and(|cancellation| cancellation.as_ref().is_none_or(|c| c.id != **id))
        };
        Self {
            fate,
            approved: approved.filter(is_uncancelled).cloned(),
            nodes: instance.drained_nodes(),
            is_half_done,
        }
    }
}
