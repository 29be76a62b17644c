//! Rollbacks that are cancelled, fail, or lose their record on the way.

use super::*;

#[test]
fn cancelled_before_the_restore_or_declined_by_it_awx_runs_as_it_was() {
    let plane = plane();
    let _guard = guarded(&plane);
    let (lab, backup) =
        Lab::upgraded(&plane, "defer", json!({"upgrade_drain_timeout": 600, "web_replicas": 2}));
    let (newer, spec) = (lab.postgres.contents(), lab.awx()["spec"].take());
    let is_as_it_was = || {
        eventually_eq("the pods", || lab.images(), [NEW_IMAGE; 3]);
        lab.await_current(NEW);
        assert!(lab.postgres.contents() == newer);
        assert_eq!(lab.awx()["spec"], spec);
        lab.run(NEW).completed();
    };

    let node = lab.awx.world().ready().remove(0);
    lab.awx.world().start_job(&node);
    lab.ask();
    lab.run_job("check").ok();
    eventually("the drain", || lab.status("/rollback/drain/jobs") == 1 && lab.awx.world().open().is_empty());
    assert_says(&lab.cli("cancel", &[]).ok(), &["cancelled: rollback"]);
    lab.await_given_up(&["was cancelled"]);
    eventually("the node to take jobs", || !lab.awx.world().open().is_empty());
    is_as_it_was();

    // AWX does not answer now. A run is through the door, and a pod does not end.
    lab.awx.world().fault = Some(crate::fake_awx::Fault::DatabaseDown);
    let run = lab.operator.at(NEW).run_until(&lab.id, Step::Door);
    let pod = id_of(&plane.api.list(Kind::Pod, "awx", "app.kubernetes.io/name=demo-task")[0]);
    let finalizers = |list| plane.api.patch(Kind::Pod, &pod, json!({"metadata": {"finalizers": list}})).ok();
    finalizers(json!(["example.com/slow"]));
    lab.ask();
    lab.run_job("check").ok();
    await_step(&lab, "Drain", "Skipped", &[]);
    await_step(&lab, "Stop", "Running", &["the operator's run"]);
    consistently("AWX to run", || lab.replicas() == [2, 1]);
    run.finish().completed();
    await_step(&lab, "Stop", "Running", &["pods to end: 1 left"]);
    plane.advance_time(SignedDuration::from_hours(1));
    lab.expect("/phase", "Stalled");
    assert_says(&lab.report(), &["newer: whole in the database, and untouched", "# give it up"]);
    assert_eq!(lab.waiting_pod(), None);
    lab.cli("cancel", &[]).ok();
    lab.await_given_up(&[]);
    finalizers(Value::Null);
    is_as_it_was();

    lab.ask();
    lab.run_job("check").ok();
    std::fs::write(backup.join("tower.db"), "damaged since the check").unwrap();
    assert_eq!(lab.run_job("restore").status, 10);
    lab.await_given_up(&["Restore failed", "cannot be read to its end"]);
    is_as_it_was();
}

#[test]
fn a_restore_that_is_cut_off_keeps_awx_stopped_and_outlasts_the_loss_of_its_awxrollout() {
    let plane = plane();
    let _guard = guarded(&plane);
    let (lab, backup) = Lab::upgraded(&plane, "off", json!({}));
    lab.ask();
    lab.run_job("check").ok();

    end_pod(&plane.api, &lab.await_pod("restore"), 137, "");
    let second = lab.await_pod("restore");
    lab.kubectl(&format!("delete job {}", second["metadata"]["labels"]["job-name"].as_str().unwrap())).ok();
    let third = eventually("the third try", || lab.waiting_pod().filter(|pod| id_of(pod) != id_of(&second)));
    end_pod(&plane.api, &third, 1, "the database does not answer");
    lab.expect("/phase", "Stalled");
    lab.await_event(&["RolloutStalled", "the database does not answer"]);
    assert_says(&lab.report(), &["may be half written", "awx_guard_old", "# go on with the restore"]);
    assert_says(&exits(1, lab.cli("cancel", &[])), &["too far"]);

    // A copy from a cluster backup has the request, and another uid.
    eventually("the mirror", || lab.awx()["metadata"]["annotations"].to_string().contains("does not answer"));
    restore_rollout(&lab);
    lab.expect("/phase", "Stalled");
    lab.run(NEW).refused_at(Step::Door);
    consistently("AWX to stay stopped", || lab.replicas() == [0, 0] && lab.waiting_pod().is_none());

    assert_says(&lab.ask(), &["goes on with its restore"]);
    lab.finish();
    assert_eq!(lab.images(), [OLD_IMAGE; 2]);
    lab.postgres.assert_is_restored_from(&backup);
}

#[test]
fn a_restored_awxrollout_that_holds_an_old_request_starts_nothing() {
    let plane = plane();
    let _guard = guarded(&plane);
    let (lab, _) = Lab::upgraded(&plane, "defer", json!({}));
    lab.ask();
    let check = lab.await_pod("check");
    eventually("the mirror", || lab.awx()["metadata"]["annotations"].to_string().contains("NotStarted"));
    let pods = lab.pods();

    restore_rollout(&lab);
    lab.await_given_up(&["was cancelled"]);
    run_pod(&plane.api, &check, &lab.postgres).ok();

    // Nor if nothing remembers that it was answered.
    plane.api.patch_status(Kind::AwxRollout, &lab.id, json!({"answeredRollback": null})).ok();
    assert!(plane.api.get(Kind::AwxRollout, &lab.id)["spec"]["rollback"].is_object());
    consistently("nothing to start", || lab.status("/phase") == "Current" && lab.waiting_pod().is_none());
    assert_eq!(lab.pods(), pods);
    lab.cli("rollback", &["--dry-run"]).ok();
}

/// Deletes the `AWXRollout`, and brings its spec back as a backup tool does.
fn restore_rollout(lab: &Lab) {
    let api = &lab.plane.api;
    let saved = api.get(Kind::AwxRollout, &lab.id);
    let metadata = json!({"namespace": "awx", "name": "demo"});
    let copy = json!({"apiVersion": saved["apiVersion"], "kind": "AWXRollout", "metadata": metadata, "spec": saved["spec"]});
    api.delete(Kind::AwxRollout, &lab.id).ok();
    // The guard may have made a new one first.
    eventually("the copy", || api.apply(&copy).into_result());
}
