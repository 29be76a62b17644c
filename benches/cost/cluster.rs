//! A real control plane with copies of the sample, and the requests that its API server counts.

use std::{
    collections::BTreeMap,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    harness::{Api, ControlPlane, Guard, Kind, api::id_of, stock_awx_crd},
    https::Client,
    measure::Server,
    sample::Sample,
};

/// A control plane with its instances and the guard, at rest.
pub struct Fleet<'a> {
    pub api: &'a Api,
    pub server: Server,
    pub guard: Guard<'a>,
}

impl<'a> Fleet<'a> {
    /// Only the first few instances get pods. The guard watches none, and the control plane would take long over them.
    pub fn start(plane: &'a ControlPlane, sample: &Sample, size: usize, with_pods: usize) -> Self {
        eprintln!("Setting up {size} instances.");
        let api = &plane.api;
        if cfg!(shared) {
            plane.install_crd(&stock_awx_crd("2.19.1"));
        } else {
            println!("Without ../shared the AWX CRD is the tests' small one, not the operator's.");
        }
        (0..size).for_each(|number| add_instance(api, sample, number, usize::from(number < with_pods)));
        await_quiet(api);

        let mut guard = Guard::running(plane);
        await_quiet(api);
        let rollouts = api.list(Kind::AwxRollout, "", "");
        assert_eq!(rollouts.iter().filter(|rollout| rollout["status"]["phase"] == "Current").count(), size);
        let client = Client::new(guard.address, &guard.authority());
        Self { api, server: Server { pid: guard.process().id(), client }, guard }
    }
}

pub fn namespace(number: usize) -> String {
    format!("team-{number}")
}

fn add_instance(api: &Api, sample: &Sample, number: usize, replicas: usize) {
    let namespace = namespace(number);
    api.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})).ok();
    let mut instance = sample.instance(&namespace, "reject");
    instance.awx["spec"]["replicas"] = replicas.into();
    let awx = api.create(&as_new(&instance.awx)).ok();
    let success = json!({"type": "Successful", "status": "True", "reason": "Successful"});
    api.patch_status(
        Kind::Awx,
        &id_of(&awx),
        json!({"version": sample.awx_version, "conditions": [success]}),
    )
    .ok();
    let (name, uid) = (&awx["metadata"]["name"], &awx["metadata"]["uid"]);
    let owner = json!({"apiVersion": awx["apiVersion"], "kind": "AWX", "name": name, "uid": uid});
    for mut workload in instance.workloads.iter().map(as_new) {
        workload["metadata"]["ownerReferences"] = json!([owner]);
        workload["spec"]["replicas"] = replicas.into();
        api.create(&workload).ok();
    }
}

/// Without what the API server fills in.
pub fn as_new(object: &Value) -> Value {
    let metadata = json!({"uid": null, "resourceVersion": null, "managedFields": null});
    let mut object = object.clone();
    json_patch::merge(&mut object, &json!({"metadata": metadata, "status": null}));
    object
}

pub fn await_quiet(api: &Api) {
    let start = Instant::now();
    loop {
        let writes = writes_during(api, Duration::from_secs(8));
        if is_only_leases(&writes) {
            return;
        }
        assert!(start.elapsed() < Duration::from_secs(1800), "the cluster does not come to rest: {writes:?}");
    }
}

pub fn is_only_leases(writes: &BTreeMap<String, u64>) -> bool {
    writes.keys().all(|resource| resource == "leases")
}

/// By resource.
pub fn writes_during(api: &Api, period: Duration) -> BTreeMap<String, u64> {
    let mut writes = BTreeMap::new();
    for (request, count) in requests_during(api, || sleep(period)) {
        if !["GET", "LIST"].contains(&request.verb.as_str()) {
            *writes.entry(request.resource).or_default() += count;
        }
    }
    writes
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Request {
    pub resource: String,
    pub verb: String,
    pub code: String,
}

/// Every client's, watches aside.
pub fn requests_during(api: &Api, work: impl FnOnce()) -> BTreeMap<Request, u64> {
    let before = requests(api);
    work();
    let mut during = requests(api);
    during.retain(|request, count| {
        *count -= before.get(request).unwrap_or(&0);
        *count > 0
    });
    during
}

fn requests(api: &Api) -> BTreeMap<Request, u64> {
    let mut counts = BTreeMap::new();
    for line in
        api.read("/metrics").message().lines().filter_map(|it| it.strip_prefix("apiserver_request_total{"))
    {
        let line = format!(",{line}");
        let label =
            |name| line.split(&format!(",{name}=\"")).nth(1).unwrap().split('"').next().unwrap().to_owned();
        let request = Request { resource: label("resource"), verb: label("verb"), code: label("code") };
        if request.verb != "WATCH" && !request.resource.is_empty() {
            let count: f64 = line.rsplit(' ').next().unwrap().parse().unwrap();
            *counts.entry(request).or_default() += count as u64;
        }
    }
    assert!(!counts.is_empty(), "the API server's metrics show no request at all");
    counts
}
