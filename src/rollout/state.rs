//! The life of a rollout. [`transition`] is the only place where it moves on.
//!
//! ```text
//!           Waits        Prepares             Released           Applied             Completed
//! Current ────────▶ Held ───────▶ Preparing ──────────▶ Applying ───────▶ Verifying ─────────▶ Current
//!    ▲              │  ▲              │                  │  ▲  │            ▲  │
//!    └ NothingWaits ┘  ├─── Waits ────┘                  │  │  │ Stalls     │  │ Stalls
//!                      ├─── Cancelled, Outdated, Failed ─┘  │  ▼   GoesOn   │  │
//!                      └─── Cancelled ───────────────────── Stalled ────────┘ ◀┘
//! ```
//!
//! A step that fails while it prepares leads back to `Held` too, by `SetBack`.
//! A rollback makes any of these states stand still, until it is given up or is itself released.
//! Whether an event has happened is for `catch_up`, `release`, `follow` and `rollback` to say.

use std::mem::take;

use jiff::Timestamp;

use super::{
    released::{News, Released},
    steps::{Checklist, DrainStep, Notes, Step, Steps},
    undo::Undo,
};
use crate::model::{
    ApprovedEdits, BackupName, Change, Deployed, Digest, Dump, PastRollout, Pending, Pruning, RefusedLogin,
    ReleasedBy, Revision, Rollback, RollbackRequest, RollbackStage, RolledBack, RolloutId, RolloutPlan,
    RolloutResult, Run, Setback, Signature, Unfinished, WayBack,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum State {
    /// Nothing waits, and nothing is under way.
    #[default]
    Current,
    /// A change waits for its approval or its turn. The list has the steps that it will take.
    Held(Pending, Checklist),
    /// It has its turn, and takes the steps before the door.
    Preparing(Pending, Steps),
    /// The door is open for it.
    Applying(Released),
    /// Its pods are rolled, and it takes the steps after them.
    Verifying(Released),
    /// A step has failed or makes no progress, and it keeps its slot.
    Stalled(Released, HeldBack),
}

/// The hashes of the edits that wait behind a stalled rollout, and so do not repair it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeldBack {
    /// Those that waited when it stalled.
    pub edits: Option<Digest>,
    /// With a later one that needs a backup first.
    pub urgent: Option<Digest>,
}

/// The state of an instance's rollout, and what outlasts each rollout.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub state: State,
    /// What the pods run. `None` until the first install is complete.
    pub running: Option<Revision>,
    /// What a rollout that failed has left on top of that.
    pub unfinished: Option<Unfinished>,
    /// What its steps have left open. Only a rollout that completes settles that.
    pub handed_on: Notes,
    /// Part of every id, so that an old approval never names a new rollout.
    pub counter: u64,
    pub approved_edits: Option<ApprovedEdits>,
    pub undo: Vec<Undo>,
    pub refused_login: Option<RefusedLogin>,
    pub plan: Option<RolloutPlan>,
    pub setback: Option<Setback>,
    pub last_backup: Option<BackupName>,
    pub deployed: Option<Box<Deployed>>,
    pub way_back: Option<Box<WayBack>>,
    /// Beside the state, which it leaves as it is until its own release.
    pub rollback: Option<Box<Rollback>>,
    pub answered_rollback: Option<RolloutId>,
    pub rolled_back: Option<Box<RolledBack>>,
    /// The rollouts that have ended since this was stored.
    pub ended: Vec<PastRollout>,
}

