//! The controller's one decision: from what is stored and the time, the next status and what to do.

use super::{
    Action, Instance, Proposal, Waves, conditions::conditions, ledger::deployed_version, release::Wait,
};
use crate::{
    model::{
        Digest, Drain, DrainStage, Finding, Notice, NoticeReason, Pending, Phase, RolloutResult,
        RolloutStatus, Run, Stored, WaitReason, summarize,
    },
    overlay,
};

const HISTORY: usize = 10;

/// The status is the intent, and is stored first. The actions follow from it, and come again in every step
/// until their effect is seen, so a crash anywhere loses nothing.
#[derive(Debug)]
pub struct Step {
    pub status: RolloutStatus,
    pub actions: Vec<Action>,
    pub notices: Vec<Notice>,
}

impl Step {
    /// The stored drain, if it needs AWX and this step is not about to give it up.
    pub fn drain_to_work_on<'a>(&self, stored: &'a Stored) -> Option<&'a Drain> {
        let drain = stored.status()?.drain.as_ref()?;
        match (drain.stage, self.status.drain.as_ref()?.stage) {
            (DrainStage::Ready | DrainStage::Finished, _) => None,
            (stage, next) if stage == next => Some(drain),
            (DrainStage::Waiting, DrainStage::Finished) => Some(drain),
            _ => None,
        }
    }

    /// Whether it takes a slot that was free, and could as well wait.
    pub fn claims_slot(&self, stored: &Stored) -> bool {
        let takes_one = |status: &RolloutStatus| status.phase.is_some_and(Phase::takes_a_slot);
        takes_one(&self.status)
            && !stored.status().is_some_and(takes_one)
            && self.status.rolling.as_ref().is_none_or(|rolling| rolling.run != Run::Entered)
    }

    /// Whether it takes a slot, or is about to.
    pub fn wants_slot(&self) -> bool {
        let is_checking = |drain: &Drain| drain.stage == DrainStage::Checking && drain.error.is_none();
        self.status.running.is_some()
            && (self.status.phase.is_some_and(Phase::takes_a_slot)
                || self.status.drain.as_ref().is_some_and(is_checking))
    }
}

pub fn next_step(mut instance: Instance, waves: &Waves, findings: Vec<Finding>) -> Step {
    let stored = instance.stored.status().cloned().unwrap_or_default();
    let mut notices = Vec::new();
    instance.advance();
    instance.ledger.covered = instance.covered();

    let waiting = instance.proposal().and_then(|proposal| {
        let wait = instance.release(&proposal, waves, &mut notices).err()?;
        Some((proposal, wait))
    });
    if stored.pending.is_some() && waiting.is_none() && instance.ledger.rolling.is_none() {
        // It was undone. Should it come back, it needs a new approval.
        instance.ledger.counter = instance.ledger.counter.wrapping_add(1);
    }
    instance.end_needless_drain(waiting.as_ref().map(|(_, wait)| wait.reason));

    let pending = waiting.map(|(proposal, wait)| instance.pending(proposal, wait, &stored));
    let mut status = instance.status(pending, &stored);
    let actions = instance.actions(&status);
    status.findings = findings;
    status.conditions = conditions(&instance, &status, &stored.conditions);
    notices.extend(news(&instance, &stored, &status));
    Step { status, actions, notices }
}

