//! Pins, approvals and fleets, as their owners meet them: through kubectl, the commands and the operator.

mod accounts;
mod approvals;
mod backup;
mod checks;
mod commands;
mod database;
mod doctor;
mod door;
mod examples;
mod failover;
mod failures;
mod freezes;
mod gate;
mod habits;
mod held;
mod job_pods;
mod lagging;
mod mirrors;
mod other_releases;
mod pins;
mod policies;
mod proxies;
mod record;
mod restore;
mod rollback;
mod trouble;
mod uninstall;
mod verify;
mod verify_job;
mod walkthrough;
mod warn_mode;
mod waves;

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::harness::{
    api::{Reply, id_of, split},
    command::Output,
    process::Process,
    *,
};

const OLD: &str = "2.18.0";
const NEW: &str = "2.19.1";

/// An installed instance. Its operator runs only when a test says so.
struct Site<'a> {
    plane: &'a ControlPlane,
    id: String,
    operator: Operator,
}

/// Stops the clock, and waits until the AWX CRD has the guard's fields.
fn guarded(plane: &ControlPlane) -> Guard<'_> {
    plane.set_time(Timestamp::from_second(Timestamp::now().as_second()).unwrap());
    let guard = Guard::running(plane);
    await_extended_crd(plane);
    guard
}

fn await_extended_crd(plane: &ControlPlane) {
    plane.await_awx_field("upgrade_drain_timeout", json!(1), json!(1));
}

fn pinned(id: &str, pin: &str) -> Value {
    annotated(awx(id, json!({})), "pin", pin)
}

/// A namespace with the label `tier`, and the policy of the same name that selects it.
fn tier(plane: &ControlPlane, name: &str, mut spec: Value) {
    plane.create_namespace(name, json!({"tier": name}));
    spec["namespaceSelector"] = json!({"matchLabels": {"tier": name}});
    plane.api.apply(&policy(name, spec)).ok();
}

/// Gives an instance on Postgres 13 the claim and the volume that it would have in a cloud.
fn put_database_on_a_disk(plane: &ControlPlane, instance: &str) {
    let (namespace, name) = split(instance);
    let spec = json!({
        "csi": {"driver": "disks.example.com", "volumeHandle": "1"}, "storageClassName": "disks",
        "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "8Gi"},
    });
    let volume =
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": spec});
    plane.api.create(&volume).ok();
    plane.api.create(&claim(&format!("{namespace}/postgres-13-{name}-postgres-13-0"), "disk", "8Gi")).ok();
}

fn set_rollout(plane: &ControlPlane, policy: &str, rollout: Value) {
    plane.api.patch(Kind::AwxPolicy, policy, json!({"spec": {"rollout": rollout}})).ok();
}

/// Gives the guard's Deployment these flags. The replica that a test runs has its own.
fn install_flags(plane: &ControlPlane, flags: &[&str]) {
    let args = [&["serve"], flags].concat();
    let patch =
        json!({"spec": {"template": {"spec": {"containers": [{"name": "awx-guard", "args": args}]}}}});
    plane.kubectl(&["patch", "deployment/awx-guard", "-n", "awx-guard", "-p", &patch.to_string()]).ok();
}

/// Runs `awx-guard` with a line of arguments, none of which has a space.
fn run_line(plane: &ControlPlane, line: &str) -> Output {
    plane.cli(&Vec::from_iter(line.split(' ')))
}

