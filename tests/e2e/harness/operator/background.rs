//! The operator left to itself. A run starts when the operator starts, when an AWX's generation changes, and
//! when a workload changes in more than its status or is deleted.

use std::{
    collections::HashMap,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use serde_json::{Value, json};

use super::{Operator, Outcome, Step};
use crate::harness::{
    Kind,
    api::{Change, Task, id_of, split},
    eventually,
};

/// The real backoff grows to 1,000 s. This is longer than any test waits, so a held upgrade goes on only if
/// the guard wakes the operator.
const RETRY_AFTER: Duration = Duration::from_secs(300);

pub struct Background {
    shared: Arc<Shared>,
    _watches: [Task; 3],
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    operator: Operator,
    instances: HashMap<String, Instance>,
    waits_after_door: bool,
    is_stopped: bool,
}

#[derive(Default)]
struct Instance {
    due: Option<Instant>,
    is_running: bool,
    outcomes: Vec<Outcome>,
}

impl Background {
    pub(super) fn start(operator: Operator, namespace: &str) -> Self {
        let api = operator.api.clone();
        let state = State { operator, instances: HashMap::new(), waits_after_door: false, is_stopped: false };
        let shared = Arc::new(Shared { state: Mutex::new(state), changed: Condvar::new() });
        let watches = [Kind::Awx, Kind::Deployment, Kind::StatefulSet].map(|kind| {
            let (shared, mut seen) = (shared.clone(), HashMap::new());
            api.watch(kind, namespace, move |change| {
                if let Some(instance) = instance_to_run(kind, &change, &mut seen) {
                    shared.request(instance);
                }
            })
        });
        Self { shared, _watches: watches }
    }

    /// Replaces the operator with another version, which runs for every instance.
    pub fn upgrade(&self, version: &str) {
        self.shared.update(|state| {
            state.operator = state.operator.at(version);
            state.instances.values_mut().for_each(|instance| instance.due = Some(Instant::now()));
        });
    }

    /// While this is on, runs that get through the door wait there.
    pub fn wait_after_door(&self, on: bool) {
        self.shared.update(|state| state.waits_after_door = on);
    }

    /// How each run for an instance ended, oldest first.
    pub fn outcomes(&self, instance: &str) -> Vec<Outcome> {
        self.shared
            .state
            .lock()
            .instances
            .get(instance)
            .map(|found| found.outcomes.clone())
            .unwrap_or_default()
    }

    /// Waits until an instance has had a run and has none under way or due. Returns how the last one ended.
    #[track_caller]
    pub fn settle(&self, instance: &str) -> Outcome {
        eventually(&format!("the operator to finish with {instance}"), || {
            let state = self.shared.state.lock();
            let found = state.instances.get(instance).filter(|found| !found.is_running && !found.is_due())?;
            found.outcomes.last().cloned()
        })
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.shared.update(|state| state.is_stopped = true);
        let mut state = self.shared.state.lock();
        self.shared.changed.wait_while(&mut state, |state| state.instances.values().any(|i| i.is_running));
        if thread::panicking() {
            for (id, Instance { outcomes, .. }) in &state.instances {
                eprintln!(
                    "--- {} runs of the operator for {id}, the last {:?}",
                    outcomes.len(),
                    outcomes.last()
                );
            }
        }
    }
}

impl Instance {
    fn is_due(&self) -> bool {
        self.due.is_some_and(|due| due <= Instant::now())
    }
}

impl State {
    fn instance(&mut self, id: &str) -> &mut Instance {
        self.instances.entry(id.to_owned()).or_default()
    }
}

impl Shared {
    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }

    fn request(self: &Arc<Self>, id: String) {
        self.update(|state| {
            if !state.instances.contains_key(&id) {
                let (shared, id) = (self.clone(), id.clone());
                thread::spawn(move || shared.serve(&id));
            }
            state.instance(&id).due = Some(Instant::now());
        });
    }

    /// One instance's runs, one after the other.
    fn serve(&self, id: &str) {
        let mut state = self.state.lock();
        while !state.is_stopped {
            if !state.instance(id).is_due() {
                self.changed.wait_for(&mut state, Duration::from_secs(1));
                continue;
            }
            let operator = state.operator.clone();
            (state.instance(id).due, state.instance(id).is_running) = (None, true);
            let outcome = MutexGuard::unlocked(&mut state, || self.run(&operator, id));
            let instance = state.instance(id);
            if let Some(Outcome::Refused { .. }) = outcome {
                instance.due.get_or_insert(Instant::now() + RETRY_AFTER);
            }
            instance.outcomes.extend(outcome);
            instance.is_running = false;
            self.changed.notify_all();
        }
    }

    /// `None` if the operator was stopped midway.
    fn run(&self, operator: &Operator, id: &str) -> Option<Outcome> {
        let run = operator.run_until(id, Step::Door);
        if run.outcome().is_none() {
            let mut state = self.state.lock();
            self.changed.wait_while(&mut state, |state| state.waits_after_door && !state.is_stopped);
            if state.is_stopped {
                return None;
            }
        }
        Some(run.finish())
    }
}

/// `seen` holds, for each object, the part whose change starts a run.
fn instance_to_run(kind: Kind, change: &Change, seen: &mut HashMap<String, Value>) -> Option<String> {
    let (id, metadata) = (id_of(&change.object), &change.object["metadata"]);
    if kind == Kind::Awx {
        let now = json!([metadata["uid"], metadata["generation"]]);
        return (seen.insert(id.clone(), now.clone()) != Some(now) && !change.deleted).then_some(id);
    }
    let owner = metadata["ownerReferences"].as_array()?.iter().find(|owner| owner["kind"] == "AWX")?;
    let instance = format!("{}/{}", split(&id).0, owner["name"].as_str()?);
    if change.deleted {
        seen.remove(&id);
        return Some(instance);
    }
    let now = json!([metadata["generation"], metadata["labels"], metadata["annotations"]]);
    seen.insert(id, now.clone()).is_some_and(|before| before != now).then_some(instance)
}
