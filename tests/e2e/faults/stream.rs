//! Writes without end: some that must go through, and some that never may.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::json;

use super::HELD;
use crate::harness::{Api, ControlPlane, Kind, Operator, eventually};

pub struct Stream {
    tally: Arc<Tally>,
    writer: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Tally {
    is_over: AtomicBool,
    /// Rounds in which every write got the answer it should.
    clean_rounds: AtomicUsize,
    failures: Mutex<Vec<String>>,
    breaches: Mutex<Vec<String>>,
}

impl Stream {
    pub fn start(plane: &ControlPlane, operator: &Operator) -> Self {
        let (tally, person, operator) = (Arc::<Tally>::default(), plane.api.clone(), operator.api.clone());
        let shared = tally.clone();
        let writer = thread::spawn(move || {
            for round in (0..).take_while(|_| !shared.is_over.load(SeqCst)) {
                shared.write_round(&person, &operator, round);
                thread::sleep(Duration::from_millis(100));
            }
        });
        Self { tally, writer: Some(writer) }
    }

    pub fn await_rounds(&self) {
        let goal = self.tally.clean_rounds.load(SeqCst) + 3;
        eventually("writes to be answered", || self.tally.clean_rounds.load(SeqCst) >= goal);
    }

    /// The writes that got an error instead of a decision.
    pub fn failures(&self) -> Vec<String> {
        self.tally.failures.lock().clone()
    }

    pub fn finish(mut self) {
        self.tally.is_over.store(true, SeqCst);
        self.writer.take().unwrap().join().unwrap();
        assert_eq!(*self.tally.breaches.lock(), Vec::<String>::new(), "a pinned rollout got through");
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.tally.is_over.store(true, SeqCst);
    }
}

impl Tally {
    fn write_round(&self, person: &Api, operator: &Api, round: u64) {
        let note = json!({"metadata": {"annotations": {"round": round.to_string()}}});
        let door = json!({"metadata": {"labels": {"app.kubernetes.io/operator-version": "2.19.1"}}});
        let restart = json!({"spec": {"template": note}});
        let writes = [
            ("an unpinned AWX", 200, person.patch(Kind::Awx, "awx/free", note.clone())),
            ("a pinned Deployment's metadata", 200, person.patch(Kind::Deployment, "awx/deferred-web", note)),
            ("the door under defer", 403, operator.patch(Kind::Awx, HELD[0], door.clone())),
            ("the door under reject", 403, operator.patch(Kind::Awx, HELD[1], door)),
            ("a restart under reject", 403, person.patch(Kind::Deployment, "awx/rejecting-task", restart)),
        ];
        let mut is_clean = true;
        for (what, _, reply) in writes.iter().filter(|(_, expected, reply)| reply.code != *expected) {
            let list = if reply.is_ok() { &self.breaches } else { &self.failures };
            list.lock().push(format!("{what}: {} {}", reply.code, reply.message()));
            is_clean = false;
        }
        self.clean_rounds.fetch_add(usize::from(is_clean), SeqCst);
    }
}
