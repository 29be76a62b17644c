//! The backup before an upgrade. Whatever becomes of it, the door stays shut until one is complete.

use jiff::SignedDuration;

use super::{gate::Gate, verify::await_step, *};
use crate::fake_awx::FakeAwx;

impl Site<'_> {
    fn backups(&self) -> Vec<String> {
        // Without the CRD there is no list.
        let all = self.plane.api.read(&Kind::AwxBackup.collection(split(&self.id).0)).body;
        all["items"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|backup| backup["metadata"]["name"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Waits for that try of the pending rollout, and sees that the door is shut meanwhile.
    #[track_caller]
    pub(super) fn await_backup(&self, attempt: u32, version: &str) -> Value {
        let backup = eventually(&format!("try {attempt} of the backup"), || {
            let id = self.status("/pending/id");
            self.plane.api.find(Kind::AwxBackup, &self.part(&format!("-{}-{attempt}", id.as_str()?)))
        });
        await_step(self, "Backup", "Running", &[backup["metadata"]["name"].as_str().unwrap()]);
        self.run(version).refused_at(Step::Door);
        backup
    }

    /// Waits until the rollout is back at `Held`, with nothing left of its try.
    #[track_caller]
    fn stays_set_back(&self, cause: &str) {
        await_step(self, "Backup", "Failed", &[cause]);
        self.await_event(&["BackupFailed", cause]);
        eventually_eq("the backups", || self.backups(), [""; 0]);
        consistently("no other try", || self.status("/phase") == "Held" && self.backups().is_empty());
        assert_eq!(self.status("/pending/waitsFor"), "Backup");
        self.run(NEW).refused_at(Step::Door);
    }
}

pub(super) fn backed_up(id: &str, mut spec: Value) -> Value {
    spec["upgrade_backup"] = true.into();
    awx(id, spec)
}

#[test]
fn a_backup_that_fails_hangs_or_is_deleted_holds_an_unpinned_upgrade_and_undoes_its_drain() {
    let plane = ControlPlane::start();
    let guard = guarded(&plane);
    let site = Site::install(&plane, backed_up("awx/demo", json!({"upgrade_drain_timeout": 600})));
    let api = FakeAwx::behind_service(&plane, &site.id);
    let drain = || {
        eventually("AWX to be idle", || site.status("/drain/idleSince").is_string());
        assert_eq!(site.backups(), [""; 0]);
        plane.advance_time(SignedDuration::from_secs(30));
    };
    let is_set_back = |cause| {
        site.stays_set_back(cause);
        eventually("the node to take jobs", || !api.world().open().is_empty());
    };
    let approve = || site.cli("approve", &["--upgrade"]).ok();

    site.knock(NEW, &["operator"]);
    drain();
    is_set_back("the AWXBackup CRD is not installed");
    plane.install_crd(&awx_backup_crd());
    eventually("the gauge", || {
        guard.admin("/metrics").message().contains(r#"backup_failed{awx_namespace="awx",awx_name="demo"} 1"#)
    });
    assert_says(&site.cli("status", &[]).ok(), &["# try the backup again", "--upgrade --no-backup"]);

    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| plane.cli(&["approve", "demo", "-n", "awx", "--upgrade", "--wait"]));
        drain();
        site.operator.fail_backup(&site.await_backup(2, NEW));
        assert_says(&exits(1, waiting.join().unwrap()), &["stays held", "Backup failed", "has failed"]);
    });
    is_set_back("has failed");

    approve();
    drain();
    plane.api.delete(Kind::AwxBackup, &id_of(&site.await_backup(3, NEW))).ok();
    is_set_back("was deleted");

    approve();
    drain();
    site.await_backup(4, NEW);
    assert_eq!((site.status("/phase"), api.world().open().len()), (json!("Draining"), 0));
    plane.advance_time(SignedDuration::from_hours(1));
    is_set_back("was not complete after 1h");

    // The one that is skipped goes before the door opens.
    approve();
    drain();
    let fifth = id_of(&site.await_backup(5, NEW));
    let finalizers =
        |list| plane.api.patch(Kind::AwxBackup, &fifth, json!({"metadata": {"finalizers": list}})).ok();
    finalizers(json!(["awx.ansible.com/finalizer"]));
    // A deletion has the API server's time.
    plane.set_time(Timestamp::now());
    site.cli("approve", &["--upgrade", "--no-backup"]).ok();
    assert_eq!(
        plane.api.get(Kind::AwxRollout, &site.id)["spec"]["approval"]["givenFor"],
        site.status("/pending/id")
    );
    eventually("its deletion", || {
        plane.api.get(Kind::AwxBackup, &fifth)["metadata"]["deletionTimestamp"].is_string()
    });
    consistently("the wait for the operator", || site.status("/phase") == "Draining");
    site.run(NEW).refused_at(Step::Door);
    finalizers(Value::Null);
    site.expect("/phase", "Rolling");
    assert_eq!(site.backups(), [""; 0]);
    site.roll(NEW);
    await_step(&site, "Backup", "Skipped", &["--no-backup"]);
}

