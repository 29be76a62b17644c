//! One instance at one moment: what it runs, what is on its way, and what it is meant to run.

use std::sync::LazyLock;

use jiff::Timestamp;

use crate::{
    model::{
        Awx, Digest, Entry, Ledger, Observed, OperatorVersion, PastRollout, Pin, ReleasedBy, Revision,
        Rolling, RolloutResult, Run, Stored,
    },
    policy::{Policies, Settings},
};

#[derive(Clone)]
pub struct Instance<'a> {
    pub settings: Settings<'a>,
    pub stored: &'a Stored,
    pub(super) now: Timestamp,
    /// As the controller will store it: what has happened since it last looked is taken in already.
    pub(super) ledger: Ledger,
    /// Whether `ledger.running` is written down anywhere.
    pub(super) is_remembered: bool,
    /// The rollouts that have ended since the controller last looked.
    pub(super) ended: Vec<PastRollout>,
    /// The settings' part of a revision.
    spec: Revision,
}

impl<'a> Instance<'a> {
    pub fn new(stored: &'a Stored, policies: &'a Policies, now: Timestamp) -> Self {
        Self::after_write(stored, &stored.awx, policies, now)
    }

    /// The instance as it will be once `written` has replaced the stored AWX.
    pub fn after_write(stored: &'a Stored, written: &'a Awx, policies: &'a Policies, now: Timestamp) -> Self {
        let mut ledger = Ledger::remembered(stored);
        let is_remembered = ledger.running.is_some();
        ledger.running =
            ledger.running_in(stored, &Settings::new(&stored.awx, policies, &stored.namespace_labels));
        let settings = Settings::new(written, policies, &stored.namespace_labels);
        let spec = Revision::of(&settings, &OperatorVersion::default());
        let mut instance = Self { settings, stored, now, ledger, is_remembered, ended: Vec::new(), spec };
        if let Some(entry) = stored.new_entry() {
            instance.take_in(entry);
        }
        instance.revise_rolling();
        instance
    }

    pub fn is_pinned(&self) -> bool {
        self.settings.pin() != Pin::Off
    }

    pub fn running_version(&self) -> Option<&OperatorVersion> {
        self.base().map(|base| &base.operator_version)
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub(super) fn observed(&self) -> &'a Observed {
        static NOTHING: LazyLock<Observed> = LazyLock::new(Observed::default);
        self.stored.status().map_or(&NOTHING, |status| &status.observed)
    }

    /// The rollout that has begun to change things, and so cannot be taken back.
    pub(super) fn begun(&self) -> Option<&Rolling> {
        self.ledger.rolling.as_ref().filter(|rolling| rolling.run != Run::Awaited)
    }

    /// The rollout that is released and waits for the operator to come to the door.
    pub(super) fn awaited(&self) -> Option<&Rolling> {
        self.ledger.rolling.as_ref().filter(|rolling| rolling.run == Run::Awaited)
    }

    /// What a change is measured against. `None` during a first install.
    pub(super) fn base(&self) -> Option<&Revision> {
        let running = self.ledger.running.as_ref()?;
        Some(self.begun().map_or(running, |rolling| &rolling.target))
    }

    /// What a run of the operator at `version` would apply.
    pub(super) fn spec_at(&self, version: &OperatorVersion) -> Revision {
        self.spec.clone().at(version)
    }

    pub(super) fn spec(&self) -> &Revision {
        &self.spec
    }

