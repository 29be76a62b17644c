//! `status` and `--wait` say what is wrong, why, and what to run.

use jiff::SignedDuration;

use super::*;

/// The cells of its row in `kubectl get awxrollouts`, from the phase on and without the age.
fn columns(site: &Site) -> Vec<String> {
    let row = site.kubectl("get awxrollout @ --no-headers").ok();
    let cells = Vec::from_iter(row.split_whitespace().map(str::to_owned));
    cells[1..cells.len() - 1].to_vec()
}

#[test]
fn a_failed_upgrade_leads_with_the_outage_and_its_cause() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    let site = Site::install(&plane, pinned("awx/demo", "defer"));
    let page = || site.cli("status", &[]).ok();
    let id = site.knock(NEW, &["operator"]);
    let held = page();
    assert!(held.starts_with("Instance:") && held.contains("locked out"), "{held}");
    assert_eq!(held.to_lowercase().matches("waits for").count(), 1, "{held}");
    assert_eq!(columns(&site), ["Held", "defer", OLD, NEW, &id, "Approval", "-"]);

    let mut log = site.start_cli("approve", &["--upgrade", "--wait"]);
    log.await_output("waits for the operator to start");
    let mut screen = plane.start_command(&mut terminal_command(&plane, "approve -n awx --wait"));
    let run = site.operator.at(NEW).run_until(&site.id, Step::Database);
    log.await_output("waits for the operator to finish");
    assert_says(&log.output(), &["awx/demo  ✓ Checks   Passed", "awx/demo  > Apply    Running"]);
    for line in ["  ✓ Checks   Passed", "  > Apply    Running", "  - Verify   Skipped"] {
        screen.await_output(line);
    }
    // The operator has scaled AWX to zero, as it should.
    let rolling = page();
    assert!(rolling.starts_with("Instance:") && rolling.contains("Approved:   by admin"), "{rolling}");
    assert_eq!(rolling.matches("the operator to finish").count(), 1, "{rolling}");
    assert_eq!(columns(&site), ["Rolling", "defer", OLD, NEW, &id, "Apply", "-"]);

    drop(run);
    let failed = json!([{"type": "Failure", "status": "True", "reason": "Failed"}]);
    plane.api.patch_status(Kind::Awx, &site.id, json!({"conditions": failed})).ok();
    let stuck = page();
    assert!(
        stuck.starts_with("Problem:      AWX is down: Deployment/demo-web is scaled to zero.\n"),
        "{stuck}"
    );
    assert_says(
        &stuck,
        &[
            "Cause:        The operator's last run has failed",
            "Next:         kubectl logs deployment/awx-operator",
        ],
    );
    assert_says(&plane.cli(&["status", "-A"]).ok(), &["the operator, which has failed"]);
    // It may try again with an edit, as there is no pod left to restart.
    site.edit(json!({"hostname": "a.example.org"})).ok();
    site.await_pending(&["spec.hostname"]);
    assert!(!page().contains("locked out"));

    plane.kubelet.keep_unready(|pod| pod["metadata"]["labels"]["app.kubernetes.io/name"] == "demo-web");
    site.run(NEW).completed();
    let pod = eventually("an unready pod", || {
        plane
            .api
            .list(Kind::Pod, "awx", "app.kubernetes.io/name=demo-web")
            .pop()
            .filter(|pod| pod["status"]["phase"] == "Running")
    });
    let state = json!({"waiting": {"reason": "ImagePullBackOff", "message": "hunter2"}});
    let container = json!({"name": "demo-web", "image": "quay.io/ansible/awx:24.6.1", "imageID": "", "ready": false, "restartCount": 0, "state": state});
    plane.api.patch_status(Kind::Pod, &id_of(&pod), json!({"containerStatuses": [container]})).ok();
    let name = pod["metadata"]["name"].as_str().unwrap();
    let cause = format!("Pod/{name} cannot pull quay.io/ansible/awx:24.6.1 (ImagePullBackOff).");
    log.await_output(&format!("awx/demo  ! {cause}"));
    assert_says(&page(), &["The upgrade is stuck", "awx-guard rollback demo -n awx"]);
    assert_says(&plane.cli(&["doctor"]).ok(), &["awx/demo state", "AWX is down"]);
    eventually("the stall", || {
        plane.advance_time(SignedDuration::from_mins(31));
        site.status("/phase") == "Stalled"
    });
    let stalled = page();
    assert!(
        stalled.starts_with("Problem:      AWX is down: Deployment/demo-web has no pod that is ready.\n"),
        "{stalled}"
    );
    assert_says(
        &stalled,
        &[
            "The upgrade has stalled. Apply failed",
            &cause,
            "✗ Apply    Failed",
            &format!("Next:         kubectl describe pod {name} -n awx"),
        ],
    );
    assert!(stalled.matches("no progress").count() == 1 && !stalled.contains("hunter2"), "{stalled}");
    assert_eq!(columns(&site), ["Stalled", "defer", OLD, NEW, &id, "Repair", "-"]);
    assert_says(&plane.cli(&["status", "-A"]).ok(), &["repair: Apply failed"]);
    for command in [&mut log, &mut screen] {
        assert_eq!(command.wait().code(), Some(1));
        assert_says(&command.output(), &["✗ Apply    Failed", "has stalled", &cause]);
    }

    site.cli("cancel", &[]).ok();
    site.expect("/phase", "Held");
    assert_says(&page(), &["Problem:      AWX is down", "did not complete", &cause]);
}

#[test]
fn an_operator_that_tries_no_run_is_not_said_to_be_locked_out() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    let site = Site::install(&plane, awx("awx/demo", json!({"auto_upgrade": false})));
    site.edit(json!({"hostname": "a.example.org"})).ok();
    site.await_pending(&["spec.hostname"]);
    assert_eq!(site.run(OLD), Outcome::Skipped);
    assert!(!site.cli("status", &[]).ok().contains("locked out"));
}