impl Instance<'_> {
    /// A rollout is complete after the door, then the operator's success, then rolled workloads.
    fn advance(&mut self) {
        let awx = &self.stored.awx;
        if let Some(rolling) = &mut self.ledger.rolling
            && rolling.run == Run::Entered
            && awx.status.has_succeeded_since(rolling.success_mark.as_ref())
        {
            rolling.run = Run::Succeeded;
        }
        let Some(rolling) = &self.ledger.rolling else { return };
        let settled = self.stored.workloads.iter().filter(|w| w.is_rolled && !self.needs_refresh(w)).count();
        let are_all_settled = settled == self.stored.workloads.len();
        let (progress, is_complete) = match rolling.run {
            // Until its first install is complete an instance has no pin, so any sign of that will do.
            run if self.ledger.running.is_none() => {
                let is_up = are_all_settled && self.answers_api() && !awx.status.is_run_under_way();
                (0, run == Run::Succeeded || awx.status.version.is_some() || is_up)
            }
            Run::Awaited => (0, false),
            Run::Entered => (1, false),
            Run::Succeeded => (2 + settled, are_all_settled),
            Run::NotNeeded => (settled, are_all_settled && !self.owes_operator_a_retry()),
        };
        if is_complete {
            let mut target = rolling.target.clone();
            if let Some(deployed) =
                deployed_version(self.stored).filter(|_| !target.operator_version.is_exact())
            {
                target = target.at(&deployed);
            }
            self.end(RolloutResult::Completed);
            self.ledger.running = Some(target);
            self.ledger.drain = self.ledger.drain.take().and_then(|drain| match drain.stage {
                DrainStage::Finished => drain.abandoned(),
                _ => Some(drain),
            });
        } else {
            let held =
                Some(&self.spec().fields).filter(|fields| **fields != rolling.target.fields).map(Digest::of);
            let Some(rolling) = &mut self.ledger.rolling else { return };
            let progress = u32::try_from(progress).unwrap_or(u32::MAX);
            if progress > rolling.progress {
                (rolling.progress, rolling.progress_at) = (progress, self.now);
            }
            rolling.stalled = self.now >= self.settings.stall_timeout().after(rolling.progress_at);
            rolling.held_back = held.filter(|_| rolling.stalled);
        }
    }

    /// Control nodes stay disabled only while a rollout waits for them or is making its way.
    fn end_needless_drain(&mut self, reason: Option<WaitReason>) {
        let is_wanted = self.settings.drain_timeout().is_some();
        let is_rolling = self.ledger.rolling.as_ref().is_some_and(|rolling| !rolling.stalled);
        self.ledger.drain = self.ledger.drain.take().and_then(|drain| match (drain.stage, reason) {
            (_, Some(WaitReason::DrainCheck | WaitReason::Jobs)) => Some(drain),
            (DrainStage::Finished, _) if is_wanted && is_rolling => Some(drain),
            // Only the health check is left, and there is no drain any more to check for.
            (DrainStage::Restoring, _) if !is_wanted && drain.nodes.is_empty() => None,
            _ => drain.abandoned(),
        });
    }

    fn pending(&self, proposal: Proposal, wait: Wait, stored: &RolloutStatus) -> Pending {
        let is_held = self.holds(&proposal);
        Pending {
            operator_locked_out: is_held
                && self.base().is_some_and(|base| !base.is_same(&proposal.target) || proposal.needs_run),
            id: proposal.id,
            operator_version: proposal.operator_version,
            changes: proposal.changes,
            reason: wait.reason,
            message: wait.message,
            next_window: self.next_window().filter(|_| is_held),
            since: stored.pending.as_ref().map_or(self.now, |pending| pending.since),
        }
    }

    fn status(&self, pending: Option<Pending>, stored: &RolloutStatus) -> RolloutStatus {
        let ledger = self.ledger.clone();
        let phase = match (&ledger.rolling, &pending) {
            (Some(rolling), _) if rolling.stalled => Phase::Stalled,
            (Some(_), _) => Phase::Rolling,
            (None, Some(pending)) if pending.reason == WaitReason::Jobs => Phase::Draining,
            (None, Some(_)) => Phase::Held,
            (None, None) => Phase::Current,
        };
        let is_healthy = ledger.running.is_some()
            && !phase.takes_a_slot()
            && ledger.drain.as_ref().is_none_or(|drain| drain.stage != DrainStage::Restoring)
            && self.stored.workloads.iter().all(|workload| workload.ready_replicas >= workload.replicas);
        let healthy_since = stored.healthy_since.filter(|_| stored.running == ledger.running);
        let skipped = self.stored.workloads.iter().flat_map(|workload| {
            overlay::skipped(workload.overlay.as_deref())
                .into_iter()
                .map(|entry| format!("{}: {entry}", workload.name))
        });
        RolloutStatus {
            phase: Some(phase),
            pin: Some(self.settings.pin()),
            running: ledger.running,
            pending,
            rolling: ledger.rolling,
            drain: ledger.drain,
            healthy_since: is_healthy.then(|| healthy_since.unwrap_or(self.now)),
            counter: ledger.counter,
            covered: ledger.covered,
            last_entry: stored.observed.entry.as_ref().map(|entry| entry.request.clone()),
            skipped: skipped.collect(),
            findings: Vec::new(),
            history: self.ended.iter().rev().chain(&stored.history).take(HISTORY).cloned().collect(),
            conditions: Vec::new(),
            // A new `AWXRollout` starts at 1.
            observed_generation: self
                .stored
                .own_rollout()
                .map_or(Some(1), |rollout| rollout.metadata.generation),
            observed: stored.observed.clone(),
        }
    }
}

/// Users never see the operator's refusals, so each turn that a rollout takes is an Event.
fn news(instance: &Instance, old: &RolloutStatus, new: &RolloutStatus) -> Vec<Notice> {
    let mut notices = Vec::new();
    for past in &instance.ended {
        let (reason, how) = match past.result {
            RolloutResult::Completed => (NoticeReason::RolloutCompleted, "is complete"),
            RolloutResult::Cancelled => (NoticeReason::RolloutCancelled, "is cancelled"),
            RolloutResult::Superseded => (NoticeReason::RolloutSuperseded, "gave way to a later change"),
        };
        notices.push(reason.saying(format!("Rollout {} {how}.", past.id)));
    }
    let key = instance.settings.awx.key();
    if let Some(pending) = &new.pending
        && old.pending.as_ref().is_none_or(|old| old.id != pending.id)
    {
        let (id, changes) = (&pending.id, summarize(&pending.changes));
        let mut message = format!("Rollout {id} ({changes}) is held: {}.", pending.message);
        if let Some(proposal) = instance.proposal().filter(|_| pending.reason == WaitReason::Approval) {
            message = format!("{message} Release it with: {}", proposal.command(&key));
        }
        notices.push(NoticeReason::RolloutHeld.saying(message));
    }
    if let Some(rolling) = new.rolling.as_ref().filter(|_| new.running.is_some()) {
        let (id, earlier) = (&rolling.id, old.rolling.as_ref().filter(|old| old.id == rolling.id));
        if earlier.is_none() {
            let message = format!("Rollout {id} ({}) has started.", summarize(&rolling.changes));
            notices.push(NoticeReason::RolloutStarted.saying(message));
        } else if rolling.stalled && earlier.is_some_and(|earlier| !earlier.stalled) {
            notices.push(NoticeReason::RolloutStalled.saying(format!(
                "Rollout {id} has made no progress since {:.0} and keeps its slot. Repair the spec, or free the \
                 slot with: awx-guard cancel {} -n {}",
                rolling.progress_at, key.name, key.namespace
            )));
        }
    }
    let unprotected = |status: &RolloutStatus| super::conditions::unprotected(status).map(str::to_owned);
    let newly = unprotected(new).filter(|_| unprotected(old).is_none());
    notices.extend(newly.map(|message| NoticeReason::Unprotected.saying(message)));
    notices
}
