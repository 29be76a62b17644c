//! Sends the fake AWX the requests that were recorded with a real one, and compares the answers.

use std::{collections::BTreeMap, fs};

use reqwest::Client;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{FakeAwx, Fault, Job, READ_TOKEN, WRITE_TOKEN, World};
use crate::harness::{RUNTIME, api, shared};

/// What the fake does not have, as no step uses it. `awx-api-upgrade` has the real answer to a launch.
const LEFT_OUT: [&str; 12] = [
    "activity-stream-instance",
    "api-root",
    "approvals-pending-while-drained",
    "error-400-host-underscore",
    "error-401-basic-disabled",
    "health-check-control-node",
    "instance-jobs-misses-controlled",
    "instances-by-uuid",
    "launch-while-drained",
    "migrating-redirect-target",
    "prefix-controller-instances-page-1",
    "token-create",
];

struct Recordings(BTreeMap<String, Value>);

impl Recordings {
    fn load(folder: &str) -> Self {
        let exchanges = fs::read_dir(shared(folder)).unwrap().map(Result::unwrap).filter_map(|file| {
            let name = file.file_name().to_str()?.strip_suffix(".json")?.to_owned();
            Some((name, serde_json::from_slice(&fs::read(file.path()).unwrap()).unwrap()))
        });
        Self(exchanges.collect())
    }

    /// A world with the version and database of a ping.
    fn world_of(&self, ping: &str) -> World {
        let text = |field: &str| self.0[ping]["response"]["body"][field].as_str().unwrap().to_owned();
        World { version: text("version"), install_uuid: text("install_uuid"), ..World::new("dummy-password") }
    }

    fn rows<T: DeserializeOwned>(&self, names: &[&str]) -> Vec<T> {
        let rows =
            names.iter().flat_map(|name| self.0[*name]["response"]["body"]["results"].as_array().unwrap());
        rows.map(|row| T::deserialize(row).unwrap()).collect()
    }

    fn jobs(&self, names: &[&str]) -> Vec<Job> {
        let mut jobs: Vec<Job> = self.rows(names);
        for job in &mut jobs {
            job.controller_node = job.controller_node.take().or(job.execution_node.clone());
        }
        jobs
    }

    /// The state that an exchange was recorded in. Where it can, that comes from other exchanges.
    fn scene(&self, name: &str) -> World {
        let mut world = self.world_of("ping-healthy");
        let is = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        world.nodes = self.rows(match name {
            _ if is(&["instances-page", "ping-with-execution-node"]) => {
                &["instances-page-1", "instances-page-2", "instances-page-3"]
            }
            _ if is(&["instances-as-"]) => &["instances-idle"],
            _ if is(&["instances-"]) => std::slice::from_ref(&name),
            // Its page shows one of two.
            "prefix-controller-plain-path-still-works" => &["prefix-controller-plain-path-still-works"; 2],
            "ping-no-instances" => &[],
            "ping-just-registered" => &["instances-just-registered"],
            "ping-after-rollout-old-rows-linger" | "ping-version-skew" => {
                &["instances-after-rollout-old-rows-linger"]
            }
            "patch-enable" | "patch-disable-again" => &["instances-disabled-after-heartbeat"],
            "patch-404-deprovisioned" | "race-1-disable" => &["instances-reregistered-enabled"],
            _ => &["instances-idle"],
        });
        if name != "ping-just-registered" {
            world.apply_policy();
        }
        match name {
            "ping-all-disabled" => world.nodes.iter_mut().for_each(|node| node.enabled = false),
            "ping-version-skew" => {
                (world.nodes[1].node_state, world.nodes[2].version) = ("ready".into(), "24.7.0".into())
            }
            _ => {}
        }
        let idle = ["jobs-pending-while-drained", "jobs-workflows-running-while-drained"];
        world.jobs = self.jobs(&match name {
            "jobs-busy-none" => vec![],
            "jobs-busy-waiting-only" => vec![name, idle[0], idle[1]],
            "jobs-status-waiting" => vec!["race-3-assigned-to-disabled-node"],
            _ if is(&["race-3"]) => vec![name, idle[1]],
            _ if is(&["jobs-busy-drained", "race-2", "jobs-pending", "jobs-workflows"]) => idle.into(),
            "jobs-status-pending" | "jobs-status-running" => idle.into(),
            _ if is(&["jobs-status-"]) => vec![name, idle[0]],
            _ => vec!["jobs-running-unfiltered-includes-workflows"],
        });
        if name == "jobs-status-successful" {
            // Its page shows one of four.
            world.jobs.extend(vec![world.jobs[0].clone(); 3]);
        }
        if is(&["prefix-404", "prefix-instances", "prefix-ping", "migrating-ping-with-ingress-path"]) {
            world.prefix = "/awx".into();
        }
        world.fault = match name {
            _ if is(&["migrating-"]) => Some(Fault::Migrating),
            "error-500-database-down" => Some(Fault::DatabaseDown),
            "error-502-web-backend-down" => Some(Fault::BackendDown),
            _ => None,
        };
        world
    }
}

/// The fake may leave fields out. What it does say, the real one said.
fn agrees(fake: &Value, real: &Value) -> bool {
    match (fake, real) {
        (Value::Object(fake), Value::Object(real)) => {
            fake.iter().all(|(name, value)| real.get(name).is_some_and(|real| agrees(value, real)))
        }
        (Value::Array(fake), Value::Array(real)) => {
            fake.len() == real.len() && fake.iter().zip(real).all(|(fake, real)| agrees(fake, real))
        }
        _ => fake == real,
    }
}

