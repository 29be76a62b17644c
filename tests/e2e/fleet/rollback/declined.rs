//! Rollbacks that do not start, and stop nothing.

use super::*;

#[test]
fn what_is_seen_to_fail_is_declined_by_the_command_and_by_the_guard() {
    let plane = plane();
    let _guard = guarded(&plane);
    let (lab, _) = Lab::upgraded(&plane, "defer", json!({}));
    let pods = lab.images();
    let mut requests = 0;
    let mut is_declined = |why: &str| {
        assert_says(&exits(1, lab.cli("rollback", &["--yes"])), &["is not rolled back", why]);
        requests += 1;
        let request = json!({
            "id": lab.status("/wayBack/id"), "uid": plane.api.get(Kind::AwxRollout, &lab.id)["metadata"]["uid"],
            "requestedAt": Timestamp::from_second(requests).unwrap(),
        });
        plane.api.patch(Kind::AwxRollout, &lab.id, json!({"spec": {"rollback": request}})).ok();
        lab.await_given_up(&["Checks failed", why]);
    };
    let set_key = |key: &str| {
        plane.api.patch(Kind::Secret, "awx/demo-secret-key", json!({"stringData": {"secret_key": key}})).ok()
    };

    set_key("another");
    is_declined("secret_key in the Secret demo-secret-key has changed");
    set_key(SECRET_KEY);

    lab.edit(json!({"web_replicas": 0})).ok();
    is_declined("asks for no web pod");
    lab.edit(json!({"web_replicas": null})).ok();

    plane.api.create(&restore_into("awx/copy", "copy")).ok();
    is_declined("upgrade-restore-leftover");
    plane.api.delete(Kind::AwxRestore, "awx/copy").ok();

    // These only the Job can see.
    lab.postgres.as_superuser("ALTER SCHEMA public OWNER TO postgres");
    let mut command = lab.start_cli("rollback", &["--yes", "--wait"]);
    assert_eq!(lab.run_job("check").status, 10);
    assert_eq!(command.wait().code(), Some(1));
    assert_says(&command.output(), &["does not own the schema public"]);

    plane.api.delete(Kind::ClusterRoleBinding, "awx-guard-restore").ok();
    eventually("the guard to lose the role", || {
        plane
            .kubectl(&["auth", "can-i", "create", "jobs", "--as=system:serviceaccount:awx-guard:awx-guard"])
            .status
            == 1
    });
    lab.ask();
    lab.await_given_up(&["needs the role awx-guard-restore"]);

    plane
        .api
        .delete(Kind::AwxBackup, &format!("awx/{}", lab.status("/wayBack/backup/name").as_str().unwrap()))
        .ok();
    is_declined("the AWXBackup demo-");
    plane.api.delete(Kind::PersistentVolumeClaim, "awx/demo-backup-claim").ok();
    is_declined("the claim demo-backup-claim");

    lab.knock("2.20.0", &["operator"]);
    is_declined("operator 2.20.0 is installed");
    assert_eq!(lab.images(), pods);
    plane.api.get(Kind::Job, "awx/demo-migration-24.6.1");
}

#[test]
fn an_awx_that_the_installed_operator_cannot_run_is_declined() {
    let plane = plane();
    let _guard = guarded(&plane);
    let site = Site::install_under(&plane, "1.4.0", awx("awx/demo", json!({})));
    eventually("the images to be noted", || site.status("/deployed/image").is_string());
    site.roll("2.0.0");
    assert_says(
        &exits(1, site.cli("rollback", &["--yes"])),
        &["AWX 21.14.0 does not run under operator 2.0.0"],
    );
}

#[test]
fn a_new_database_host_that_only_the_guard_can_see_is_noted_for_the_next_question() {
    let plane = plane();
    let _guard = guarded(&plane);
    let lab = Lab::install(&plane, NEW, "off", json!({}));
    stall_on_a_typo(&lab, || drop(lab.back_up()));
    let moved = json!({"stringData": {"host": "elsewhere"}});
    plane.api.patch(Kind::Secret, "awx/demo-postgres-configuration", moved).ok();
    assert_eq!(lab.status("/wayBack/mayHaveMigrated"), false);
    let uid = plane.api.get(Kind::AwxRollout, &lab.id)["metadata"]["uid"].take();
    let request = json!({"id": lab.status("/wayBack/id"), "uid": uid, "noRestore": true});
    plane.api.patch(Kind::AwxRollout, &lab.id, json!({"spec": {"rollback": request}})).ok();
    lab.await_given_up(&["may have changed after all"]);
    assert_eq!(lab.status("/wayBack/mayHaveMigrated"), true);
}

#[test]
fn asking_takes_the_verb_and_is_credited_to_whoever_asks() {
    let plane = plane();
    let mut guard = guarded(&plane);
    let site = Site::install(&plane, awx("awx/demo", json!({})));
    for role in ["approver", "rollback"] {
        let binding =
            format!("create rolebinding {role} --clusterrole awx-guard-{role} --serviceaccount awx:{role}");
        site.kubectl(&binding).ok();
    }
    let [approver, trusted] =
        ["awx/approver", "awx/rollback"].map(|account| plane.api.as_service_account(account));
    for api in [&approver, &trusted] {
        eventually("the role", || api.read(&Kind::AwxRollout.path(&site.id)).is_ok());
    }
    let write = |api: &Api, spec: Value| api.patch(Kind::AwxRollout, &site.id, json!({"spec": spec}));
    let request = json!({"rollback": {"id": "r0123456789a", "uid": "any", "by": "someone else"}});
    let name = "system:serviceaccount:awx:rollback";

    assert_says(&write(&approver, request.clone()).refused(), &["awx:approver lacks the verb rollback"]);
    assert_eq!(write(&trusted, request.clone()).ok()["spec"]["rollback"]["by"], name);
    write(&approver, json!({"rollback": {"reason": "mine"}})).refused();
    assert_eq!(
        write(&approver, json!({"approval": {"id": "r0123456789a"}})).ok()["spec"]["rollback"]["by"],
        name
    );

    // Only a request needs the guard.
    guard.kill();
    write(&approver, json!({"rollback": null, "cancellation": {"id": "r0123456789a"}})).ok();
    assert_eq!(write(&trusted, request).code, 500);
}
