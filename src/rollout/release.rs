//! What a pending rollout waits for, in order: approval, the policies, its wave, a window, a slot, the drain.

use super::{Instance, Proposal, Schedule, Waves, approval::Grant};
use crate::model::{Drain, DrainStage, Duration, Notice, NoticeReason, Run, WaitReason};

/// AWX can still place a job on a node just after it is disabled.
const QUIET: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Wait {
    pub reason: WaitReason,
    pub message: String,
}

impl WaitReason {
    pub(super) fn saying(self, message: impl Into<String>) -> Wait {
        Wait { reason: self, message: message.into() }
    }
}

impl Instance<'_> {
    /// Starts the rollout, or moves its drain on and says what it waits for.
    pub(super) fn release(
        &mut self,
        proposal: &Proposal,
        waves: &Waves,
        notices: &mut Vec<Notice>,
    ) -> Result<(), Wait> {
        let grant = self.grant(proposal).ok_or_else(|| WaitReason::Approval.saying("waits for approval"))?;
        let mut proposal = proposal.clone();
        if grant.workloads_only {
            let base = self.base().cloned().unwrap_or_default();
            proposal = Proposal { id: proposal.id, needs_run: false, ..self.propose(base) };
        }
        self.check_earlier_rollout()?;
        if self.holds(&proposal) {
            // A window bounds the start only.
            if !grant.now && !self.has_disabled_nodes() {
                self.check_policies()?;
                waves.check_order(&self.settings, &proposal.target.operator_version, self.now)?;
                self.check_window()?;
                waves.check_slot(&self.settings)?;
            }
            self.drain_for(&proposal, grant, notices)?;
        } else if !proposal.needs_run
            && !grant.now
            && self.base().is_some_and(|base| base.differs_only_in_policy_templates(&proposal.target))
        {
            // The operator would not make this change by itself, so even without a pin it can wait.
            self.check_policies()?;
            waves.check_slot(&self.settings)?;
        }
        self.start(proposal, grant.by);
        Ok(())
    }

    pub(super) fn next_window(&self) -> Option<jiff::Timestamp> {
        Schedule::parse(self.settings.windows(), self.now).ok()?.next_opening(self.now)
    }

    /// A run that has passed the door is not pulled from under the operator. One that has failed can be replaced.
    fn check_earlier_rollout(&self) -> Result<(), Wait> {
        match self.begun() {
            Some(earlier)
                if earlier.run == Run::Entered
                    && !earlier.stalled
                    && self.stored.awx.status.is_run_under_way() =>
            {
                Err(WaitReason::EarlierRollout.saying(format!("waits for the run of rollout {}", earlier.id)))
            }
            _ => Ok(()),
        }
    }

    /// A setting that cannot be read may be the very window or order that should hold this.
    fn check_policies(&self) -> Result<(), Wait> {
        for policy in self.settings.policies() {
            if let Some(error) = Schedule::error_in(policy, self.now) {
                return Err(
                    WaitReason::InvalidPolicy.saying(format!("policy {} is invalid: {error}", policy.name))
                );
            }
        }
        Ok(())
    }

    fn check_window(&self) -> Result<(), Wait> {
        match self.next_window() {
            Some(next) => {
                Err(WaitReason::Window.saying(format!("waits for the window that opens at {next}")))
            }
            None => Ok(()),
        }
    }

    /// Whether the pending rollout's drain has started. A finished one serves until new pods come up.
    fn has_disabled_nodes(&self) -> bool {
        match self.ledger.drain.as_ref().map(|drain| drain.stage) {
            Some(DrainStage::Finished) => self.begun().is_none(),
            stage => stage == Some(DrainStage::Waiting),
        }
    }

    /// The stages that talk to AWX are moved on by the executor; the rest is decided here.
    fn drain_for(
        &mut self,
        proposal: &Proposal,
        grant: Grant,
        notices: &mut Vec<Notice>,
    ) -> Result<(), Wait> {
        let is_wanted =
            proposal.is_upgrade && !grant.no_drain && (self.answers_api() || self.has_disabled_nodes());
        let Some(timeout) = self.settings.drain_timeout().filter(|_| is_wanted) else {
            return Ok(());
        };
        let (now, is_pinned, deadline) = (self.now, self.is_pinned(), timeout.after(self.now));
        let is_spent = !self.has_disabled_nodes();
        let fresh = |nodes| Drain {
            stage: DrainStage::Checking,
            deadline,
            nodes,
            jobs: None,
            idle_since: None,
            error: None,
        };
        let drain = self.ledger.drain.get_or_insert_with(|| fresh(Vec::new()));
        drain.deadline = drain.deadline.min(deadline);
        let id = &proposal.id;
        match drain.stage {
            DrainStage::Finished | DrainStage::Restoring if is_spent => {
                *drain = fresh(std::mem::take(&mut drain.nodes))
            }
            DrainStage::Checking if !is_pinned && now >= drain.deadline => {
                let message =
                    format!("Rollout {id} goes on without a drain, which could not start in {timeout}.");
                notices.push(NoticeReason::DrainTimedOut.saying(message));
                drain.stage = DrainStage::Finished;
            }
            DrainStage::Checking => {
                let failure = drain.error.iter().map(|error| format!("Rollout {id} cannot drain: {error}"));
                let was_known =
                    self.stored.status().and_then(|status| status.pending.as_ref()).is_some_and(|pending| {
                        drain.error.as_ref().is_some_and(|error| pending.message.ends_with(error))
                    });
                notices.extend(
                    failure.filter(|_| !was_known).map(|text| NoticeReason::DrainFailed.saying(text)),
                );
            }
            DrainStage::Ready => {
                (drain.stage, drain.deadline) = (DrainStage::Waiting, deadline);
                let message =
                    format!("Rollout {id} stops new jobs and waits up to {timeout} for the running ones.");
                notices.push(NoticeReason::DrainStarted.saying(message));
            }
            DrainStage::Waiting if drain.idle_since.is_some_and(|since| now >= QUIET.after(since)) => {
                drain.stage = DrainStage::Finished;
            }
            DrainStage::Waiting if now >= drain.deadline => {
                let jobs = drain.jobs.map_or("an unknown number of".to_owned(), |jobs| jobs.to_string());
                let message =
                    format!("Rollout {id} goes on at the drain's deadline, with {jobs} jobs still running.");
                notices.push(NoticeReason::DrainTimedOut.saying(message));
                drain.stage = DrainStage::Finished;
            }
            DrainStage::Waiting | DrainStage::Finished | DrainStage::Restoring => {}
        }
        match (drain.stage, &drain.error) {
            (DrainStage::Finished, _) => Ok(()),
            (DrainStage::Waiting, _) => {
                Err(WaitReason::Jobs.saying(format!("waits for running jobs until {:.0}", drain.deadline)))
            }
            (_, Some(error)) => Err(WaitReason::DrainCheck.saying(format!("cannot drain: {error}"))),
            (_, None) => Err(WaitReason::DrainCheck.saying("checks that it can drain")),
        }
    }
}

impl Drain {
    /// What is left to do once no rollout needs this drain.
    pub(super) fn abandoned(self) -> Option<Self> {
        match self.stage {
            DrainStage::Restoring => Some(self),
            _ if self.nodes.is_empty() => None,
            _ => {
                Some(Self { stage: DrainStage::Restoring, jobs: None, idle_since: None, error: None, ..self })
            }
        }
    }
}
