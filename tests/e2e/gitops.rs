//! `examples/gitops`, applied wave by wave as Argo CD would, with its health checks run on what the cluster holds.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::{
    harness::{command::run, *},
    manifests::kustomize,
};

const AWX: &str = "awx/awx";
const REMOTE_OPERATOR: &str = "https://github.com/ansible/awx-operator//config/default?ref=2.19.1";

/// A copy of the example in which the operator's manifests, which are on the internet, are just its CRD.
fn local_example(plane: &ControlPlane, crd: &Value) -> PathBuf {
    let (repository, copy) = (Path::new(env!("CARGO_MANIFEST_DIR")), plane.file("repository"));
    let entries =
        ["examples/gitops", "manifests"].map(|folder| walkdir::WalkDir::new(repository.join(folder)));
    for file in entries.into_iter().flatten().map(Result::unwrap).filter(|entry| entry.file_type().is_file())
    {
        let target = copy.join(file.path().strip_prefix(repository).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::write(target, fs::read_to_string(file.path()).unwrap().replace(REMOTE_OPERATOR, "crd.yaml"))
            .unwrap();
    }
    let example = copy.join("examples/gitops");
    fs::write(example.join("operator/crd.yaml"), crd.to_string()).unwrap();
    example
}

fn waves(example: &Path) -> Vec<Vec<Value>> {
    let mut waves = BTreeMap::<i32, Vec<Value>>::new();
    for object in kustomize(example).into_values() {
        let wave = object["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"].as_str().unwrap_or("0");
        waves.entry(wave.parse().unwrap()).or_default().push(object);
    }
    waves.into_values().collect()
}

fn sync(plane: &ControlPlane, mut wave: Vec<Value>) {
    // Argo CD's order, as far as it matters.
    wave.sort_by_key(|object| object["kind"] != "Namespace");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": wave});
    plane.kubectl_with_input(&["apply", "-f", "-"], &list.to_string()).ok();
}

/// A Lua expression for a value. As in Argo CD, null is nil.
fn lua(value: &Value) -> String {
    match value {
        Value::Null => "nil".into(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::String(text) => format!("[==[{text}]==]"),
        Value::Array(items) => format!("{{{}}}", Vec::from_iter(items.iter().map(lua)).join(",")),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, field)| format!("[ [==[{name}]==] ]={}", lua(field)));
            format!("{{{}}}", Vec::from_iter(fields).join(","))
        }
    }
}

/// Runs the example's check for an object, with the libraries that Argo CD would give it.
fn health(object: &Value) -> String {
    let settings = &yaml(include_str!("../../examples/gitops/argocd/health.yaml"))["data"];
    let group = api::split(object["apiVersion"].as_str().unwrap()).0;
    let kind = object["kind"].as_str().unwrap();
    let setting = |name: &str| &settings[format!("resource.customizations.{name}.{group}_{kind}")];
    let closed =
        if setting("useOpenLibs") == "true" { "" } else { "getmetatable('').__index, string, math = nil" };
    let (object, script) = (lua(object), setting("health").as_str().unwrap());
    let program =
        format!("obj = {object}\n{closed}\nlocal function check()\n{script}\nend\nprint(check().status)");
    run(tools::command("lua").arg("-"), &program).ok().trim().to_owned()
}

#[track_caller]
fn await_health(plane: &ControlPlane, phase: &str, expected: [&str; 2]) {
    eventually_eq("the phase", || plane.rollout(AWX)["phase"].clone(), phase);
    let both = || [Kind::Awx, Kind::AwxRollout].map(|kind| health(&plane.api.get(kind, AWX)));
    eventually_eq("the health of the AWX and its AWXRollout", both, expected);
}

/// A CRD's versions without the paths that the Application ignores.
fn compared(crd: &Value) -> Value {
    let application = yaml(include_str!("../../examples/gitops/argocd/application.yaml"));
    let mut ignored = application["spec"]["ignoreDifferences"].as_array().unwrap().iter();
    let paths = &ignored.find(|entry| entry["kind"] == crd["kind"]).unwrap()["jqPathExpressions"][0];
    let filter = format!("del({}) | .spec.versions", paths.as_str().unwrap());
    run(tools::command("jq").arg(filter), &crd.to_string()).json()
}

