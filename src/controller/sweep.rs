//! Finds the instances that have something to do, and starts a task for each.

use std::{
    collections::{BTreeMap, HashMap},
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
    policy::{Settings, Sourced},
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
    /// The instances that have changed, or that time alone can move on.
    active: BTreeMap<InstanceKey, Pace>,
    tasks: JoinSet<Progress>,
    task_keys: HashMap<Id, InstanceKey>,
}

struct Pace {
    need: Need,
    has_task: bool,
    /// The earliest moment for its next task.
    next: Instant,
    /// Tasks in a row that have not got anywhere.
    idle_tries: u32,
    /// When its last task started, or it became active.
    last_task: Instant,
    last_look: Instant,
    /// The policies in which it takes a slot or is about to, which its stored status may not say yet.
    slots: Vec<String>,
}

/// What an instance was found to need at the last look.
#[derive(PartialEq)]
enum Need {
    /// Its objects have changed since.
    Look,
    Task,
    /// One of the `limit` that this policy has.
    Slot {
        policy: String,
        limit: u32,
    },
    Time,
    Nothing,
}

impl Sweeper {
    fn note(&mut self, controller: &Controller, change: Changed) {
        for key in controller.cache.affected_by(change) {
            self.active.entry(key).or_insert_with(Pace::new).need = Need::Look;
        }
    }

    fn finish(&mut self, controller: &Controller, ended: Result<(Id, Progress), JoinError>) {
        let (id, progress) = ended.unwrap_or_else(|panicked| (panicked.id(), Progress::None));
        let Some(pace) = self.task_keys.remove(&id).and_then(|key| self.active.get_mut(&key)) else { return };
        pace.has_task = false;
        pace.idle_tries = if progress == Progress::None { pace.idle_tries.saturating_add(1) } else { 0 };
        pace.next = Instant::now()
            + match progress {
                Progress::Made | Progress::Promised => Duration::ZERO,
                Progress::Polled => controller.drain_poll,
                Progress::None => (TICK * 2_u32.pow(pace.idle_tries.min(8)) / 4).min(LONGEST_BACKOFF),
            };
    }

    async fn sweep(&mut self, controller: &Arc<Controller>) {
        let (cache, mut waves) = (&controller.cache, controller.ledger.cached_waves());
        let round = LOOK.saturating_mul(self.active.len().try_into().unwrap_or(u32::MAX));
        let (now, mut due) = (Instant::now(), Vec::new());
        for (key, pace) in &mut self.active {
            if pace.is_worth_a_look(now, round, &waves) {
                match cache.awx(key).map(|awx| cache.stored_with(awx)).filter(is_ours) {
                    Some(stored) => pace.has_task = pace.look(controller, &stored, &waves),
                    None => *pace = Pace::new(),
                }
                due.extend(pace.has_task.then(|| key.clone()));
                // A change of a policy has every instance looked at, and reviews must not wait for that.
                tokio::task::yield_now().await;
            }
            // Otherwise everyone who waits would go for the one that has come free.
            pace.slots.iter().for_each(|policy| waves.reserve(policy, key));
        }
        self.active.retain(|_, pace| pace.need != Need::Nothing);
        let waves = Arc::new(waves);
        for key in due {
            let task = self.tasks.spawn(reconcile(controller.clone(), key.clone(), waves.clone()));
            self.task_keys.insert(task.id(), key);
        }
    }
}

impl Pace {
    fn new() -> Self {
        let now = Instant::now();
        Self {
            need: Need::Nothing,
            has_task: false,
            next: now,
            idle_tries: 0,
            last_task: now,
            last_look: now,
            slots: Vec::new(),
        }
    }

    fn is_worth_a_look(&self, now: Instant, round: Duration, waves: &Waves) -> bool {
        let may_move = || match &self.need {
            Need::Look => true,
            Need::Task => self.next <= now,
            Need::Slot { policy, limit } => waves.has_free_slot(Sourced { value: *limit, policy }),
            Need::Time | Need::Nothing => false,
        };
        !self.has_task && (now - self.last_look >= round || may_move())
    }

    /// Finds what the instance needs, and returns whether a task is due.
    fn look(&mut self, controller: &Controller, stored: &Stored, waves: &Waves) -> bool {
        let policies = waves.policies();
        let findings = match stored.status() {
            Some(status) if !matches!(self.need, Need::Look | Need::Task) => status.findings.clone(),
            _ => controller.findings(stored, policies),
        };
        let (next, now) = (controller.next_move(stored, policies, waves, findings), Instant::now());
        let settings = Settings::new(&stored.awx, policies, &stored.namespace_labels);
        let limit = settings.max_concurrent();
        let awaited = limit.filter(|_| next.waits_for_a_slot());
        let wants_survey = match next.survey {
            Survey::Due(_) => true,
            // A queue's length must not multiply its requests, and each in it is checked at its turn.
            Survey::Optional(_) => {
                awaited.is_none() && now - self.last_task >= controller.drain_poll * POLLS_PER_SURVEY
            }
            Survey::None => false,
        };
        let is_new = next.changes_status(stored);
        let has_work = is_new
            || wants_survey
            || next.errand.is_some()
            || !next.actions.is_empty()
            || !next.notices.is_empty();
        if !has_work {
            (self.next, self.idle_tries) = (now, 0);
        }
        let is_due = has_work && (self.need == Need::Look && is_new || self.next <= now);
        if is_due {
            self.last_task = now;
        }
        self.last_look = now;
        self.need = match awaited {
            _ if has_work => Need::Task,
            Some(Sourced { value, policy }) => Need::Slot { policy: policy.to_owned(), limit: value },
            None if next.comes_to_rest() => Need::Nothing,
            None => Need::Time,
        };
        let counted_in = settings.policies().iter().filter(|_| limit.is_some() && next.wants_slot());
        self.slots = counted_in.map(|policy| policy.name.clone()).collect();
        is_due
    }
}
