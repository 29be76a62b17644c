//! Finds the instances that have something to do, and starts a task for each.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use tokio::{
    sync::broadcast::error::{RecvError, TryRecvError},
    task::{Id, JoinError, JoinSet},
    time::{Instant, MissedTickBehavior},
};

use super::{
    progress::Progress,
    reconcile::reconcile,
    shared::{Controller, is_ours},
};
use crate::{
    cluster::Changed,
    model::{InstanceKey, Stored},
    policy::{Policies, Settings},
    rollout::{Survey, Waves},
};

/// How often instances that wait for a time or for others are looked at.
const TICK: Duration = Duration::from_secs(1);
/// Changes come in bursts, and one sweep serves a whole burst.
const SETTLE: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// Of the instances that only time can move on, one is looked at per this interval, however many there are.
const LOOK: Duration = Duration::from_millis(10);
/// The checks of an upgrade that only waits are repeated once in so many intervals of a step.
const POLLS_PER_SURVEY: u32 = 30;

pub(super) async fn run(controller: &Arc<Controller>) {
    let mut changes = controller.cache.subscribe();
    let mut sweeper = Sweeper::default();
    sweeper.note(controller, Changed::Fleet);
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            _ = ticks.tick() => {}
            Some(ended) = sweeper.tasks.join_next_with_id() => sweeper.finish(controller, ended),
            change = changes.recv() => match change {
                Ok(change) => sweeper.note(controller, change),
                Err(RecvError::Lagged(_) | RecvError::Closed) => sweeper.note(controller, Changed::Fleet),
            },
        }
        tokio::time::sleep(SETTLE).await;
        while let Some(ended) = sweeper.tasks.try_join_next_with_id() {
            sweeper.finish(controller, ended);
        }
        loop {
            match changes.try_recv() {
                Ok(change) => sweeper.note(controller, change),
                Err(TryRecvError::Lagged(_)) => sweeper.note(controller, Changed::Fleet),
                Err(TryRecvError::Empty | TryRecvError::Closed) => break,
            }
        }
        sweeper.sweep(controller).await;
    }
}

#[derive(Default)]
struct Sweeper {
    /// Instances whose objects have changed since their last task started.
    dirty: BTreeSet<InstanceKey>,
    /// Instances that time alone can move on, each with the earliest moment for its next task.
    active: BTreeMap<InstanceKey, Pace>,
    tasks: JoinSet<Progress>,
    busy: HashMap<Id, InstanceKey>,
}

struct Pace {
    next: Instant,
    /// Tasks in a row that have not got anywhere.
    idle_tries: u32,
    /// When its last task started, or it became active.
    last_task: Instant,
    last_look: Instant,
    need: Need,
    /// Whether it takes a slot or is about to, which its stored status may not say yet.
    wants_slot: bool,
}

/// What an instance was found to need at the last look.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Task,
    Slot,
    Time,
}

impl Sweeper {
    fn note(&mut self, controller: &Controller, change: Changed) {
        let all = || controller.cache.awxs().into_iter().map(|awx| awx.key());
        match change {
            Changed::Instance(key) => drop(self.dirty.insert(key)),
            Changed::Namespace(namespace) => {
                self.dirty.extend(all().filter(|key| key.namespace == namespace))
            }
            Changed::Fleet => self.dirty.extend(all()),
        }
    }

    fn finish(&mut self, controller: &Controller, ended: Result<(Id, Progress), JoinError>) {
        let (id, progress) = ended.unwrap_or_else(|panicked| (panicked.id(), Progress::None));
        let Some(pace) = self.busy.remove(&id).and_then(|key| self.active.get_mut(&key)) else { return };
        pace.idle_tries = if progress == Progress::None { pace.idle_tries.saturating_add(1) } else { 0 };
        pace.next = Instant::now()
            + match progress {
                Progress::Made | Progress::Promised => Duration::ZERO,
                Progress::Polled => controller.drain_poll,
                Progress::None => (TICK * 2_u32.pow(pace.idle_tries.min(8)) / 4).min(LONGEST_BACKOFF),
            };
    }