async fn compare(client: &Client, url: &str, exchange: &Value) -> Result<(), String> {
    let (asked, real) = (&exchange["request"], &exchange["response"]);
    let method = asked["method"].as_str().unwrap().parse().unwrap();
    let mut request = client.request(method, format!("{url}{}", asked["path"].as_str().unwrap()));
    request = match exchange["auth"].as_str().unwrap() {
        "none" => request,
        "superuser token, write scope" => request.bearer_auth(WRITE_TOKEN),
        "superuser token, read scope" => request.bearer_auth(READ_TOKEN),
        other => match other.strip_prefix("basic ").and_then(|pair| pair.split_once(':')) {
            Some((user, password)) => request.basic_auth(user, Some(password)),
            None => request.bearer_auth(other),
        },
    };
    for (name, value) in asked["headers"].as_object().unwrap() {
        if name.eq_ignore_ascii_case("content-type") {
            request = request.header(name, value.as_str().unwrap());
        }
    }
    if !asked["body"].is_null() {
        request =
            request.body(asked["body"].as_str().map_or_else(|| asked["body"].to_string(), str::to_owned));
    }

    let response = request.send().await.unwrap();
    let names =
        ["content-type", "location"].into_iter().take(1 + usize::from(response.status().is_redirection()));
    let head =
        Vec::from_iter(names.clone().map(|name| Some(response.headers().get(name)?.to_str().unwrap())));
    let real_head = Vec::from_iter(names.map(|name| real["headers"][name].as_str()?.split(';').next()));
    if real["status"] != response.status().as_u16() || head != real_head {
        return Err(format!("{} {head:?}", response.status()));
    }
    let body = response.json().await.unwrap_or_default();
    if agrees(&body, &real["body"]) { Ok(()) } else { Err(body.to_string()) }
}

#[test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
fn the_fake_answers_as_the_real_awx_did() {
    let recordings = Recordings::load("data/awx-api");
    let client = api::client(Vec::new());
    let mut awx = FakeAwx::new(World::default());
    let url = format!("http://{}", awx.listen(([127, 0, 0, 1], 0).into(), None));
    let mut differences = Vec::new();
    for (name, exchange) in recordings.0.iter().filter(|(name, _)| !LEFT_OUT.contains(&name.as_str())) {
        *awx.world() = recordings.scene(name);
        let outcome = RUNTIME.block_on(compare(&client, &url, exchange));
        differences.extend(outcome.err().map(|answer| format!("{name}: the fake said {answer}")));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// One world goes through the recorded drain, and then through what must be avoided.
#[test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
fn the_fake_drains_and_breaks_as_the_real_awx_did() {
    let [a, b] = ["awx-task-6d9f7b8c5-aaaaa", "awx-task-6d9f7b8c5-bbbbb"];
    let recordings = Recordings::load("data/awx-api-upgrade");
    let before = || {
        let mut world = recordings.world_of("ping-before");
        world.nodes = recordings.rows(&["drain-1-instances-before"]);
        world.apply_policy();
        world.last_id = 7;
        world.add_template("short");
        world
    };
    let (client, mut awx) = (api::client(Vec::new()), FakeAwx::new(before()));
    let url = format!("http://{}", awx.listen(([127, 0, 0, 1], 0).into(), None));
    let mut left = recordings.0.clone();
    let mut replay = |names: &[&str]| {
        for name in names {
            let exchange = left.remove(*name).unwrap();
            assert_eq!(RUNTIME.block_on(compare(&client, &url, &exchange)), Ok(()), "{name}");
        }
    };
    let change = |change: &dyn Fn(&mut World)| change(&mut awx.world());

    replay(&["drain-1-instances-before", "ping-before", "disassociate-400"]);
    change(&|world| (world.node(b).managed_by_policy, world.last_id) = (false, 28));
    replay(&["drain-2-patch", "drain-3-controlplane-empty", "drain-4-instances-after", "ping-drained"]);
    replay(&["drain-5-launch", "drain-5-host-create"]);
    change(&|world| {
        let template = world.templates[0].clone();
        (0..6).for_each(|_| world.launch(&template, 1).status = "pending".into());
        world.schedule();
    });
    replay(&["drain-6-pending"]);
    change(&|world| {
        world.listed = vec![a.into()];
        world.apply_policy();
    });
    replay(&["controlplane-policy-list"]);
    change(&|world| {
        world.listed.clear();
        world.register("awx-task-7c8d9e0f1-ccccc", "24.6.1");
    });
    replay(&["ping-new-pod-old-still-drained", "drain-7-undo"]);
    assert!(awx.world().members.contains(a));

    change(&|world| {
        *world = World { last_id: 4, ..before() };
        world.nodes.iter_mut().for_each(|node| node.enabled = false);
    });
    replay(&["disabled-launch-500", "disabled-launch-left-pending", "disabled-host-create-500"]);
    assert_eq!(awx.world().server_errors, 2);
    change(&|world| {
        *world = before();
        world.nodes.pop();
        world.apply_policy();
        world.lose(a);
    });
    replay(&["ping-task-pod-stopped", "no-ready-node-launch-500"]);

    change(&|world| {
        *world = recordings.world_of("ping-new-empty-database");
        world.register("awx-task-7c8d9e0f1-ddddd", "24.6.1");
    });
    replay(&["ping-new-empty-database"]);
    change(&|world| world.fault = Some(Fault::Migrating));
    replay(&["ping-302-old-schema"]);
    change(&|world| world.fault = Some(Fault::DatabaseDown));
    replay(&["ping-database-without-tables"]);
    assert!(left.is_empty(), "not replayed: {:?}", left.keys());
}