pub enum Event {
    /// A change has to wait.
    Waits(Pending, Checklist),
    NothingWaits,
    /// A change has its turn, and its steps have come this far.
    Prepares(Pending, Box<Steps>),
    /// One of those has failed, and it has to wait again.
    SetBack(Setback, Pending, Checklist),
    SetbackForgotten,
    /// Its steps before the door are done.
    Released(Box<Released>),
    /// Something has happened to it on its way, which does not by itself end a stall.
    Moved(News),
    /// It is within its stall timeout.
    GoesOn,
    Stalls(HeldBack),
    /// Its pods are rolled.
    Applied,
    /// Its last step is over, and its pods run this.
    Completed(Revision),
    /// It cannot be carried out.
    Failed,
    /// Without a signature if it is the guard that gives it up.
    Cancelled(Option<Signature>),
    /// What would come through the door is no longer what was released.
    Outdated,
    /// These steps are not wanted any more, nor is what they have changed.
    StepsGivenUp(Vec<&'static str>),
    /// The guard first meets the instance, or it has changed where the guard could not see.
    Found(Revision),
    /// Nothing is left of the rollout that failed.
    Recovered,
    /// The next rollout must not get the id that one would get now.
    IdSpent,
    EditsApproved(Option<ApprovedEdits>),
    /// The controller has brought what the steps remember up to date.
    Worked(Notes),
    Planned(Option<RolloutPlan>),
    BackupNamed(Option<BackupName>),
    LeftToUndo(Vec<Undo>),
    LoginRefused(Option<RefusedLogin>),
    WayBackNoted(Option<Box<Deployed>>, Option<Box<WayBack>>),
    /// A rollback starts, or has come this far.
    RollsBack(Box<Rollback>),
    /// It would fail, and does not start.
    RollbackDeclined(Box<RollbackRequest>, Checklist),
    /// It has ended before its release, and AWX is as it was.
    RollbackGivenUp(Checklist, Option<Signature>),
    /// It takes the place of the rollout that it has interrupted.
    RollbackReleased(Box<Released>),
    /// The instance has moved on from the images that one returned to.
    RollbackForgotten,
}

enum Ending {
    Completed,
    Superseded,
    Cancelled(Option<Signature>),
}

pub fn transition(mut record: Record, event: Event, now: Timestamp) -> Record {
    use State::{Applying, Current, Held, Preparing, Stalled, Verifying};
    record.state = match (take(&mut record.state), event) {
        // A change comes, and goes.
        (Current | Held(..), Event::Waits(pending, planned)) => Held(pending, planned),
        (Held(..), Event::NothingWaits) => record.forget(Steps::default()),

        // It takes its turn, and may lose it.
        (before, Event::Prepares(pending, steps)) => Preparing(pending, record.make_way(before, *steps, now)),
        (Preparing(_, steps), Event::Waits(pending, planned)) => {
            record.give_up(steps);
            Held(pending, planned)
        }
        (Preparing(_, steps), Event::SetBack(setback, pending, planned)) => {
            record.give_up(steps);
            record.setback = Some(setback);
            Held(pending, planned)
        }
        (Preparing(_, steps), Event::NothingWaits) => record.forget(steps),

        // The door opens.
        (before, Event::Released(rollout)) => {
            record.spend_id();
            Applying(Released { steps: record.make_way(before, rollout.steps, now), ..*rollout })
        }
        (before, Event::RollbackReleased(rollout)) => {
            record.spend_id();
            let steps = record.make_way(before, rollout.steps, now);
            record.release_rollback();
            Applying(Released { steps, ..*rollout })
        }
        (Applying(rollout) | Verifying(rollout), Event::Moved(news)) => {
            State::under_way(rollout.after(news, record.running.as_ref()))
        }

        // Its pods are rolled, and may have jobs again.
        (Applying(mut rollout) | Verifying(mut rollout) | Stalled(mut rollout, _), Event::Applied) => {
            record.undo.extend(rollout.steps.give_up());
            Verifying(rollout)
        }

        // It stalls, and may be repaired.
        (
            Applying(mut rollout) | Verifying(mut rollout) | Stalled(mut rollout, _),
            Event::Stalls(held_back),
        ) => {
            // Jobs must not wait for a person.
            record.undo.extend(rollout.steps.give_up());
            Stalled(rollout, held_back)
        }
        (Stalled(rollout, held_back), Event::Moved(news)) => {
            let held_back = if matches!(news, News::Repaired(..)) { HeldBack::default() } else { held_back };
            Stalled(rollout.after(news, record.running.as_ref()), held_back)
        }
        (Stalled(rollout, _), Event::GoesOn) => State::under_way(rollout),

        // It ends.
        (Verifying(rollout) | Stalled(rollout, _), Event::Completed(revision)) => {
            if let Some(Dump { name, .. }) = record.first_backup(&rollout) {
                record.undo.retain(|undo| undo.pruning().is_none());
                record.undo.push(Undo::PruneBackups(Pruning { keep: name }));
            }
            if record.is_overwritten_by(&rollout, &revision) {
                record.unfinished = None;
            }
            let next = record.end(rollout, Ending::Completed, now);
            (record.running, record.handed_on) = (Some(revision), Notes::default());
            next
        }
        (Applying(rollout) | Stalled(rollout, _), Event::Cancelled(by)) => {
            // The same id waits again.
            record.counter = rollout.counter;
            record.end(rollout, Ending::Cancelled(by), now)
        }
        (Applying(rollout) | Stalled(rollout, _), Event::Failed) => {
            record.end(rollout, Ending::Cancelled(None), now)
        }
        (Applying(rollout) | Stalled(rollout, _), Event::Outdated) => {
            record.end(rollout, Ending::Superseded, now)
        }

        // A later change waits behind it.
        (state, Event::Waits(pending, _)) => state.with_next(Some(pending)),
        (state, Event::NothingWaits) => state.with_next(None),

        // The rest leaves its rollout where it is.
        (mut state, event) => {
            match event {
                Event::Worked(notes) if let Some(steps) = state.steps_mut() => steps.notes = notes,
                Event::StepsGivenUp(names) if let Some(steps) = state.steps_mut() => {
                    record.undo.extend(steps.give_up_only(&names));
                }
                Event::Found(revision) => record.running = Some(revision),
                Event::Recovered => record.unfinished = None,
                Event::IdSpent => record.spend_id(),
                Event::EditsApproved(edits) => record.approved_edits = edits,
                Event::Planned(plan) => record.plan = plan,
                Event::SetbackForgotten => record.setback = None,
                Event::BackupNamed(name) => record.last_backup = name,
                Event::LeftToUndo(left) => record.undo = left,
                Event::LoginRefused(refused) => record.refused_login = refused,
                Event::WayBackNoted(deployed, way_back) => {
                    (record.deployed, record.way_back) = (deployed, way_back)
                }
                Event::RollsBack(rollback) => {
                    record.undo.extend(state.steps_mut().map(Steps::give_up).unwrap_or_default());
                    record.roll_back(rollback);
                }
                Event::RollbackDeclined(request, steps) => {
                    record.answered_rollback = Some(request.rollout_id());
                    record.ended.push(record.unreleased(request.rollout_id(), *request, now, steps, now));
                }
                Event::RollbackGivenUp(steps, cancellation) if let Some(it) = record.rollback.take() => {
                    let past = record.unreleased(it.id, it.request, it.started_at, steps, now);
                    record.ended.push(PastRollout { cancellation, restored: it.restored, ..past });
                }
                Event::RollbackForgotten => record.rolled_back = None,
                // It means nothing in this state.
                _ => {}
            }
            state
        }
    };
    record
}

impl State {
    pub fn under_way(rollout: Released) -> Self {
        if rollout.is_applied() { Self::Verifying(rollout) } else { Self::Applying(rollout) }
    }

