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
    model::InstanceKey,
    policy::Settings,
    rollout::{Survey, Waves},
};

/// How often instances that wait for a time or for others are looked at.
const TICK: Duration = Duration::from_secs(1);
/// Changes come in bursts, and one sweep serves a whole burst.
const SETTLE: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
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
        sweeper.sweep(controller);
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

    fn sweep(&mut self, controller: &Arc<Controller>) {
        if self.dirty.is_empty() && self.active.is_empty() {
            return;
        }
        let (policies, fleet) = (controller.cache.policies(), controller.cached_fleet());
        let mut waves = Waves::new(&policies, &fleet);
        let (dirty, mut active) = (std::mem::take(&mut self.dirty), std::mem::take(&mut self.active));
        let busy: BTreeSet<_> = self.busy.values().cloned().collect();
        let mut due = Vec::new();
        for stored in fleet.iter().filter(|stored| is_ours(stored)) {
            let key = stored.awx.key();
            let (is_dirty, pace) = (dirty.contains(&key), active.remove(&key));
            if !is_dirty && pace.is_none() {
                continue;
            }
            let findings = match stored.status() {
                Some(status) if !is_dirty => status.findings.clone(),
                _ => controller.findings(stored, &policies),
            };
            let next = controller.next_move(stored, &policies, &waves, findings);
            if next.wants_slot() {
                // Otherwise everyone who waits would go for the one that has come free.
                waves.reserve(&Settings::new(&stored.awx, &policies, &stored.namespace_labels));
            }
            let is_new = next.changes_status(stored);
            let at_once = |last_task| Pace { next: Instant::now(), idle_tries: 0, last_task };
            let mut pace = pace.unwrap_or_else(|| at_once(Instant::now()));
            let wants_survey = match next.survey {
                Survey::Due(_) => true,
                Survey::Optional(_) => pace.last_task.elapsed() >= controller.drain_poll * POLLS_PER_SURVEY,
                Survey::None => false,
            };
            let has_work = is_new
                || wants_survey
                || next.errand.is_some()
                || !next.actions.is_empty()
                || !next.notices.is_empty();
            if busy.contains(&key) {
                self.dirty.extend(is_dirty.then(|| key.clone()));
            } else if has_work && (is_dirty && is_new || pace.next <= Instant::now()) {
                pace.last_task = Instant::now();
                due.push(key.clone());
            }
            if has_work || busy.contains(&key) || !next.comes_to_rest() {
                self.active.insert(key, if has_work { pace } else { at_once(pace.last_task) });
            }
        }
        let waves = Arc::new(waves);
        for key in due {
            let task = self.tasks.spawn(reconcile(controller.clone(), key.clone(), waves.clone()));
            self.busy.insert(task.id(), key);
        }
    }
}
