//! `plan` and the step `Checks`, with the objects of a real cluster.

use super::{verify::await_step, *};

const RESTORE: &str = "awx/copy";
const LEFTOVER: &str = "upgrade-restore-leftover";

/// The exit status, and the first plan.
fn plan(site: &Site, flags: &[&str]) -> (i32, Value) {
    let output = site.cli("plan", &[flags, &["-o", "json"]].concat());
    (output.status, serde_json::from_str::<Value>(&output.stdout).expect(&output.stderr)["plans"][0].take())
}

fn rules(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|entry| entry["rule"].as_str().unwrap()).collect()
}

#[test]
fn a_denial_is_read_before_the_approval_and_holds_until_it_is_fixed_or_waived() {
    let plane = ControlPlane::start();
    let guard = guarded(&plane);
    let [fixed, waived] = ["awx/fixed", "awx/waived"].map(|id| Site::install(&plane, pinned(id, "defer")));
    let unpinned = Site::install(&plane, awx("awx/unpinned", json!({})));
    plane.api.create(&restore_into(RESTORE, "other")).ok();

    let _run = unpinned.operator.at(NEW).run_until(&unpinned.id, Step::Door);
    unpinned.await_event(&["CheckFailed", LEFTOVER, "kubectl delete awxrestore copy -n awx"]);
    assert_eq!([unpinned.status("/phase"), unpinned.status("/steps/0/name")], ["Rolling", "Apply"]);

    for site in [&fixed, &waived] {
        site.knock(NEW, &["operator"]);
        await_step(site, "Checks", "Failed", &[LEFTOVER]);
        let summary =
            ["AWX 24.5.0 -> 24.6.1, Postgres 15", "AWX is down", "Fix: kubectl delete awxrestore copy"];
        assert_says(&site.cli("status", &[]).ok(), &summary);
        let (status, planned) = plan(site, &[]);
        assert_eq!((status, &planned["findings"]), (1, &site.status("/plan/findings")));
        assert_eq!(site.status("/plan/notRun"), json!([]));

        let approval = site.cli("approve", &["--upgrade", "--wait"]);
        assert_says(&approval.stdout, &[&summary[..], &["--waive upgrade-restore-leftover"]].concat());
        assert_says(&exits(1, approval), &["stays held", LEFTOVER]);
        assert_says(&site.run(NEW).refused_at(Step::Door), &["Its checks do not pass", LEFTOVER]);
    }
    eventually("the metric", || {
        guard.admin("/metrics").message().contains(&format!("awx_name=\"fixed\",rule=\"{LEFTOVER}\"}} 1"))
    });

    assert_says(
        &exits(2, waived.cli("approve", &["--upgrade", "--waive", "floating-tag"])),
        &["no check has this id"],
    );
    waived.cli("approve", &["--upgrade", "--waive", LEFTOVER]).ok();
    waived.roll_when_released(NEW);
    assert_eq!(fixed.status("/pending/waitsFor"), "Checks");
    plane.api.delete(Kind::AwxRestore, RESTORE).ok();
    fixed.roll_when_released(NEW);
    await_step(&fixed, "Checks", "Passed", &["all pass"]);

    fixed.knock(OLD, &["operator"]);
    assert_says(
        &exits(1, fixed.cli("approve", &["--upgrade"])),
        &["a downgrade", "keeps the schema of AWX 24.6.1"],
    );
    let mix_up = "that is an AWX version; its operator is 2.19.1";
    assert_says(&exits(2, fixed.cli("approve", &["--id", "24.6.1"])), &[mix_up]);
    assert_says(&fixed.annotate("approve", "24.6.1").warnings.concat(), &[mix_up]);
    assert_says(
        &plane.api.apply(&policy("all", json!({"rollout": {"approve": "24.6.1"}}))).warnings.concat(),
        &[mix_up],
    );
    eventually("the hint", || fixed.status("/pending/message").to_string().contains(mix_up));
}