    fn with_next(mut self, next: Option<Pending>) -> Self {
        if let Self::Applying(rollout) | Self::Verifying(rollout) | Self::Stalled(rollout, _) = &mut self {
            rollout.next = next;
        }
        self
    }

    fn steps_mut(&mut self) -> Option<&mut Steps> {
        match self {
            Self::Current | Self::Held(..) => None,
            Self::Preparing(_, steps) => Some(steps),
            Self::Applying(rollout) | Self::Verifying(rollout) | Self::Stalled(rollout, _) => {
                Some(&mut rollout.steps)
            }
        }
    }
}

impl Record {
    /// The change that has not been released.
    pub fn pending(&self) -> Option<&Pending> {
        match &self.state {
            State::Held(pending, _) | State::Preparing(pending, _) => Some(pending),
            _ => self.released()?.next.as_ref(),
        }
    }

    /// The rollout that the door is open for.
    pub fn released(&self) -> Option<&Released> {
        match &self.state {
            State::Applying(rollout) | State::Verifying(rollout) | State::Stalled(rollout, _) => {
                Some(rollout)
            }
            State::Current | State::Held(..) | State::Preparing(..) => None,
        }
    }

    /// The rollout that has begun to change things.
    pub fn begun(&self) -> Option<&Released> {
        self.released().filter(|rollout| rollout.has_begun())
    }

