//! What makes an upgrade a failure once the operator has run: its migration Job, and `Verify`.

use super::*;
use crate::model::{Migration, MigrationState, Ping};

#[test]
fn only_the_job_of_the_image_that_an_upgrade_brings_can_fail_it() {
    let stalls_after = |failed: Value, run, web: &str, job: &str, operator: &str| {
        let mut status = rolling_to("2.19.1", run, NOW);
        json_patch::merge(&mut status, &failed);
        let mut stored = pinned(json!({}), status, "2.19.1", 1);
        Arc::make_mut(&mut stored.awx).status.image = Some("awx:old".into());
        let deployment = Arc::make_mut(&mut stored.workloads[0]);
        (deployment.role, deployment.image) = (Role::Web, Some(format!("mirror:5000/awx:{web}")));
        stored.migrations.push(Arc::new(Migration {
            name: "demo-migration".into(),
            instance: stored.awx.key(),
            operator_version: Some(OperatorVersion::new(operator)),
            image: Some(format!("awx:{job}")),
            state: MigrationState::Failed,
        }));
        status_of(&stored, &[], &Policies::default()).failed_step().is_some()
    };
    let stalls = |run, web, job, operator| stalls_after(json!({}), run, web, job, operator);
    assert!(stalls("Entered", "new", "new", "2.19.1") && stalls("Succeeded", "old", "old", "2.19.1"));
    assert!(!stalls("Succeeded", "new", "old", "2.19.1") && !stalls("Succeeded", "old", "old", "2.18.0"));
    // The run has yet to write the Deployments.
    assert!(!stalls("Entered", "old", "old", "2.19.1"));
    // On a second try they have its image already, and so has the operator's status.
    for (first_try, is_same) in [("2.19.1", true), ("2.19.0", false)] {
        let failed = json!({"revision": {"operatorVersion": first_try}, "isBeingReplaced": false});
        assert_eq!(stalls_after(json!({"unfinished": failed}), "Entered", "old", "old", "2.19.1"), is_same);
    }
    assert!(stalls_after(
        json!({"rolling": {"migrationHasFailed": true}}),
        "Entered",
        "old",
        "old",
        "2.19.1"
    ));
}

#[test]
fn an_edit_that_replaces_an_upgrade_is_verified_in_its_place() {
    let rollout = json!({"spec": {"rollout": {"approve": "automatic"}}, "metadata": {"name": "all"}});
    let policies = Policies::from_iter([Policy::read(&rollout)]);
    let mut status = rolling_to("2.19.1", "Succeeded", NOW);
    status["notes"] = noted();
    let next = status_of(&pinned(json!({"hostname": "later"}), status, "2.19.1", 1), &[], &policies);
    assert_eq!(json!(next.history[0].result), "Superseded");
    assert_eq!((json!(next.notes), next.steps[1].name.as_str()), (noted(), "Verify"));
}

#[test]
fn warn_mode_keeps_the_noted_database_and_asks_nothing() {
    let asking = json!({"verify": {"stage": "Asking", "failedTries": 0}});
    for (before, after) in [(noted(), noted()), (asking, Value::Null)] {
        let mut status = rolling_to("2.19.1", "Entered", NOW);
        status["notes"] = before;
        let (stored, policies) = (pinned(json!({}), status, "2.19.1", 1), Policies::default());
        let next = next_move_unenforced(current(&stored, &policies, NOW.parse().unwrap()), Vec::new());
        assert_eq!((json!(next.status.notes), next.errand), (after, None));
    }
}

#[test]
fn notes_of_a_later_release_are_left_as_they_are() {
    let mut status = rolling_to("2.19.1", "Succeeded", NOW);
    status["notes"] = json!({"aLaterStep": {"stage": "Busy"}});
    let stored = pinned(json!({}), status, "2.19.1", 1);
    assert_eq!(Some(&status_of(&stored, &[], &Policies::default())), stored.status());
}

