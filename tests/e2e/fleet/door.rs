//! The API server first tries a patch on the copy in its own cache, and repeats it if that copy was out of date.

use super::*;

#[test]
fn a_door_that_shows_an_outdated_awx_is_judged_on_the_stored_one() {
    let plane = ControlPlane::start();
    let guard = guarded(&plane);
    let site = Site::install(&plane, awx("awx/demo", json!({})));
    the_success_of_the_run_before_does_not_count(&site, &guard);
    a_new_pin_holds(&site, &guard);
    an_edit_after_the_approval_starts_nothing(&site, &guard);
    a_label_that_the_write_leaves_alone_is_no_older_operator(&site, &guard);
}

fn the_success_of_the_run_before_does_not_count(site: &Site, guard: &Guard) {
    // An edit arrives during a run, so the next run follows at once.
    let earlier_run = site.operator.run_until(&site.id, Step::Door);
    site.edit(json!({"hostname": "a.example.org"})).ok();
    site.expect("/rolling/run", "Awaited");
    let outdated = site.awx();
    await_a_later_second(&outdated);
    earlier_run.finish().completed();
    let mut run = site.operator.run_until(&site.id, Step::Start);

    assert!(passes_the_door(guard, &outdated, OLD));
    run.advance(Step::Door);
    site.expect("/lastEntry", "first-try");
    let conditions = site.awx()["status"]["conditions"].take();
    let success = conditions.as_array().unwrap().iter().find(|it| it["type"] == "Successful").unwrap();
    let mark = json!({"successful": false, "since": success["lastTransitionTime"]});
    assert_eq!(site.status("/observed/entry/successMark"), mark);
    consistently("the rollout to wait for this run", || {
        let rolling = site.status("/rolling");
        if rolling["run"] == "Entered" { Ok(()) } else { Err(rolling) }
    });

    run.finish().completed();
    site.expect("/phase", "Current");
}

fn a_new_pin_holds(site: &Site, guard: &Guard) {
    let outdated = site.awx();
    site.annotate("pin", "defer").ok();
    assert!(!passes_the_door(guard, &outdated, NEW));
    site.knock(NEW, &["operator"]);
}

fn an_edit_after_the_approval_starts_nothing(site: &Site, guard: &Guard) {
    site.cli("approve", &["--upgrade"]).ok();
    site.expect("/rolling/run", "Awaited");
    let outdated = site.awx();
    site.edit(json!({"hostname": "b.example.org"})).ok();
    assert!(!passes_the_door(guard, &outdated, NEW));
    site.await_pending(&["operator", "spec.hostname"]);
    site.stays_held("Approval");
}

fn a_label_that_the_write_leaves_alone_is_no_older_operator(site: &Site, guard: &Guard) {
    site.cli("approve", &["--upgrade"]).ok();
    site.expect("/rolling/run", "Awaited");
    let outdated = site.awx();
    let run = site.operator.at(NEW).run_until(&site.id, Step::Door);
    site.expect("/rolling/run", "Entered");

    // As a mesh ingress repeats its patch.
    assert!(passes_the_door(guard, &outdated, OLD));
    assert_eq!(site.status("/observed/operatorVersion"), NEW);
    run.finish().completed();
    site.await_current(NEW);
}

/// The first try of the operator's patch, on that copy of the AWX.
fn passes_the_door(guard: &Guard, copy: &Value, version: &str) -> bool {
    let mut patched = copy.clone();
    patched["metadata"]["labels"]["app.kubernetes.io/operator-version"] = version.into();
    let response = guard.validate(json!({
        "uid": "first-try", "kind": {"group": "awx.ansible.com", "kind": "AWX"}, "operation": "UPDATE",
        "userInfo": {"username": "system:serviceaccount:awx:awx-operator-controller-manager"},
        "object": patched, "oldObject": copy,
    }));
    response["allowed"].as_bool().unwrap()
}