#[test]
fn after_a_failure_each_window_has_one_try_and_a_cancelled_try_is_not_used() {
    let plane = ControlPlane::start();
    plane.install_crd(&awx_backup_crd());
    let _guard = guarded(&plane);
    let day = SignedDuration::from_hours(24);
    plane.set_time(Timestamp::from_second((plane.now().as_second() / 86400 + 1) * 86400).unwrap());
    let windows = json!([{"schedule": "0 0 * * *", "duration": "4h"}]);
    let rollout = json!({"pin": "defer", "approve": NEW, "windows": windows, "backup": {}});
    plane.api.apply(&policy("all", json!({"rollout": rollout, "allowOverrides": false}))).ok();
    let site = Site::install(&plane, awx("awx/demo", json!({"upgrade_backup": false})));

    site.knock(NEW, &["operator"]);
    site.operator.fail_backup(&site.await_backup(1, NEW));
    await_step(&site, "Backup", "Failed", &[]);
    plane.advance_time(SignedDuration::from_hours(3));
    site.stays_set_back("has failed");
    plane.advance_time(day);
    let second = site.await_backup(2, NEW);
    site.operator.complete_backup(&second);
    site.expect("/phase", "Rolling");

    site.cli("cancel", &[]).ok();
    site.stays_held("Approval");
    site.cli("approve", &["--upgrade"]).ok();
    let third = site.await_backup(3, NEW);
    site.operator.complete_backup(&third);
    site.roll_when_released(NEW);
    let name = third["metadata"]["name"].as_str().unwrap();
    assert_eq!(site.status("/history/0/backup/name"), name);
    assert_says(
        &site.cli("status", &[]).ok(),
        &[&format!("backup {name}"), "on the claim demo-backup-claim"],
    );
}

#[test]
fn the_new_operator_is_told_what_the_old_instance_has_and_its_pod_can_pull_and_write() {
    let plane = ControlPlane::start();
    plane.install_crd(&awx_backup_crd());
    let mut guard = guarded(&plane);
    let rules = json!({"upgrade-postgres-volume": "off"});
    let backup = json!({"spec": {"backup_storage_class": "fast"}});
    plane.api.apply(&policy("all", json!({"rules": rules, "rollout": {"backup": backup}}))).ok();
    plane.api.create(&secret("awx/registry", json!({}))).ok();
    let server = json!({"host": "db", "port": "5432", "database": "awx", "username": "awx", "password": "a"});
    plane.api.create(&secret("awx/rds", server)).ok();
    let private = json!({"image_pull_secrets": ["registry"]});
    let old = Site::install_under(&plane, "2.12.2", awx("awx/old", private));
    let external =
        Site::install(&plane, awx("awx/external", json!({"postgres_configuration_secret": "rds"})));
    plane.api.create(&claim("awx/external-backup-claim", "", "20Gi")).ok();
    plane.kubelet.keep_unready(|pod| pod["metadata"]["labels"]["app.kubernetes.io/name"] == "external-task");
    eventually("the task pod to be unready", || {
        external.deployment("-task")["status"]["readyReplicas"].is_null()
    });

    let [of_old, of_external] = [&old, &external].map(|site| {
        site.knock(NEW, &["operator"]);
        site.await_backup(1, NEW)
    });
    let expected = json!({
        "deployment_name": "old", "postgres_label_selector": "app.kubernetes.io/instance=postgres-13-old",
        "postgres_image": "quay.io/sclorg/postgres-13", "postgres_image_version": "latest",
        "image_pull_policy": "IfNotPresent", "backup_storage_class": "fast",
    });
    assert_eq!(of_old["spec"], expected);
    assert_eq!(of_old["metadata"]["labels"], json!({"awx-guard.dev/rollout": old.status("/pending/id")}));
    assert_eq!(of_old["metadata"]["ownerReferences"], Value::Null);
    let expected = json!({
        "deployment_name": "external", "precreate_partition_hours": 0, "backup_storage_requirements": "20Gi",
        "image_pull_policy": "IfNotPresent", "backup_storage_class": "fast",
    });
    assert_eq!(of_external["spec"], expected);

    let shaped = |backup: &Value| {
        let spec = old.operator.start_backup(backup)["spec"].take();
        json!([spec["imagePullSecrets"], spec["securityContext"]["fsGroup"]])
    };
    assert_eq!(shaped(&of_old), json!([[{"name": "registry"}], 26]));
    assert_eq!(shaped(&plane.api.create(&awx_backup("awx/nightly", "old")).ok()), json!([null, null]));
    guard.kill();
    assert_eq!(shaped(&of_external), json!([null, null]));

    plane.cli(&["uninstall"]).ok();
    assert_eq!(old.backups(), ["nightly"]);
}