    /// The target of a rollout that has begun, also while another replaces it, and else what runs.
    pub fn starting_point(&self) -> Option<&Revision> {
        let running = self.running.as_ref()?;
        let begun = self.begun().map(|rollout| &rollout.target);
        Some(begun.or(self.being_replaced().map(|earlier| &earlier.revision)).unwrap_or(running))
    }

    /// Whether a rollout that took the turn now would follow a run that has not succeeded.
    pub fn is_half_done(&self) -> bool {
        match self.begun() {
            Some(rollout) => rollout.is_half_done(),
            None => self.being_replaced().is_some_and(|earlier| earlier.is_half_done),
        }
    }

    fn being_replaced(&self) -> Option<&Unfinished> {
        self.unfinished.as_ref().filter(|earlier| earlier.is_being_replaced)
    }

    /// The steps of the rollout that has its turn.
    pub fn steps(&self) -> Option<&Steps> {
        match &self.state {
            State::Preparing(_, steps) => Some(steps),
            _ => self.released().map(|rollout| &rollout.steps),
        }
    }

    /// Whether a rollout has begun to affect AWX, or stands in for one that had. It then keeps its slot.
    pub fn is_under_way(&self) -> bool {
        self.steps().is_some_and(|steps| steps.notes.any(|step| step.has_begun()))
            || self.being_replaced().is_some()
    }

    /// Whether the operator may be at work on a backup, wanted or given up.
    pub fn has_a_backup_in_hand(&self) -> bool {
        matches!(&self.state, State::Preparing(_, steps) if steps.notes.backup.0.is_some())
            || self.undo.iter().any(|undo| undo.abandoned_backup().is_some())
    }

    pub fn has_steps_left_open(&self) -> bool {
        self.handed_on != Notes::default()
    }

    /// The rollback that has yet to be released.
    pub fn unreleased_rollback(&self) -> Option<&Rollback> {
        self.rollback.as_deref().filter(|rollback| !rollback.is_released())
    }

    /// Its drain keeps the nodes that an earlier one has left, and leaves its own once it is given up.
    fn roll_back(&mut self, mut rollback: Box<Rollback>) {
        let mut drain = DrainStep(rollback.drain.take());
        if drain.has_begun() {
            drain.take_over(&mut self.undo);
        }
        if rollback.stage == RollbackStage::Restarting {
            self.undo.extend(drain.give_up());
        }
        rollback.drain = drain.0;
        self.answered_rollback = Some(rollback.request.rollout_id());
        self.rollback = Some(rollback);
    }

    fn release_rollback(&mut self) {
        let Some(rollback) = &mut self.rollback else { return };
        (rollback.stage, rollback.stalled, rollback.drain) = (RollbackStage::Applying, false, None);
        self.rolled_back = Some(RolledBack { id: rollback.id.clone(), plan: rollback.plan.clone() }.into());
        self.deployed = None;
    }

    /// Returns its request, if `rollout` is a rollback.
    fn end_rollback(&mut self, rollout: &Released) -> Option<RollbackRequest> {
        let rollback = self.rollback.take_if(|rollback| rollback.id == rollout.id)?;
        if rollout.has_begun() || rollback.plan.restore.is_some() {
            // However it has ended, the version that it left is an upgrade again.
            (self.running, self.way_back) = (Some(rollout.target.clone()), None);
        } else {
            self.rolled_back = None;
        }
        Some(rollback.request)
    }