    /// The operator version that has come to the door, unless it is the one that runs.
    pub(super) fn seen_version(&self) -> Option<&'a OperatorVersion> {
        let base = &self.base()?.operator_version;
        self.observed().operator_version.as_ref().filter(|seen| !seen.overlaps(base))
    }

    /// What the operator's next run would apply. `None` during a first install.
    pub(super) fn desired(&self) -> Option<Revision> {
        let base = &self.base()?.operator_version;
        let awaited = self.awaited().map(|rolling| &rolling.target.operator_version);
        let version = match (self.seen_version(), awaited) {
            (Some(seen), Some(awaited)) if seen.overlaps(awaited) && !seen.is_exact() => awaited.clone(),
            (Some(seen), _) => seen.clone(),
            (None, _) => self.hidden_version().unwrap_or_else(|| base.clone()),
        };
        Some(self.spec_at(&version))
    }

    /// A run has passed the door: it is the rollout now, whatever was released.
    fn take_in(&mut self, entry: &Entry) {
        if self.ledger.rolling.is_none() {
            // Its own id, so that the cancellation of an earlier attempt does not end it.
            self.ledger.counter = self.ledger.counter.wrapping_add(1);
            let proposal = self.propose(entry.revision.clone());
            self.start(proposal, ReleasedBy::Unpinned);
        }
        self.retarget(entry.revision.clone());
        if let Some(rolling) = &mut self.ledger.rolling {
            rolling.run = Run::Entered;
            rolling.success_mark.clone_from(&entry.success_mark);
        }
    }

    /// What can happen to a released rollout between two looks of the controller:
    ///
    /// | rollout | event | result |
    /// |---|---|---|
    /// | awaits its run, or is stalled | `cancel` | ends, and its id waits again |
    /// | is stalled | an edit | takes it in |
    /// | awaits its run | an edit, another operator, or a first pin | ends, as that is not what was released |
    fn revise_rolling(&mut self) {
        let (Some(rolling), Some(desired)) = (&self.ledger.rolling, self.desired()) else { return };
        let target = &rolling.target;
        let is_awaited = rolling.run == Run::Awaited;
        if (is_awaited || rolling.stalled) && self.is_cancelled(rolling) {
            self.ledger.counter = rolling.counter;
            self.end(RolloutResult::Cancelled);
        } else if rolling.stalled && target.operator_version.overlaps(&desired.operator_version) {
            if self.is_repair(rolling, &desired) {
                self.repair(desired);
            }
        } else if is_awaited
            && (!target.matches(&desired)
                || !self.settings.awx.can_be_held()
                || rolling.released_by == ReleasedBy::Unpinned && self.is_pinned())
        {
            self.end(RolloutResult::Superseded);
        }
    }

    /// A stall alone releases nothing. And a rollout of workloads only was meant to leave the spec held.
    fn is_repair(&self, stalled: &Rolling, desired: &Revision) -> bool {
        let moves_spec =
            self.ledger.running.as_ref().is_some_and(|running| !running.is_same(&stalled.target));
        stalled.target.fields != desired.fields
            && stalled
                .held_back
                .as_ref()
                .is_none_or(|held| moves_spec && *held != Digest::of(&desired.fields))
    }

    fn repair(&mut self, desired: Revision) {
        if let Some(rolling) = &mut self.ledger.rolling
            && rolling.run != Run::Awaited
            && !rolling.target.differs_only_in_templates(&desired)
        {
            rolling.run = Run::Entered;
            rolling.success_mark = self.stored.awx.status.success_mark();
        }
        self.retarget(desired);
    }

    fn retarget(&mut self, target: Revision) {
        let Some(rolling) = &mut self.ledger.rolling else { return };
        if rolling.target.is_same(&target) {
            return;
        }
        if let Some(running) = &self.ledger.running {
            rolling.changes = running.changes_to(&target);
        }
        (rolling.target, rolling.progress, rolling.held_back) = (target, 0, None);
    }

    pub(super) fn end(&mut self, result: RolloutResult) {
        let Some(rolling) = self.ledger.rolling.take() else { return };
        // A first install is no rollout to look back on.
        if self.ledger.running.is_some() {
            self.ended.push(PastRollout {
                id: rolling.id,
                operator_version: rolling.target.operator_version,
                changes: rolling.changes,
                released_by: rolling.released_by,
                started_at: rolling.started_at,
                ended_at: self.now,
                result,
            });
        }
    }
}