    async fn sweep(&mut self, controller: &Arc<Controller>) {
        controller.ledger.forget_what_is_seen(&controller.cache);
        if self.dirty.is_empty() && self.active.is_empty() {
            return;
        }
        let (policies, members) = (controller.cache.policies(), controller.cache.members());
        let mut waves = Waves::new(&policies, &members);
        let (dirty, mut active) = (std::mem::take(&mut self.dirty), std::mem::take(&mut self.active));
        let round = LOOK.saturating_mul(active.len().try_into().unwrap_or(u32::MAX));
        let busy: BTreeSet<_> = self.busy.values().cloned().collect();
        let mut due = Vec::new();
        for member in members.iter().filter(|member| is_ours(member)) {
            let key = member.awx.key();
            let (is_dirty, earlier) = (dirty.contains(&key), active.remove(&key));
            if !is_dirty && earlier.is_none() {
                continue;
            }
            let settings = Settings::new(&member.awx, &policies, &member.namespace_labels);
            let pace = match earlier {
                Some(pace) if busy.contains(&key) => {
                    self.dirty.extend(is_dirty.then(|| key.clone()));
                    Some(pace)
                }
                Some(pace) if !is_dirty && !pace.is_worth_a_look(round, || waves.has_slot_for(&settings)) => {
                    Some(pace)
                }
                _ => {
                    let stored = Stored {
                        rollout: member.rollout.clone(),
                        ..controller.cache.stored_with(member.awx.clone())
                    };
                    let (pace, is_due) = look(controller, &stored, &policies, &waves, earlier, is_dirty);
                    due.extend((is_due && !busy.contains(&key)).then(|| key.clone()));
                    // A change of a policy has every instance looked at, and reviews must not wait for that.
                    tokio::task::yield_now().await;
                    pace
                }
            };
            if pace.as_ref().is_some_and(|pace| pace.wants_slot) && settings.max_concurrent().is_some() {
                // Otherwise everyone who waits would go for the one that has come free.
                waves.reserve(&settings);
            }
            self.active.extend(pace.map(|pace| (key, pace)));
        }
        let waves = Arc::new(waves);
        for key in due {
            let task = self.tasks.spawn(reconcile(controller.clone(), key.clone(), waves.clone()));
            self.busy.insert(task.id(), key);
        }
    }
}

impl Pace {
    fn is_worth_a_look(&self, round: Duration, has_slot: impl FnOnce() -> bool) -> bool {
        self.last_look.elapsed() >= round
            || match self.need {
                Need::Task => self.next <= Instant::now(),
                Need::Slot => has_slot(),
                Need::Time => false,
            }
    }
}

/// Returns the instance's new pace unless it has come to rest, and whether its task is due.
fn look(
    controller: &Controller,
    stored: &Stored,
    policies: &Policies,
    waves: &Waves,
    earlier: Option<Pace>,
    is_dirty: bool,
) -> (Option<Pace>, bool) {
    let findings = match stored.status() {
        Some(status) if !is_dirty && earlier.as_ref().is_none_or(|pace| pace.need != Need::Task) => {
            status.findings.clone()
        }
        _ => controller.findings(stored, policies),
    };
    let (next, now) = (controller.next_move(stored, policies, waves, findings), Instant::now());
    let last_task = earlier.as_ref().map_or(now, |pace| pace.last_task);
    let wants_survey = match next.survey {
        Survey::Due(_) => true,
        Survey::Optional(_) => last_task.elapsed() >= controller.drain_poll * POLLS_PER_SURVEY,
        Survey::None => false,
    };
    let is_new = next.changes_status(stored);
    let has_work = is_new
        || wants_survey
        || next.errand.is_some()
        || !next.actions.is_empty()
        || !next.notices.is_empty();
    let need = match () {
        () if has_work => Need::Task,
        () if next.waits_for_a_slot() => Need::Slot,
        () if next.comes_to_rest() => return (None, false),
        () => Need::Time,
    };
    let (earliest, idle_tries) =
        earlier.filter(|_| has_work).map_or((now, 0), |pace| (pace.next, pace.idle_tries));
    let is_due = has_work && (is_dirty && is_new || earliest <= now);
    let last_task = if is_due { now } else { last_task };
    (
        Some(Pace {
            next: earliest,
            idle_tries,
            last_task,
            last_look: now,
            need,
            wants_slot: next.wants_slot(),
        }),
        is_due,
    )
}