    /// The line in the history for a rollback that was never released.
    fn unreleased(
        &self,
        id: RolloutId,
        request: RollbackRequest,
        started_at: Timestamp,
        steps: Checklist,
        now: Timestamp,
    ) -> PastRollout {
        PastRollout {
            id,
            operator_version: self.running.clone().unwrap_or_default().operator_version,
            changes: vec![Change { field: format!("rollback of {}", request.id), from: None, to: None }],
            released_by: ReleasedBy::Cli,
            approvals: vec![request.signature()],
            restored: false,
            started_at,
            ended_at: now,
            result: RolloutResult::Cancelled,
            cancellation: None,
            from: None,
            to: None,
            steps: steps.closed(now),
            backup: None,
            rollback: Some(request),
        }
    }

    /// A change was undone. Should it come back, it needs a new approval.
    fn forget(&mut self, steps: Steps) -> State {
        self.give_up(steps);
        self.spend_id();
        State::Current
    }

    /// A rollout has lost its turn. Its steps end, and it no longer stands in for one that failed.
    fn give_up(&mut self, mut steps: Steps) {
        self.undo.extend(steps.give_up());
        self.unfinished.iter_mut().for_each(|unfinished| unfinished.is_being_replaced = false);
    }

    /// A rollout with these steps takes the turn from whichever had it.
    fn make_way(&mut self, before: State, mut steps: Steps, now: Timestamp) -> Steps {
        match before {
            State::Current | State::Held(..) => {}
            State::Preparing(_, mut earlier) => self.undo.extend(earlier.give_up()),
            State::Applying(earlier) | State::Verifying(earlier) | State::Stalled(earlier, _) => {
                let has_begun = earlier.has_begun();
                self.end(earlier, Ending::Superseded, now);
                self.unfinished.iter_mut().for_each(|unfinished| unfinished.is_being_replaced = has_begun);
            }
        }
        steps.take_over(&mut self.undo);
        steps
    }

    /// Returns the state after it: held, if a change has waited behind it.
    fn end(&mut self, rollout: Released, ending: Ending, now: Timestamp) -> State {
        let (result, cancellation) = match ending {
            Ending::Completed => (RolloutResult::Completed, None),
            Ending::Superseded => (RolloutResult::Superseded, None),
            Ending::Cancelled(by) => (RolloutResult::Cancelled, by),
        };
        // A first install is no rollout to look back on.
        if self.running.is_some() {
            if rollout.has_begun() && result != RolloutResult::Completed {
                let is_kept =
                    result == RolloutResult::Cancelled && !self.is_overwritten_by(&rollout, &rollout.target);
                let backup = self.first_backup(&rollout);
                self.unfinished = self.unfinished.take().filter(|_| is_kept).or(Some(Unfinished {
                    revision: rollout.target.clone(),
                    is_half_done: rollout.is_half_done(),
                    is_being_replaced: false,
                    backup,
                }));
                self.handed_on = rollout.steps.notes.clone().handed_on();
            }
            let rollback = self.end_rollback(&rollout);
            let plan = self.plan.as_ref().filter(|plan| plan.id == rollout.id).map(|it| &it.plan);
            let (from, to) = plan.map(|plan| (plan.from.clone(), plan.to.clone())).unzip();
            self.ended.push(PastRollout { rollback, cancellation, from, to, ..rollout.as_past(result, now) });
        }
        self.give_up(rollout.steps);
        rollout.next.map_or(State::Current, |pending| State::Held(pending, Checklist::default()))
    }

    /// Whether `rollout` takes the place of an earlier one that failed. Resuming paused Deployments mends no
    /// upgrade, nor does a run back to the old revision that has not succeeded.
    fn is_overwritten_by(&self, rollout: &Released, reached: &Revision) -> bool {
        rollout.apply.run == Run::Succeeded || self.running.as_ref().is_none_or(|old| !old.is_same(reached))
    }

    /// The backup from before its first try. A later one may have a database that is half migrated.
    fn first_backup(&self, rollout: &Released) -> Option<Dump> {
        self.unfinished.as_ref().and_then(|first| first.backup.clone()).or_else(|| rollout.backup.clone())
    }

    fn spend_id(&mut self) {
        self.counter = self.counter.wrapping_add(1);
    }
}
