//! Rollbacks that go through.

use super::{super::gate::Gate, *};

#[test]
fn a_guard_that_is_killed_after_each_write_rolls_back_against_a_sync_and_then_holds_the_upgrade() {
    let plane = plane();
    let mut guard = guarded(&plane);
    let (lab, backup) = Lab::upgraded(&plane, "off", json!({"upgrade_drain_timeout": 600}));
    let newer = lab.postgres.contents();
    let gate = Gate::install(&plane);

    lab.ask();
    let (mut has_restored, mut has_run) = (false, false);
    while lab.status("/history/0/rollback").is_null() {
        eventually("a write", || {
            if let Some(pod) = lab.waiting_pod() {
                has_restored = pod["spec"]["containers"][0]["command"][4] == "restore";
                assert!(!has_restored || lab.images().is_empty(), "AWX runs during the restore");
                run_pod(&plane.api, &pod, &lab.postgres).ok();
            }
            if lab.status("/rollback/drain/idleSince").is_string() && lab.stage() == "Draining" {
                plane.advance_time(SignedDuration::from_secs(30));
            }
            if lab.stage() == "Applying" && !has_run {
                lab.operator.at(NEW).install(&lab.id);
                has_run = true;
            }
            gate.has_closed() || lab.status("/history/0/rollback").is_object()
        });
        // The write that has closed the gate may not be stored yet. Nothing else can move the rollback on.
        let written = gate.writes().into_iter().rfind(|object| object["kind"] == "AWXRollout");
        let statuses = [written.unwrap_or_default()["status"].take(), lab.status("")];
        let is_going = statuses.iter().all(|status| status["rollback"].is_object());
        if is_going && statuses.iter().all(|status| status["rollback"]["stage"]["name"] != "Applying") {
            lab.run(NEW).refused_at(Step::Door);
        }
        if is_going {
            lab.sync();
        }
        guard.kill();
        assert!(
            !has_restored || !lab.images().contains(&NEW_IMAGE.into()),
            "the newer AWX runs on the backup"
        );
        gate.revive(&mut guard);
    }
    let writes = gate.writes();
    drop(gate);
    plane.api.delete(Kind::MutatingWebhookConfiguration, "gate").ok();
    assert!(writes.len() > 15, "{}", writes.len());
    assert_eq!(plane.api.list(Kind::Job, "awx", "app.kubernetes.io/component=rollback").len(), 2);
    assert_eq!(
        (lab.status("/history/0/result"), lab.images()),
        ("Completed".into(), vec![OLD_IMAGE.into(); 2])
    );
    let states = lab
        .status("/history/0/steps")
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["name"], it["state"]))
        .collect::<Vec<_>>();
    assert_eq!(
        states,
        ["Checks", "Drain", "Stop", "Restore", "Apply", "Verify"].map(|name| format!(r#""{name}" "Passed""#))
    );
    lab.postgres.assert_is_restored_from(&backup);
    let kept = format!("awx-guard-rollback-{}", lab.status("/history/0/id").as_str().unwrap());
    assert_eq!(lab.postgres.contents_of(&lab.postgres.volume().join(&kept).join("tower.db")), Some(newer));
    assert_says(
        &lab.report(),
        &["Rolled back:  to 24.5.0", &kept, "cancelled: 3 4", r#"image_version: "24.5.0""#],
    );
    assert_eq!(plane.api.find(Kind::Job, "awx/demo-migration-24.6.1"), None);
    assert_eq!(lab.status("/healthySince"), Value::Null);
    assert_says(&exits(1, lab.cli("rollback", &["--yes"])), &["the last one has been rolled back"]);

    assert_says(
        &lab.report(),
        &["Next:         kubectl patch awx demo -n awx", r#""image_version":null"#, "RolledBack"],
    );
    assert_says(&plane.cli(&["status", "-A"]).ok(), &["rolled back to 24.5.0"]);
    assert_says(&lab.cli("plan", &["--to", NEW]).ok(), &["To upgrade it again"]);
    assert_says(&exits(1, lab.cli("approve", &[])), &["as it is rolled back"]);
    let history = lab.cli("history", &["-o", "json"]).json()["rollouts"].take();
    assert_eq!(
        [&history[0]["rollbackOf"], &history[1]["rolledBackBy"]],
        [&history[1]["id"], &history[0]["id"]]
    );

    // Neither the lack of a pin nor a policy lets the version that was left come again.
    plane.api.apply(&policy("all", json!({"rollout": {"approve": "automatic"}}))).ok();
    assert_says(&lab.sync(), &["has been rolled back", "would upgrade it again"]);
    let id = lab.knock(NEW, &["spec.control_plane_ee_image", "spec.image", "spec.image_version"]);
    lab.stays_held("Approval");
    assert_says(&exits(1, lab.cli("approve", &[])), &[&format!("--id {id}")]);
    lab.cli("approve", &["--id", &id, "--no-drain"]).ok();
    lab.back_up();
    lab.roll(NEW);
    assert_eq!(lab.images(), [NEW_IMAGE; 2]);
    plane.api.get(Kind::Job, "awx/demo-migration-24.6.1");
    lab.expect("/rolledBack", Value::Null);
    eventually("it to be healthy", || lab.status("/healthySince").is_string());
}

#[test]
fn under_mirrors_the_job_is_shaped_as_a_backup_and_the_spec_gets_no_mirror() {
    let plane = plane();
    let _guard = guarded(&plane);
    let container = json!({
        "name": "db-management", "resources": {"limits": {"memory": "1Gi"}},
        "env": [{"name": "PGPORT", "value": "1"}],
    });
    let template = json!({"spec": {"containers": [container], "activeDeadlineSeconds": 60}});
    let mirrors =
        json!([{"from": "quay.io", "to": "m.test/quay"}, {"from": "docker.io", "to": "m.test/hub"}]);
    plane
        .api
        .apply(&policy("all", json!({"imageMirrors": mirrors, "podTemplates": {"backup": template}})))
        .ok();
    let (lab, backup) = Lab::upgraded(&plane, "defer", json!({}));

    lab.ask();
    let spec = lab.await_pod("check")["spec"].take();
    assert_eq!(images_in(&spec), ["m.test/quay/sclorg/postgres-15:latest"]);
    assert_eq!(spec["containers"][0]["resources"]["limits"]["memory"], "1Gi");
    assert_eq!(spec["activeDeadlineSeconds"], Value::Null);
    lab.run_job("check").ok();
    lab.finish();
    lab.postgres.assert_is_restored_from(&backup);
    assert_eq!(lab.images(), ["m.test/quay/ansible/awx:24.5.0"; 2]);
    let spec = lab.awx()["spec"].take();
    assert_eq!([&spec["image"], &spec["redis_image"]], [&json!("quay.io/ansible/awx"), &Value::Null]);
}

#[test]
fn an_external_database_is_restored_over_tls_in_a_restricted_pod_and_nothing_starts_awx_meanwhile() {
    let plane = plane();
    let _guard = guarded(&plane);
    let spec = json!({
        "postgres_configuration_secret": "external", "bundle_cacert_secret": "authority", "image_pull_secrets": ["registry"],
        "task_manage_replicas": false,
    });
    let (lab, backup) = Lab::upgraded(&plane, "reject", spec);
    lab.kubectl("scale deployment @-task --replicas=2").ok();
    let restricted = |level: Value| {
        let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}});
        plane.api.patch(Kind::Namespace, "awx", labels).ok();
    };
    eventually("the second task pod", || lab.images().len() == 3);
    restricted("restricted".into());
    let bare = json!({"metadata": {"name": "bare"}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    let path = Kind::Pod.collection("awx") + "?dryRun=All";
    eventually("the level to be enforced", || {
        plane.api.send(reqwest::Method::POST, &path, &bare).code == 403
    });
    assert_says(
        &lab.edit(json!({"image": "quay.io/ansible/awx", "image_version": "24.5.0"})).refused(),
        &["awx-guard rollback"],
    );

    let told = lab.cli("rollback", &["--dry-run"]).ok();
    assert_says(
        &told,
        &["AWX 24.6.1 -> 24.5.0", "demo-backup-claim", "Everything that was done in AWX since", "(dry run)"],
    );
    assert_says(&exits(1, lab.cli("rollback", &[])), &["Type yes", "is not rolled back"]);
    assert_eq!(plane.api.get(Kind::AwxRollout, &lab.id)["spec"]["rollback"], Value::Null);
    let mut command = lab.start_cli("rollback", &["--yes", "--wait", "--reason", "logins fail"]);

    // The patch may reach Git at once, and must not reach the spec while the rollback can still be given up.
    let patch = yaml(
        &Vec::from_iter(
            told.lines()
                .skip_while(|it| !it.starts_with("For Git"))
                .filter(|it| !it.starts_with("awx/"))
                .map(|it| &it[14..]),
        )
        .join("\n"),
    );
    let pod = lab.await_pod("check");
    plane.api.patch(Kind::Awx, &lab.id, patch.clone()).ok();
    assert_eq!(lab.awx()["spec"]["image_version"], Value::Null);
    assert_eq!(pod["spec"]["imagePullSecrets"], json!([{"name": "registry"}]));
    assert_eq!(pod["spec"]["containers"][0]["image"], "quay.io/sclorg/postgresql-15-c9s:latest");
    assert!(!pod.to_string().contains("pa'ss") && !lab.status("").to_string().contains("127.0.0.1"));
    lab.run_job("check").ok();

    lab.await_pod("restore");
    assert_says(&lab.kubectl("scale deployment @-web --replicas=1").failed(), &["is being rolled back"]);
    assert_says(
        &plane.api.patch(Kind::Deployment, &lab.part("-task"), json!({"spec": {"replicas": 1}})).refused(),
        &["is being rolled back"],
    );
    lab.run(NEW).refused_at(Step::Door);
    assert_says(&exits(1, lab.cli("cancel", &[])), &["too far"]);
    assert_says(&exits(1, plane.cli(&["uninstall", "--force"])), &["awx/demo is being rolled back"]);
    assert_says(&lab.report(), &["AWX must not start", "logins fail", "job/demo-restore-"]);
    consistently("AWX to stay stopped", || lab.images().is_empty());

    // This run has read the spec with the newer image, and comes to the door once that is open.
    let stale = lab.operator.at(NEW).run_until(&lab.id, Step::Start);
    lab.run_job("restore").ok();
    lab.expect("/rollback/stage/name", "Applying");
    restricted(Value::Null);
    stale.finish().refused_at(Step::Deployments);
    assert_says(&lab.sync(), &["overrules spec.control_plane_ee_image, spec.image, spec.image_version"]);
    assert_says(&exits(1, lab.cli("cancel", &[])), &["too far"]);
    consistently("AWX to wait for the operator's write", || lab.replicas() == [0, 0]);
    lab.run(NEW).completed();
    assert!(command.wait().success(), "{}", command.output());
    assert_says(&command.output(), &["completed", "✓ Restore  Passed", "the backup is restored"]);
    assert_eq!(lab.images(), [OLD_IMAGE; 3]);
    lab.postgres.assert_is_restored_from(&backup);
    assert_eq!(lab.status("/history/0/rollback/reason"), "logins fail");

    // With the patch in Git, a sync changes nothing.
    let generation = lab.awx()["metadata"]["generation"].take();
    assert_eq!(patch["spec"].as_object().unwrap().len(), 6, "{patch}");
    assert_eq!(plane.api.patch(Kind::Awx, &lab.id, patch).ok()["metadata"]["generation"], generation);
    let task = lab.deployment("-task")["spec"]["template"].to_string();
    assert!(!task.contains("24.6.1"), "{task}");
}

#[test]
fn after_a_stall_that_never_migrated_it_just_goes_back_unless_a_job_has_come_and_gone() {
    let plane = plane();
    let mut guard = guarded(&plane);
    let site = Site::install_under(&plane, NEW, awx("awx/demo", json!({})));
    eventually("the images to be noted", || site.status("/deployed/image") == NEW_IMAGE);
    let pods = site.pods();
    stall_on_a_typo(&site, || ());
    site.await_event(&["RolloutStalled", "awx-guard rollback demo -n awx"]);
    assert_says(&site.cli("status", &[]).ok(), &["# go back to before the upgrade"]);

    assert_says(
        &site.cli("rollback", &["--yes"]).ok(),
        &["24.6.11 -> 24.6.1", "Nothing. No migration has started"],
    );
    site.expect("/rollback/stage/name", "Applying");
    site.roll(NEW);
    await_step(&site, "Restore", "Skipped", &["no migration has started"]);
    let own_fields = r#"-p '{"spec":{"image":"quay.io/ansible/awx","image_version":"24.6.11"}}'"#;
    assert_says(&site.cli("status", &[]).ok(), &[own_fields]);
    assert_eq!(site.pods(), pods);
    assert_eq!(plane.api.list(Kind::Job, "awx", "app.kubernetes.io/component=rollback").len(), 0);

    // Only the webhook sees this Job: the Lease is another's.
    let other = Site::install_under(&plane, NEW, awx("awx/other", json!({})));
    eventually("the images to be noted", || other.status("/deployed/image") == NEW_IMAGE);
    stall_on_a_typo(&other, || ());
    guard.kill();
    let held = json!({"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}});
    plane.api.patch(Kind::Lease, "awx-guard/awx-guard", held).ok();
    guard.start();
    let _migrating = other.operator.at(NEW).run_until(&other.id, Step::Migration);
    other.kubectl("delete job @-migration-24.6.11").ok();
    other.cli("rollback", &["--yes"]).ok();
    guard.kill();
    plane.api.delete(Kind::Lease, "awx-guard/awx-guard").ok();
    guard.start();
    other.await_event(&["Rollback", "the guard made no backup before it"]);
    assert_eq!(other.status("/phase"), "Stalled");
}

#[test]
fn in_the_middle_of_a_move_to_postgres_15_it_declines_and_after_it_restores_onto_15() {
    let plane = plane();
    let _guard = guarded(&plane);
    let lab = Lab::install(&plane, "2.12.2", "defer", json!({}));
    let mut old_set = plane.api.get(Kind::StatefulSet, &lab.part("-postgres-13"));
    let backup = lab.release_upgrade(&["--waive", "upgrade-postgres-volume"]);

    // The new pod cannot write its volume, so the real operator would not have deleted the old StatefulSet.
    plane.kubelet.keep_unready(|pod| pod["metadata"]["name"] == "demo-postgres-15-0");
    let _failed = lab.operator.at(NEW).run_until(&lab.id, Step::Database);
    old_set["metadata"]["resourceVersion"].take();
    plane.api.create(&old_set).ok();
    lab.expect("/rolling/run", "Entered");
    plane.advance_time(SignedDuration::from_hours(1));
    lab.expect("/phase", "Stalled");
    let refusal = exits(1, lab.cli("rollback", &["--yes"]));
    assert_says(
        &refusal,
        &["from Postgres 13 to 15", "postgres-13-demo-postgres-13-0", "postgres_data_volume_init"],
    );

    // The move ends, and the newer AWX turns out to have lost its data.
    plane.kubelet.ready_all();
    plane.api.delete(Kind::StatefulSet, &id_of(&old_set)).ok();
    lab.awx.world().install_uuid = "22222222-2222-4222-8222-222222222222".into();
    lab.operator.at(NEW).install(&lab.id);
    await_step(&lab, "Verify", "Failed", &["another database"]);
    lab.postgres.migrate();
    assert_says(&lab.ask(), &["AWX 24.6.1 -> 23.9.0"]);
    assert_eq!(lab.await_pod("check")["spec"]["containers"][0]["image"], "quay.io/sclorg/postgres-15:latest");
    lab.run_job("check").ok();
    lab.run_job("restore").ok();
    lab.expect("/rollback/stage/name", "Applying");
    lab.operator.at(NEW).install(&lab.id);
    await_step(&lab, "Verify", "Failed", &["install_uuid was 11111111"]);
    lab.awx.world().install_uuid = "11111111-1111-4111-8111-111111111111".into();
    lab.await_current(NEW);
    assert_eq!(lab.images(), ["quay.io/ansible/awx:23.9.0"; 2]);
    lab.postgres.assert_is_restored_from(&backup);
    assert_eq!(
        [lab.status("/unfinished"), lab.status("/history/1/result")],
        [Value::Null, "Superseded".into()]
    );
}

#[test]
fn the_job_in_the_manual_restores_without_the_guard() {
    let (plane, postgres) = (ControlPlane::bare(), Postgres::start());
    let backup = postgres.back_up("tower-openshift-backup-2027-01-02-020000");
    postgres.migrate();
    plane.api.create(&secret("awx/demo-postgres-configuration", postgres.secret())).ok();
    plane.api.create(&secret("awx/demo-secret-key", json!({"secret_key": SECRET_KEY}))).ok();
    let script = "--from-file=src/rollout/rollback/restore.sh";
    plane.kubectl(&["-n", "awx", "create", "configmap", "restore-script", script]).ok();
    for task in ["check", "restore"] {
        let job =
            include_str!("../../../../examples/rollback/job.yaml").replace("check]", &format!("{task}]"));
        plane.kubectl_with_input(&["-n", "awx", "replace", "--force", "-f", "-"], &job).ok();
        let is_new = |pod: &Value| pod["spec"]["containers"][0]["command"][3] == task;
        let pod = eventually("its pod", || plane.api.list(Kind::Pod, "awx", "").into_iter().find(is_new));
        run_pod(&plane.api, &pod, &postgres).ok();
    }
    postgres.assert_is_restored_from(&backup);
}