fn assert_monitoring_uses_real_metrics(guard: &Guard) {
    let page = guard.admin("/metrics").message();
    let mut exported = BTreeSet::new();
    for (name, kind) in page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' ')) {
        exported.insert(match kind {
            "counter" => format!("{name}_total"),
            "histogram" => format!("{name}_bucket"),
            "info" => format!("{name}_info"),
            _ => name.to_owned(),
        });
    }
    let used = |text: &str| {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        BTreeSet::from_iter(words.filter(|word| word.starts_with("awx_guard_")).map(str::to_owned))
    };
    for text in [
        include_str!("../../manifests/chart/monitoring/alerts.yaml"),
        include_str!("../../manifests/chart/monitoring/dashboard.json"),
    ] {
        assert!(!used(text).is_empty() && used(text).is_subset(&exported), "{:?}", &used(text) - &exported);
    }
    assert_eq!(used(include_str!("../../docs/monitoring.md")), exported, "the manual's metrics");
}

#[test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
fn the_example_syncs_and_its_health_follows_a_rollout() {
    sync_and_follow_a_rollout(stock_awx_crd("2.19.1"));
}

#[test]
#[cfg(not(shared))]
fn the_example_syncs_and_its_health_follows_a_rollout_under_a_small_crd() {
    sync_and_follow_a_rollout(awx_crd());
}

fn sync_and_follow_a_rollout(crd: Value) {
    let plane = ControlPlane::bare();
    let example = local_example(&plane, &crd);
    let [guard_wave, policy_wave, operator_wave, awx_wave] = waves(&example).try_into().unwrap();

    sync(&plane, guard_wave);
    plane.await_crd("awxpolicies.awx-guard.dev");
    let mut guard = Guard::stopped(&plane);
    guard.start();
    sync(&plane, policy_wave);
    sync(&plane, operator_wave);
    plane.await_crd("awxs.awx.ansible.com");
    sync(&plane, awx_wave);
    let live_crd = plane.api.get(Kind::CustomResourceDefinition, "awxs.awx.ansible.com");
    assert_ne!(live_crd["spec"]["versions"], crd["spec"]["versions"]);
    assert_eq!(json_patch::diff(&compared(&live_crd), &compared(&crd)).0, []);

    let created = plane.api.get(Kind::Awx, AWX);
    assert_eq!((&created["spec"]["admin_user"], created["spec"].get("admin_email")), (&json!("admin"), None));
    assert_eq!(health(&created), "Progressing");
    let operator = Operator::new(&plane, "2.19.1");
    operator.install(AWX);
    await_health(&plane, "Current", ["Healthy", "Healthy"]);
    let task = &plane.api.get(Kind::Deployment, "awx/awx-task")["spec"]["template"]["spec"];
    assert_eq!(task["containers"][0]["securityContext"]["allowPrivilegeEscalation"], false);

    // Applying it again changes nothing.
    let example = example.to_str().unwrap();
    assert_eq!(plane.kubectl(&["diff", "-k", example]).ok(), "");
    plane.kubectl(&["apply", "-k", example]).ok();
    assert_eq!(plane.api.get(Kind::Awx, AWX)["metadata"]["generation"], 1);

    // A run that fails for another reason than a pin.
    guard.kill();
    assert!(matches!(operator.run(AWX), Outcome::Refused { code: 500, .. }));
    assert_eq!(health(&plane.api.get(Kind::Awx, AWX)), "Degraded");
    guard.start();

    let operator = operator.at("2.20.0");
    operator.run(AWX).refused_at(Step::Door);
    await_health(&plane, "Held", ["Healthy", "Healthy"]);
    assert_monitoring_uses_real_metrics(&guard);

    plane.cli(&["approve", "awx", "-n", "awx", "--upgrade", "--no-drain"]).ok();
    await_health(&plane, "Rolling", ["Progressing", "Progressing"]);
    plane.advance_time(SignedDuration::from_hours(1));
    await_health(&plane, "Stalled", ["Degraded", "Degraded"]);
    operator.install(AWX);
    await_health(&plane, "Current", ["Healthy", "Healthy"]);
}
