//! A restore as Velero does it: the AWX with its annotations and no status, and its workloads some time later.

use super::*;

/// An object as a backup holds it.
fn backed_up(object: &Value) -> Value {
    let metadata = ["name", "namespace", "labels", "annotations"]
        .map(|field| (field, object["metadata"][field].clone()));
    json!({"metadata": Value::from_iter(metadata), "spec": object["spec"]})
}

fn restore(api: &Api, kind: Kind, backup: &Value) -> Value {
    let mut object = backup.clone();
    object["kind"] = if kind == Kind::Awx { "AWX".into() } else { format!("{kind:?}").into() };
    object["apiVersion"] = if kind == Kind::Awx { "awx.ansible.com/v1beta1" } else { "apps/v1" }.into();
    api.create(&object).ok()
}

#[test]
fn a_restore_releases_nothing_that_was_held() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    let (api, site) = (&plane.api, Site::install(&plane, pinned("awx/demo", "defer")));
    site.edit(json!({"hostname": "held.example.org"})).ok();
    site.kubectl("set env deployment/@-task HELD=1").ok();
    let changes = ["operator", "spec.hostname", "Deployment/demo-task"];
    let id = site.knock(NEW, &changes);
    eventually("the copy", || site.awx()["metadata"]["annotations"].to_string().contains("Held"));

    let awx = backed_up(&site.awx());
    let [web, task] = ["-web", "-task"].map(|suffix| backed_up(&site.deployment(suffix)));
    api.delete(Kind::Awx, &site.id).ok();
    eventually("the garbage collector", || {
        operator::workloads(api, &site.id).is_empty() && api.find(Kind::AwxRollout, &site.id).is_none()
    });

    restore(api, Kind::Awx, &awx);
    eventually("the guard to see it", || site.status("/phase").is_string());
    for version in [OLD, NEW] {
        site.run(version).refused_at(Step::Door);
    }
    assert_eq!(site.status("/healthySince"), Value::Null);

    restore(api, Kind::Deployment, &web);
    assert_eq!(restore(api, Kind::Deployment, &task)["spec"]["paused"], true);
    assert_eq!(site.knock(NEW, &changes), id);
    site.stays_held("Approval");
    site.cli("approve", &["--upgrade"]).ok();
    site.roll_when_released(NEW);
}