#[test]
fn a_tag_is_the_expected_version_only_if_it_is_one_and_the_last_was_true() {
    let is_healthy = |old_tag: &str, new_tag: &str| {
        let mut stored = pinned(json!({}), rolling_to("2.19.1", "Succeeded", NOW), "2.19.1", 1);
        let operator = &mut Arc::make_mut(&mut stored.awx).status;
        (operator.image, operator.version) = (Some(format!("awx:{old_tag}")), Some("24.5.0".into()));
        let web = Arc::make_mut(&mut stored.workloads[0]);
        (web.role, web.is_rolled, web.image) = (Role::Web, true, Some(format!("awx:{new_tag}")));
        let ping: Ping = serde_json::from_value(json!({
            "version": "24.6.1", "install_uuid": "1", "instances": [{"node": "a", "version": "24.6.1", "capacity": 1}],
            "instance_groups": [{"name": "controlplane", "instances": ["a"]}],
        }))
        .unwrap();
        let mut status = json!(stored.status());
        status["notes"] = json!({"verify": verify::Asking::default().answered(Ok(ping.clone()), &stored)});
        stored.rollout = Some(Arc::new(AwxRollout::read(&json!({"status": status}))));
        let step = notes(&status_of(&stored, &[], &Policies::default())).verify.0;
        let Some(verify::Verification::Checking(mut checking)) = step else { panic!("{step:?}") };
        // A pause hides the tag, and changes nothing.
        Arc::make_mut(&mut stored.workloads[0]).paused_from = Some(Digest::of(&"what serves"));
        checking.saw(&ping, &["a"], &stored);
        checking.last_look == verify::Look::Healthy
    };
    for (old, new) in
        [("24.5.0", "24.6.1"), ("24.5.0", "latest"), ("24.5.0", "1.1.0-ours"), ("1.0.0", "1.1.0")]
    {
        assert!(is_healthy(old, new), "{old} to {new}");
    }
    for (old, new) in [("24.5.0", "24.7.0"), ("latest", "24.7.0@sha256:0")] {
        assert!(!is_healthy(old, new), "{old} to {new}");
    }
}

/// An upgrade whose pods are rolled, and whose last look at AWX has shown this.
fn verifying(last_look: Value, job: Value) -> Stored {
    let mut status = rolling_to("2.19.1", "Succeeded", NOW);
    status["steps"] = json!([{"name": "Apply", "state": "Passed"}, {"name": "Verify", "state": "Running"}]);
    status["notes"] = noted();
    let checking = json!({"stage": "Checking", "lastLook": last_look, "job": job});
    json_patch::merge(&mut status["notes"]["verify"], &checking);
    pinned(json!({}), status, "2.19.1", 1)
}

#[test]
fn the_pin_holds_again_while_an_upgrade_is_verified_until_that_stalls() {
    let policies = Policies::default();
    for (look, is_open) in [(json!({"Problem": "no answer"}), false), (json!({"OtherDatabase": "2"}), true)] {
        let status = status_of(&verifying(look, json!("NotWanted")), &[], &policies);
        assert!(status.rolling.is_some());
        let stored = pinned(json!({}), json!(status), "2.19.1", 1);
        assert_eq!(current(&stored, &policies, NOW.parse().unwrap()).lets_pods_restart(), is_open);
    }
}

#[test]
fn a_job_that_was_launched_counts_though_no_policy_names_its_template_any_more() {
    for (status, phase) in
        [("failed", Phase::Stalled), ("running", Phase::Rolling), ("successful", Phase::Current)]
    {
        let job = json!({"Launched": {"id": 7, "type": "job", "status": status}});
        assert_eq!(
            status_of(&verifying(json!("Healthy"), job), &[], &Policies::default()).phase,
            Some(phase)
        );
    }
}

fn step_names(status: &RolloutStatus) -> Vec<&str> {
    status.steps.iter().map(|step| step.name.as_str()).collect()
}

fn draining(drain_on: &str) -> Policies {
    let spec = json!({"rollout": {"drainTimeout": "1h", "drainOn": drain_on}});
    Policies::from_iter([Policy::read(&json!({"metadata": {"name": "all"}, "spec": spec}))])
}

#[test]
fn no_verify_counts_only_for_the_rollout_that_it_names() {
    for (named, phase) in [("r0123456789a", Phase::Current), ("rbbbbbbbbbbb", Phase::Stalled)] {
        let stored = verifying(json!({"OtherDatabase": "2"}), json!("NotWanted"));
        let stored = with_spec(stored, json!({"approval": {"id": "r0123456789a", "noVerify": named}}));
        assert_eq!(status_of(&stored, &[], &Policies::default()).phase, Some(phase));
    }
}

#[test]
fn no_verify_can_be_taken_back_during_the_drain() {
    let next = |status, approval| {
        let mut stored = with_spec(pinned(json!({}), status, "2.18.0", 1), json!({"approval": approval}));
        Arc::make_mut(&mut stored.workloads[0]).role = Role::Web;
        status_of(&stored, &[], &draining("upgrade"))
    };
    let upgrade =
        json!({"running": {"operatorVersion": "2.18.0"}, "observed": {"operatorVersion": "2.19.1"}});
    let id = next(upgrade.clone(), Value::Null).pending.unwrap().id;
    let waived = next(upgrade, json!({"id": id, "noVerify": id}));
    assert!(waived.drain.is_some());
    let asked_again = next(json!(waived), json!({"id": id}));
    assert_eq!(asked_again.pending.unwrap().message, "asks AWX which database it runs on");
}

/// An upgrade of the image has failed and was cancelled, and the spec is back at what runs.
fn undone() -> Value {
    let image = json!({"spec.image_version": Digest::of(&"24.6.1")});
    let failed = json!({"revision": {"operatorVersion": "2.18.0", "fields": image}});
    json!({"running": {"operatorVersion": "2.18.0"}, "unfinished": failed, "handedOn": noted()})
}