fn terminal_command(plane: &ControlPlane, line: &str) -> std::process::Command {
    let mut script = plane.command(tools::path("script"));
    let shell = format!(r#"stty cols 200 rows 50; "$GUARD" {line}"#);
    script.env("GUARD", tools::guard()).env("TERM", "xterm").env("SHELL", "/bin/sh");
    script.args(["--quiet", "--return", "--flush", "--command", &shell, "/dev/null"]);
    script
}

/// The same on a terminal, where all output is stdout.
fn on_a_terminal(plane: &ControlPlane, line: &str, typed: &str) -> Output {
    command::run(&mut terminal_command(plane, line), typed)
}

/// Those of the containers and init containers in a pod's spec.
fn images_in(spec: &Value) -> Vec<String> {
    let containers =
        ["containers", "initContainers"].into_iter().filter_map(|list| spec[list].as_array()).flatten();
    containers.map(|container| container["image"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}

/// Its stderr, if it ended with that status.
#[track_caller]
fn exits(status: i32, output: Output) -> String {
    assert_eq!(output.status, status, "{}{}", output.stdout, output.stderr);
    output.stderr
}

impl<'a> Site<'a> {
    fn install(plane: &'a ControlPlane, object: Value) -> Self {
        Self::install_under(plane, OLD, object)
    }

    fn install_under(plane: &'a ControlPlane, version: &str, object: Value) -> Self {
        let site = Self { plane, id: id_of(&object), operator: Operator::new(plane, version) };
        plane.api.apply(&object).ok();
        site.roll(version);
        site
    }

    /// The id of one of its objects, such as `-task`.
    fn part(&self, suffix: &str) -> String {
        format!("{}{suffix}", self.id)
    }

    fn awx(&self) -> Value {
        self.plane.api.get(Kind::Awx, &self.id)
    }

    fn deployment(&self, suffix: &str) -> Value {
        self.plane.api.get(Kind::Deployment, &self.part(suffix))
    }

    fn status(&self, pointer: &str) -> Value {
        self.plane.rollout(&self.id).pointer(pointer).cloned().unwrap_or(Value::Null)
    }

    /// The spec of its `AWXRollout`.
    fn request(&self) -> Value {
        self.plane.api.get(Kind::AwxRollout, &self.id)["spec"].take()
    }

    /// Gives a user one of the guard's roles, in its namespace.
    fn grant(&self, role: &str, user: &str) {
        self.kubectl(&format!("create rolebinding {role}-{user} --clusterrole={role} --user={user}")).ok();
        eventually("the role", || self.kubectl(&format!("get awxrollout @ --as {user}")).status == 0);
    }

    /// The names of its pods, but for a migration's.
    fn pods(&self) -> BTreeSet<String> {
        let (namespace, name) = split(&self.id);
        let pods =
            self.plane.api.list(Kind::Pod, namespace, &format!("app.kubernetes.io/part-of={name},!job-name"));
        pods.iter().map(|pod| format!("{} {}", pod["metadata"]["name"], pod["metadata"]["uid"])).collect()
    }

    /// The API server as its task pods see it.
    fn receptor(&self) -> Api {
        Operator::with_account(self.plane, OLD, &self.id).api
    }

    fn edit(&self, spec: Value) -> Reply {
        self.plane.api.patch(Kind::Awx, &self.id, json!({"spec": spec}))
    }

    fn annotate(&self, name: &str, value: &str) -> Reply {
        self.plane.api.patch(Kind::Awx, &self.id, annotated(json!({}), name, value))
    }

    fn cli(&self, command: &str, flags: &[&str]) -> Output {
        let (namespace, name) = split(&self.id);
        self.plane.cli(&[&[command, name, "-n", namespace], flags].concat())
    }

    fn start_cli(&self, command: &str, flags: &[&str]) -> Process {
        let (namespace, name) = split(&self.id);
        self.plane.start_cli(&[&[command, name, "-n", namespace], flags].concat())
    }

    /// Runs kubectl in its namespace. `@` stands for its name.
    fn kubectl(&self, line: &str) -> Output {
        let (namespace, name) = split(&self.id);
        let line = format!("-n {namespace} {}", line.replace('@', name));
        self.plane.kubectl(&line.split(' ').collect::<Vec<_>>())
    }

    fn run(&self, version: &str) -> Outcome {
        self.operator.at(version).run(&self.id)
    }

    /// A run that must be stopped at the door. Returns the id that is pending then.
    #[track_caller]
    fn knock(&self, version: &str, changes: &[&str]) -> String {
        self.run(version).refused_at(Step::Door);
        self.await_pending(changes)
    }

    /// A run that must complete, and the end of its rollout.
    #[track_caller]
    fn roll(&self, version: &str) {
        self.operator.at(version).install(&self.id);
        self.await_current(version);
    }

    /// The same, once the controller has released the rollout.
    #[track_caller]
    fn roll_when_released(&self, version: &str) {
        self.expect("/phase", "Rolling");
        self.roll(version);
    }

    #[track_caller]
    fn expect(&self, pointer: &str, value: impl Into<Value>) {
        let what = format!("status{pointer} of {}", self.id);
        eventually_eq(&what, || self.status(pointer), value.into());
    }

    #[track_caller]
    fn await_current(&self, version: &str) {
        self.expect("/running/operatorVersion", version);
        self.expect("/phase", "Current");
    }

    /// Waits until exactly these changes are pending, and returns their id.
    #[track_caller]
    fn await_pending(&self, changes: &[&str]) -> String {
        eventually(&format!("{changes:?} to be pending on {}", self.id), || {
            let pending = self.status("/pending");
            let fields = pending["changes"].as_array().into_iter().flatten().map(|change| &change["field"]);
            if fields.eq(changes) { Ok(pending["id"].as_str().unwrap().to_owned()) } else { Err(pending) }
        })
    }

    /// Waits until it is held for that reason, and checks that it stays so.
    #[track_caller]
    fn stays_held(&self, reason: &str) {
        self.expect("/pending/reason", reason);
        consistently(&format!("{} to wait for {reason}", self.id), || {
            let status = self.status("");
            if status["phase"] == "Held" && status["pending"]["reason"] == reason {
                Ok(())
            } else {
                Err(status)
            }
        });
    }

    #[track_caller]
    fn await_event(&self, parts: &[&str]) {
        let has_all = |event: &String| parts.iter().all(|part| event.contains(part));
        eventually(&format!("the Event {parts:?}"), || self.plane.events(&self.id).iter().any(has_all));
    }
}
