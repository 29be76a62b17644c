//! Upgrades that wait for running jobs. The guard's clock stands still, and moves only when a test moves it.

mod commands;
mod endings;
mod errors;
mod nodes;
mod scope;
mod turns;
mod waiting;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{fake_awx::FakeAwx, harness::*};

const OLD: &str = "2.18.0";
const NEW: &str = "2.19.1";

/// An installed instance and its AWX.
struct Site<'a> {
    plane: &'a ControlPlane,
    id: String,
    awx: FakeAwx,
}

/// An AWX in the namespace `awx` that drains for an hour, unless `spec` says otherwise.
fn draining(name: &str, spec: Value) -> Value {
    let mut object = awx(&format!("awx/{name}"), json!({"upgrade_drain_timeout": 3600}));
    json_patch::merge(&mut object["spec"], &spec);
    object
}

fn start_guard(plane: &ControlPlane) -> Guard<'_> {
    plane.set_time(Timestamp::from_second(Timestamp::now().as_second()).unwrap());
    let guard = Guard::running(plane);
    plane.await_awx_field("upgrade_drain_timeout", json!(3600), json!(3600));
    guard
}

fn advance(plane: &ControlPlane, seconds: i64) {
    plane.advance_time(SignedDuration::from_secs(seconds));
}

impl<'a> Site<'a> {
    fn install(plane: &'a ControlPlane, object: Value) -> Self {
        Self::install_with(plane, object, FakeAwx::behind_service)
    }

    fn install_with(plane: &'a ControlPlane, object: Value, awx: fn(&ControlPlane, &str) -> FakeAwx) -> Self {
        let id = api::id_of(&object);
        plane.api.apply(&object).ok();
        Operator::new(plane, OLD).install(&id);
        let site = Self { plane, awx: awx(plane, &id), id };
        site.await_running(OLD);
        site
    }

    fn name(&self) -> &str {
        api::split(&self.id).1
    }

    fn status(&self, pointer: &str) -> Value {
        self.plane.rollout(&self.id).pointer(pointer).cloned().unwrap_or_default()
    }

    #[track_caller]
    fn await_status(&self, pointer: &str, expected: impl Into<Value>) {
        eventually_eq(&format!("{pointer} of {}", self.id), || self.status(pointer), expected.into());
    }

    /// Waits until the rollout is complete and its drain is over.
    #[track_caller]
    fn await_running(&self, version: &str) {
        self.await_status("/running/operatorVersion", version);
        self.await_status("/phase", "Current");
        self.await_status("/drain", Value::Null);
    }

    #[track_caller]
    fn await_error(&self, part: &str) {
        eventually(&format!("{part:?} in the drain error of {}", self.id), || {
            let error = self.status("/drain/error");
            if error.as_str().is_some_and(|error| error.contains(part)) { Ok(()) } else { Err(error) }
        });
    }

    #[track_caller]
    fn await_event(&self, parts: &[&str]) {
        eventually(&format!("an Event with {parts:?} on {}", self.id), || {
            let events = self.plane.events(&self.id);
            let is_there = events.iter().any(|event| parts.iter().all(|part| event.contains(part)));
            if is_there { Ok(()) } else { Err(events) }
        });
    }

    /// Waits until no node takes jobs and the guard has counted that many jobs.
    #[track_caller]
    fn await_draining(&self, jobs: u64) {
        eventually_eq(&format!("the open nodes of {}", self.id), || self.awx.world().open(), [""; 0]);
        self.await_status("/drain/jobs", jobs);
        self.await_status("/phase", "Draining");
    }

    fn await_idle(&self) {
        eventually(&format!("{} to be seen idle", self.id), || self.status("/drain/idleSince").is_string());
    }

    /// Whether the new operator has yet to get through the door.
    fn is_door_shut(&self) -> bool {
        self.plane.api.get(Kind::Awx, &self.id)["metadata"]["labels"]["app.kubernetes.io/operator-version"]
            == OLD
    }

    fn start_job(&self) {
        let mut world = self.awx.world();
        let node = world.ready().remove(0);
        world.start_job(&node);
    }

    fn edit(&self, spec: Value) {
        self.plane.api.patch(Kind::Awx, &self.id, json!({"spec": spec})).ok();
    }

    /// Gives it a Secret of its own for the drain.
    fn use_secret(&self, entries: Value) {
        let name = format!("{}-drain", self.name());
        let _ = self.plane.api.delete(Kind::Secret, &format!("awx/{name}"));
        self.plane.api.create(&secret(&format!("awx/{name}"), entries)).ok();
        self.plane.api.patch(Kind::Awx, &self.id, annotated(json!({}), "api-secret", &name)).ok();
    }

    fn cli(&self, command: &str, flags: &[&str]) -> command::Output {
        self.plane.cli(&[&[command, self.name(), "-n", "awx"], flags].concat())
    }
}
