//! The API server first tries a patch on the copy in its own cache, and repeats it if that copy was out of date.

use super::*;

#[test]
fn a_door_that_shows_the_run_before_does_not_take_that_runs_success_for_its_own() {
    let plane = ControlPlane::start();
    let guard = guarded(&plane);
    let site = Site::install(&plane, awx("awx/demo", json!({})));

    // An edit arrives during a run, so the next run follows at once.
    let earlier_run = site.operator.run_until(&site.id, Step::Door);
    site.edit(json!({"hostname": "a.example.org"})).ok();
    site.expect("/rolling/run", "Awaited");
    let outdated = site.awx();
    await_a_later_second(&outdated);
    earlier_run.finish().completed();
    let mut run = site.operator.run_until(&site.id, Step::Start);

    let response = guard.validate(json!({
        "uid": "first-try", "kind": {"group": "awx.ansible.com", "kind": "AWX"}, "operation": "UPDATE",
        "userInfo": {"username": "system:serviceaccount:awx:awx-operator-controller-manager"},
        "object": outdated, "oldObject": outdated,
    }));
    assert_eq!(response["allowed"], true);
    run.advance(Step::Door);
    site.expect("/lastEntry", "first-try");
    consistently("the rollout to wait for this run", || {
        let status = site.status("");
        if status["rolling"]["run"] == "Entered" { Ok(()) } else { Err(status["phase"].clone()) }
    });

    run.finish().completed();
    site.expect("/phase", "Current");
    assert_eq!(site.status("/history/0/result"), "Completed");
}
