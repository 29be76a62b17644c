//! What the commands print, and how they end.

use super::*;

#[test]
fn the_commands_explain_a_fleet_and_steer_it() {
    let plane = ControlPlane::start();
    // Before the guard is installed.
    plane.api.apply(&awx("awx/early", json!({}))).ok();
    assert_says(&plane.cli(&["status", "-A"]).ok(), &["early", "Unknown", "awx-guard to see it"]);
    assert_says(&exits(1, plane.cli(&["approve", "-n", "awx"])), &["is awx-guard running?"]);
    assert_says(&plane.cli(&["pin", "-n", "awx"]).ok(), &["nothing is held unless awx-guard is running"]);
    plane.api.delete(Kind::Awx, "awx/early").ok();

    let _guard = guarded(&plane);
    plane.set_time("2027-01-01T12:00:00Z".parse().unwrap());
    let windows = json!([{"schedule": "0 2 * * SAT", "duration": "4h", "timeZone": "Europe/Berlin"}]);
    tier(&plane, "prod", json!({"rollout": {"pin": "defer", "windows": windows}}));
    let lab = Site::install(&plane, awx("awx/lab", json!({})));
    let [eu, us] = ["eu", "us"].map(|name| {
        let mut object = awx(&format!("prod/{name}"), json!({}));
        object["metadata"]["labels"] = json!({"region": name});
        Site::install(&plane, object)
    });
    eu.knock(NEW, &["operator"]);
    us.edit(json!({"hostname": "us.example.org"})).ok();
    us.await_pending(&["spec.hostname"]);

    status_shows_where_each_stands(&eu);
    instances_are_chosen_as_in_kubectl(&lab);
    a_tenant_sees_what_it_may(&eu);
    approve_says_what_it_releases(&eu, &us);
    waiting_ends_as_the_rollout_does(&eu, &us);
}

pub(super) fn in_berlin(plane: &ControlPlane, args: &[&str]) -> String {
    command::run(plane.command(tools::guard()).env("TZ", "Europe/Berlin").args(args), "").ok()
}

fn status_shows_where_each_stands(eu: &Site) {
    let (plane, id) = (eu.plane, eu.await_pending(&["operator"]));
    assert_eq!(
        in_berlin(plane, &["status", "-A"]),
        "NAMESPACE   NAME   PHASE     RUNNING   PENDING    WAITS FOR   NEXT WINDOW\n\
         awx         lab    Current   2.18.0    -          -           -\n\
         prod        eu     Held      2.18.0    2.19.1     approval    Sat 2027-01-02 02:00 CET\n\
         prod        us     Held      2.18.0    1 change   approval    Sat 2027-01-02 02:00 CET\n"
    );
    let page = in_berlin(plane, &["status", "eu", "-n", "prod"]);
    assert_says(
        &page,
        &[
            "Pin:          defer, from the policy prod\n",
            "Running:      operator 2.18.0, AWX 24.5.0, healthy since Fri 2027-01-01 13:00 CET\n",
            &format!(
                "Pending:      {id}, since Fri 2027-01-01 13:00 CET\n  Changes:    operator 2.18.0 -> 2.19.1\n"
            ),
            "  Operator:   locked out",
            "Next:         awx-guard approve eu -n prod --upgrade ",
        ],
    );
    assert_says(
        &eu.cli("status", &["-o", "wide"]).ok(),
        &["CHANGES", "defer", &id, "operator 2.18.0 -> 2.19.1"],
    );
    let object = eu.cli("status", &["-o", "json"]).json();
    assert_eq!((&object["kind"], &object["status"]), (&json!("AWXRollout"), &eu.status("")));
    assert_eq!(yaml(&eu.cli("status", &["-o", "yaml"]).ok()), object);
    assert_eq!(plane.cli(&["status", "-A", "-o", "json"]).json()["items"][1], object);
    assert_says(&plane.kubectl(&["get", "awxrollouts", "-A"]).ok(), &["WAITS FOR", "Held", &id]);
}

fn instances_are_chosen_as_in_kubectl(lab: &Site) {
    let cli = |line: &str| run_line(lab.plane, line);
    assert_eq!(cli("status -A -l region=us -o name").ok(), "awx.awx.ansible.com/us\n");
    assert_eq!(
        cli("status awx.awx.ansible.com/us eu -n prod --context e2e").ok().matches("Instance:").count(),
        2
    );
    assert_says(&cli("status -n awx").ok(), &["Instance:     awx/lab", "awx-guard pin lab -n awx"]);
    assert_says(&exits(0, cli("status")), &["found no AWX in the namespace default"]);
    assert_says(&exits(2, cli("pin eu typo -n prod")), &["no AWX named typo"]);
    assert_says(&exits(2, cli("pin -n prod")), &["pass --all", "eu, us"]);
    assert_says(&exits(2, cli("unpin -A")), &["--all"]);
    assert_says(&exits(2, cli("status -A -l =")), &["cannot list awxs"]);

    let pin = || lab.awx()["metadata"]["annotations"]["awx-guard.dev/pin"].clone();
    assert_says(&cli("pin -n awx --dry-run").ok(), &["awx/lab pinned: defer (dry run)"]);
    assert_eq!(pin(), Value::Null);
    assert_says(&cli("pin -n awx --mode reject").ok(), &["awx/lab pinned: reject", "is refused until"]);
    assert_eq!(pin(), "reject");
    assert_says(
        &cli("unpin -n prod -l region=eu --dry-run").ok(),
        &["starts at once: operator 2.18.0 -> 2.19.1"],
    );
    assert_says(&cli("unpin -n awx").ok(), &["awx/lab unpinned"]);
    assert_eq!(pin(), Value::Null);
    assert_says(&exits(1, cli("cancel -n awx")), &["nothing to cancel"]);
    assert_says(&cli("cancel -n awx --all").ok(), &["nothing to cancel"]);
}

