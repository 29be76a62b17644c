//! A guard that is down, only warns or is gone: what is put back, and what `status` says.

use super::*;
use crate::fake_awx::FakeAwx;

#[test]
fn warn_mode_undoes_what_was_held_and_status_says_when_nothing_is_enforced() {
    let plane = ControlPlane::start();
    let mut guard = guarded(&plane);
    let paused = Site::install(&plane, pinned("awx/paused", "defer"));
    let frozen = Site::install(&plane, awx("awx/frozen", json!({"auto_upgrade": false})));
    let draining = Site::install(&plane, awx("awx/draining", json!({"upgrade_drain_timeout": 600})));
    let awx = FakeAwx::behind_service(&plane, &draining.id);
    let nodes = awx.world().open();
    awx.world().start_job(&nodes[0]);

    paused.kubectl("set env deployment/@-task HELD=1").ok();
    paused.await_pending(&["Deployment/paused-task"]);
    frozen.cli("approve", &["--upgrade"]).ok();
    eventually("auto_upgrade to be lifted", || frozen.awx()["spec"]["auto_upgrade"] == true);
    draining.knock(NEW, &["operator"]);
    eventually("the nodes to be taken out", || awx.world().open().is_empty());
    let table = || exits(0, plane.cli(&["status", "-A"]));
    assert_eq!(table(), "");

    guard.terminate();
    assert_says(&paused.cli("status", &[]).ok(), &["awx-guard is down", "kubectl logs -n awx-guard"]);
    a_viewer_sees_that_it_is_down(&paused);

    guard.flags = vec!["--mode=warn".into()];
    guard.start();
    eventually_eq("the nodes", || awx.world().open(), nodes);
    eventually("the Deployment to resume", || paused.deployment("-task")["spec"]["paused"].is_null());
    eventually("auto_upgrade to be put back", || frozen.awx()["spec"]["auto_upgrade"] == false);
    for site in [&paused, &frozen, &draining] {
        site.expect("/phase", "Current");
        site.expect("/drain", Value::Null);
    }
    assert_says(&paused.cli("status", &[]).ok(), &["Nothing is enforced", "--mode warn"]);
    assert_says(&table(), &["Nothing is enforced"]);

    // What goes by meanwhile is what runs, and is not held once the guard enforces again.
    paused.edit(json!({"hostname": "a.example.org"})).ok();
    paused.roll(NEW);
    eventually("the edit to count as running", || paused.status("/running/fields/spec.hostname").is_string());
    guard.terminate();
    guard.flags.clear();
    guard.start();
    paused.expect("/pin", "defer");
    paused.roll(NEW);
    assert_eq!(table(), "");

    plane.api.delete(Kind::ValidatingWebhookConfiguration, "awx-guard").ok();
    assert_says(&table(), &["Nothing is enforced", "not installed"]);
}

fn a_viewer_sees_that_it_is_down(site: &Site) {
    let kubeconfig = site.plane.kubeconfig("viewer", &site.plane.api.as_service_account("awx/viewer"));
    site.kubectl("create role reader --verb=get,list --resource=awxs").ok();
    site.kubectl("create rolebinding reader --role=reader --serviceaccount=awx:viewer").ok();
    site.kubectl(
        "create clusterrolebinding viewer --clusterrole=awx-guard-viewer --serviceaccount=awx:viewer",
    )
    .ok();
    let status = || site.cli("status", &["--kubeconfig", kubeconfig.to_str().unwrap()]);
    eventually("the viewer to be told", || status().stdout.contains("awx-guard is down"));
}