#[test]
fn what_goes_wrong_during_the_backup_is_found_before_the_door_opens() {
    let plane = ControlPlane::start();
    plane.install_crd(&awx_backup_crd());
    let _guard = guarded(&plane);
    let site = Site::install(&plane, awx("awx/demo", json!({"upgrade_backup": true})));
    site.knock(NEW, &["operator"]);
    let backup = eventually("the backup", || plane.api.list(Kind::AwxBackup, "awx", "").pop());
    plane.api.create(&restore_into(RESTORE, "other")).ok();
    site.operator.complete_backup(&backup);
    await_step(&site, "Checks", "Failed", &[LEFTOVER]);
    assert_eq!([site.status("/phase"), site.status("/history")], [json!("Held"), json!([])]);
    site.run(NEW).refused_at(Step::Door);

    // Another try would make another backup, so it needs a person.
    plane.api.delete(Kind::AwxRestore, RESTORE).ok();
    site.expect("/plan/findings", json!([]));
    site.stays_held("Approval");
    site.cli("approve", &["--upgrade"]).ok();
    await_step(&site, "Backup", "Running", &["-2 until"]);
}

#[test]
fn a_move_is_judged_by_the_clusters_storage_and_what_is_forbidden_is_not_run() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    tier(&plane, "staging", json!({}));
    tier(&plane, "prod", json!({"rollout": {"after": ["staging"]}}));
    let [site, _] =
        ["prod/demo", "staging/demo"].map(|id| Site::install_under(&plane, "2.12.2", pinned(id, "defer")));
    put_database_on_a_disk(&plane, &site.id);

    let (status, planned) = plan(&site, &["--to", NEW]);
    assert_eq!(
        (status, rules(&planned["findings"])),
        (1, vec!["upgrade-postgres-permissions", "upgrade-postgres-volume", "upgrade-crd-outdated"])
    );
    assert_eq!(planned["to"], json!({"operator": NEW, "awx": "24.6.1", "postgres": 15}));
    let table = plane.cli(&["plan", "-A", "--to", NEW]).stdout;
    let waves = Vec::from_iter(
        table.lines().skip(1).take(2).map(|row| row.split_whitespace().take(2).collect::<String>()),
    );
    assert_eq!(waves, ["1staging", "2prod"], "{table}");

    // Neither a person nor the guard is denied for what they cannot see.
    let mut role = plane.api.get(Kind::ClusterRole, "awx-guard");
    role["rules"].as_array_mut().unwrap().retain(|rule| rule["resources"][0] != "persistentvolumes");
    plane.api.replace(&role).ok();
    let account = plane.api.as_guard();
    eventually("the permission to go", || account.read(&Kind::PersistentVolume.path("disk")).code == 403);
    let kubeconfig = plane.kubeconfig("limited", &account);
    let (status, planned) = plan(&site, &["--to", NEW, "--kubeconfig", kubeconfig.to_str().unwrap()]);
    assert_eq!((status, rules(&planned["notRun"])), (0, vec!["upgrade-postgres-volume"]));
    site.knock(NEW, &["operator"]);
    await_step(&site, "Checks", "Passed", &["1 to read, 1 not run"]);
    assert_eq!(site.status("/plan/notRun/0/reason"), "no permission to list persistentvolumes");
}

#[test]
fn an_image_from_the_operators_variable_is_compared_with_the_pods_and_shown_without_its_password() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    let site = Site::install(&plane, pinned("awx/demo", "defer"));
    let operator = site.operator.clone().with_related_image("me:hunter2@example.com/awx:24.5.0");
    (0..2).for_each(|_| operator.run(&site.id).completed());
    assert_eq!(site.awx()["status"]["image"], "me:hunter2@example.com/awx:24.5.0");
    site.await_pending(&["Deployment/demo-task", "Deployment/demo-web"]);
    for command in ["status", "plan", "approve"] {
        let shown = site.cli(command, &[]).ok();
        assert_says(&shown, &["quay.io/ansible/awx:24.5.0 -> ***@example.com/awx:24.5.0"]);
        assert!(!shown.contains("hunter2"), "{shown}");
    }
    site.expect("/history/0/result", "Completed");
    assert_eq!(
        site.deployment("-web")["metadata"]["annotations"]["awx-guard.dev/serving-image"],
        Value::Null
    );
    assert!(!format!("{} {:?}", site.status(""), plane.events(&site.id)).contains("hunter2"));
}