fn a_tenant_sees_what_it_may(eu: &Site) {
    let (plane, account) = (eu.plane, eu.plane.api.as_service_account("prod/tenant"));
    let kubeconfig = plane.kubeconfig("tenant", &account);
    let as_tenant = |command| eu.cli(command, &["--kubeconfig", kubeconfig.to_str().unwrap()]);
    eu.kubectl("create role reader --verb=get,list --resource=awxs,awxrollouts").ok();
    eu.kubectl("create rolebinding reader --role=reader --serviceaccount=prod:tenant").ok();
    let page = eventually("the role", || Some(as_tenant("status")).filter(|output| output.status == 0)).ok();
    assert_says(
        &page,
        &["Pin:          defer\n", "Policies:     unknown", "Paused:       unknown", "--upgrade"],
    );
    assert_says(&exits(1, as_tenant("unpin")), &["forbidden"]);

    let approve = || eu.cli("approve", &["--upgrade", "--kubeconfig", kubeconfig.to_str().unwrap()]);
    assert_says(&exits(1, approve()), &["forbidden"]);
    eu.kubectl("create rolebinding approver --clusterrole=awx-guard-approver --serviceaccount=prod:tenant")
        .ok();
    eventually("the role", || approve().status == 0);
    eu.expect("/pending/reason", "Window");
    assert_says(&exits(2, as_tenant("cancel")), &["cannot list awxpolicies", "nothing was cancelled"]);
    eu.cli("cancel", &[]).ok();
    eu.expect("/pending/reason", "Approval");
}

fn approve_says_what_it_releases(eu: &Site, us: &Site) {
    let (plane, id) = (eu.plane, eu.await_pending(&["operator"]));
    assert_eq!(
        eu.cli("approve", &["--upgrade", "--dry-run"]).ok(),
        format!(
            "prod/eu approved: {id} (dry run)\n  operator 2.18.0 -> 2.19.1\n  AWX 24.5.0 -> 24.6.1, Postgres 15\n  \
             AWX is down until its new pods are ready, and running jobs end.\n  \
             AWX migrates the database's schema. Only a restore from a backup undoes that.\n  \
             Its policy also makes it wait for: an open window. --now skips that.\n"
        )
    );
    // One that is declined does not stop the others.
    let all = plane.cli(&["approve", "-A", "--all"]);
    assert_says(&all.stdout, &["awx/lab has nothing pending", "prod/us approved", "spec.hostname"]);
    assert_says(&exits(1, all), &["prod/eu is not approved", "awx-guard approve eu -n prod --upgrade"]);
    us.expect("/pending/reason", "Window");
    assert_eq!(eu.request(), json!({"cancellation": {"id": id, "by": "admin", "withdrawn": []}}));

    eu.cli("approve", &["--upgrade", "--no-drain"]).ok();
    eu.cli("approve", &["--upgrade"]).ok();
    assert_eq!(eu.request(), json!({"approval": {"id": id, "by": "admin", "now": false, "noDrain": false}}));
}

fn waiting_ends_as_the_rollout_does(eu: &Site, us: &Site) {
    let late = exits(1, us.cli("approve", &["--wait", "--timeout", "2s"]));
    assert_says(&late, &["gave up after 2s; the approval stands"]);

    let wait_while = |site: &Site, flags: &[&str], meanwhile: &dyn Fn(), status| {
        site.cli("cancel", &[]).ok();
        site.expect("/pending/reason", "Approval");
        let mut approve = site.start_cli("approve", &[flags, &["--wait"]].concat());
        eventually("the approval", || site.status("/pending/reason") != "Approval");
        approve.await_output(&format!("{} waits for ", site.id));
        meanwhile();
        assert_eq!(approve.wait().code(), Some(status));
        approve.output()
    };
    assert_says(&wait_while(us, &[], &|| drop(us.cli("cancel", &[])), 1), &["was cancelled"]);
    let edit = || drop(us.edit(json!({"hostname": "other.example.org"})).ok());
    assert_says(&wait_while(us, &[], &edit, 1), &["is pending in its place"]);
    let done = wait_while(eu, &["--upgrade", "--now"], &|| eu.roll_when_released(NEW), 0);
    assert_says(&done, &["prod/eu completed: r"]);
    assert_says(&eu.cli("status", &[]).ok(), &["History:", "Completed   admin   operator 2.18.0 -> 2.19.1"]);
}