#[test]
fn the_run_that_takes_an_image_back_is_drained_also_on_a_second_try() {
    let next = |status, spec| {
        let stored = pinned(json!({"auto_upgrade": false}), status, "2.18.0", 1);
        status_of(&with_spec(stored, spec), &[], &draining("upgrade"))
    };
    let mut stalled = undone();
    json_patch::merge(&mut stalled, &rolling_to("2.18.0", "Entered", NOW));
    (stalled["rolling"]["stalled"], stalled["notes"]) = (json!(true), noted());
    for status in [next(undone(), json!({})), next(stalled, json!({"cancellation": {"id": "r0123456789a"}}))]
    {
        assert_eq!(step_names(&status), ["Checks", "Drain", "Apply", "Verify"]);
        assert_eq!(status.pending.unwrap().changes[1].field, "spec.image_version");
    }
}

#[test]
fn whatever_follows_a_failed_image_has_a_run_and_drains_if_it_is_pinned() {
    let mut cut_short = undone();
    cut_short["unfinished"] = json!({"revision": {"operatorVersion": "2.18.0"}, "isHalfDone": true});
    let template = json!({"web_pod_template": {"metadata": {"labels": {"a": "b"}}}});
    for (spec, status) in
        [(json!({"hostname": "new"}), undone()), (template, undone()), (json!({}), cut_short)]
    {
        let next = |approval| {
            let stored = pinned(spec.clone(), status.clone(), "2.18.0", 1);
            status_of(&with_spec(stored, json!({"approval": approval})), &[], &draining("upgrade"))
        };
        let held = next(Value::Null);
        assert_eq!(step_names(&held), ["Checks", "Drain", "Apply", "Verify"], "{spec}");
        let rolling = next(json!({"id": held.pending.unwrap().id, "noDrain": true})).rolling.unwrap();
        assert_eq!(json!(rolling.run), "Awaited", "{spec}");
    }
    let mut unpinned = pinned(json!({}), undone(), "2.18.0", 1);
    Arc::make_mut(&mut unpinned.awx).metadata.annotations.clear();
    Arc::make_mut(&mut unpinned.workloads[0]).role = Role::Web;
    assert_eq!(step_names(&status_of(&unpinned, &[], &draining("upgrade"))), ["Apply", "Verify"]);
}

#[test]
fn without_a_door_the_run_that_takes_an_image_back_is_an_upgrade_or_is_not_awaited() {
    let next = |auto_upgrade| {
        let spec = json!({"set_self_labels": false, "auto_upgrade": auto_upgrade});
        status_of(&pinned(spec, undone(), "2.18.0", 1), &[], &Policies::default())
    };
    assert!(next(false).pending.unwrap().operator_version.is_some());
    assert_eq!(json!(next(true).rolling.unwrap().run), "NotNeeded");
}

#[test]
fn a_restart_that_replaces_an_upgrade_and_drains_first_ends_where_the_upgrade_would() {
    // With no door, a failed upgrade would bring a blind one. One that is being replaced must not.
    let doorless =
        |status| pinned(json!({"set_self_labels": false, "auto_upgrade": false}), status, "2.19.1", 1);
    let next = |status, approval| {
        let mut stored = with_spec(doorless(status), json!({"approval": approval}));
        let web = Workload { name: "demo-web".into(), role: Role::Web, ..(*stored.workloads[0]).clone() };
        let task = Arc::make_mut(&mut stored.workloads[0]);
        (task.template, task.paused_from) = (Digest::of(&"held"), Some(Digest::of(&"what serves")));
        stored.workloads.push(Arc::new(web));
        status_of(&stored, &[], &draining("restart"))
    };
    let mut verifying = json!(verifying(json!({"Problem": "no answer"}), json!("NotWanted")).status());
    verifying["rolling"]["target"]["fields"] =
        json!(current(&doorless(json!({})), &Policies::default(), NOW.parse().unwrap()).spec().fields);
    let id = next(verifying.clone(), Value::Null).pending.unwrap().id;
    let mut approval = json!({"id": id, "workloadsOnly": {"demo-task": Digest::of(&"held")}});
    let mut drains = json!(next(verifying, approval.clone()));
    assert_eq!((&drains["rolling"], &drains["drain"]["stage"]), (&Value::Null, &json!("Checking")));

    approval["noDrain"] = json!(true);
    for (was_half_done, run) in [(false, "NotNeeded"), (true, "Awaited")] {
        drains["unfinished"]["isHalfDone"] = json!(was_half_done);
        let rolling = next(drains.clone(), approval.clone()).rolling.unwrap();
        assert_eq!(json!([rolling.target.operator_version, rolling.run]), json!(["2.19.1", run]));
    }
}