#[test]
fn pruning_takes_only_old_backups_of_the_guard_and_not_the_one_from_before_a_failed_try() {
    let plane = ControlPlane::start();
    plane.install_crd(&awx_backup_crd());
    let _guard = guarded(&plane);
    plane.api.apply(&policy("all", json!({"rollout": {"backup": {"keep": 1}}}))).ok();
    let site = Site::install_under(&plane, "2.17.0", awx("awx/demo", json!({})));
    let back_up = |attempt, version| {
        let backup = site.await_backup(attempt, version);
        site.operator.complete_backup(&backup);
        site.expect("/phase", "Rolling");
        backup
    };
    site.knock(OLD, &["operator"]);
    let oldest = id_of(&back_up(1, OLD));
    site.roll(OLD);
    plane.api.patch(Kind::AwxBackup, &oldest, json!({"metadata": {"finalizers": ["example.com/keep"]}})).ok();

    // A person's, a copy of the guard's under another name, and another instance's.
    let mut copy = awx_backup("awx/copy", "demo");
    copy["metadata"]["labels"] = plane.api.get(Kind::AwxBackup, &oldest)["metadata"]["labels"].take();
    let mut other = awx_backup(&format!("{oldest}0"), "other");
    other["metadata"]["labels"] = copy["metadata"]["labels"].clone();
    let mut kept = [awx_backup("awx/demo-r0123456789a-1", "demo"), copy, other]
        .map(|it| plane.api.create(&it).ok())
        .to_vec();
    kept.iter().for_each(|backup| site.operator.complete_backup(backup));

    site.knock(NEW, &["operator"]);
    kept.push(back_up(1, NEW));
    let _stuck = site.operator.at(NEW).run_until(&site.id, Step::Door);
    site.expect("/rolling/run", "Entered");
    plane.advance_time(SignedDuration::from_hours(1));
    site.expect("/phase", "Stalled");
    site.cli("cancel", &[]).ok();
    site.stays_held("Approval");
    site.cli("approve", &["--upgrade"]).ok();
    kept.push(back_up(2, NEW));
    site.roll(NEW);

    let is_deleted =
        |id: &str| plane.api.get(Kind::AwxBackup, id)["metadata"]["deletionTimestamp"].is_string();
    eventually("the oldest to be deleted", || is_deleted(&oldest));
    assert_eq!(plane.api.get(Kind::AwxBackup, &oldest)["spec"]["clean_backup_on_delete"], true);
    site.expect("/backups/pruning", Value::Null);
    assert!(!kept.iter().any(|backup| is_deleted(&id_of(backup))));
}

#[test]
fn a_guard_that_is_killed_after_each_write_makes_one_backup_and_opens_the_door_after_it() {
    let plane = ControlPlane::start();
    plane.install_crd(&awx_backup_crd());
    let mut guard = guarded(&plane);
    let site = Site::install(&plane, annotated(backed_up("awx/demo", json!({})), "pin", "defer"));
    let _api = FakeAwx::behind_service(&plane, &site.id);
    site.knock(NEW, &["operator"]);

    let gate = Gate::install(&plane);
    site.cli("approve", &["--upgrade"]).ok();
    let mut is_complete = false;
    while site.status("/phase") != "Rolling" {
        eventually("a write", || {
            let is_waiting = site.status("/notes/backup/stage/Running").is_string()
                && site.status("/pending/message").to_string().contains("until");
            if is_waiting && !is_complete {
                site.operator.complete_backup(&plane.api.list(Kind::AwxBackup, "awx", "")[0]);
                is_complete = true;
            }
            gate.has_closed()
        });
        // Admitted is not yet stored, and a request ends with its client.
        if gate.writes().last().is_some_and(|write| write["kind"] == "AWXBackup") {
            eventually("the backup to be stored", || !site.backups().is_empty());
        }
        guard.kill();
        assert!(is_complete || site.status("/rolling").is_null(), "the door is open without a backup");
        gate.revive(&mut guard);
    }
    let writes = gate.writes();
    assert!(writes.len() > 6, "{writes:?}");
    assert_eq!(writes.iter().filter(|object| object["kind"] == "AWXBackup").count(), 1);
    assert_eq!(site.backups(), [site.status("/rolling/backup/name")]);
}
