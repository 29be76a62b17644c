//! During a freeze no held rollout starts, unless someone says so on the record.

use jiff::SignedDuration;

use super::*;
use crate::fake_awx::FakeAwx;

#[test]
fn a_freeze_holds_what_is_approved_and_sends_back_what_prepares() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    plane.set_time("2027-12-19T22:00:00Z".parse().unwrap());
    tier(&plane, "prod", json!({"priority": 5, "rollout": {"pin": "defer", "freezes": []}}));
    let [drains, urgent] = [("prod/drains", 86400), ("prod/urgent", 0)]
        .map(|(id, timeout)| Site::install(&plane, awx(id, json!({"upgrade_drain_timeout": timeout}))));
    let free = Site::install(&plane, awx("awx/free", json!({})));
    let api = FakeAwx::behind_service(&plane, &drains.id);

    let apply = |freezes: &str| {
        let head = "{apiVersion: awx-guard.dev/v1alpha1, kind: AWXPolicy, metadata: {name: holidays}";
        plane.kubectl_with_input(
            &["apply", "-f", "-"],
            &format!("---\n{head}, spec: {{rollout: {{freezes: [{freezes}]}}}}}}"),
        )
    };
    assert_says(
        &apply("{from: 20.12.2027, until: 2028-01-02}").failed(),
        &["spec.rollout.freezes[0].from", "2027-12-20"],
    );
    let written = apply(
        "{from: 2027-12-20, until: 2027-12-31, timeZone: Europe/Berlin, reason: year end}, \
         {from: '2027-12-31 18:00 +01:00', until: '2028-01-03T08:00+01:00'}",
    );
    assert_says(&exits(0, written), &["`awx/free` is not frozen", "[freeze-holds-nothing]"]);

    let node = eventually("a node", || api.world().open().pop());
    api.world().start_job(&node);
    for site in [&drains, &urgent] {
        site.knock(NEW, &["operator"]);
    }
    drains.cli("approve", &["--upgrade", "--now"]).ok();
    eventually("the drain", || api.world().open().is_empty());
    plane.advance_time(SignedDuration::from_hours(1));
    drains.stays_held("Window");
    eventually("the node to take jobs", || !api.world().open().is_empty());
    drains.run(NEW).refused_at(Step::Door);
    assert_eq!(
        [drains.status("/pending/waitsFor"), drains.status("/pending/nextWindow")],
        ["Freeze", "2028-01-03T07:00:00Z"]
    );
    let frozen = "until Mon 2028-01-03 08:00 CET, by the freeze of the policy holidays (year end)";
    let page = commands::in_berlin(&plane, &["status", "drains", "-n", "prod"]);
    assert_says(&page, &[frozen, "approve drains -n prod --upgrade --now --ignore-freeze"]);
    assert_eq!(page.matches("2028-01-03").count(), 1, "{page}");
    assert_says(&commands::in_berlin(&plane, &["status", "-A"]), &["freeze until Mon 2028-01-03 08:00 CET"]);
    assert_says(&drains.cli("plan", &[]).ok(), &["It is approved. To follow it"]);
    free.roll(NEW);

    urgent.expect("/pending/freeze/policy", "holidays");
    assert_says(&urgent.cli("approve", &["--upgrade", "--now"]).ok(), &["--ignore-freeze skips that"]);
    urgent.await_event(&["RolloutApproved", "by admin with --now"]);
    urgent.stays_held("Window");
    urgent.cli("cancel", &["--reason", "wait"]).ok();
    urgent.await_event(&["RolloutCancelled", "by admin (wait)"]);
    // Release 0.1 patches the id, and leaves the rest of an earlier approval in place.
    let earlier =
        json!({"id": urgent.status("/pending/id"), "ignoreFreeze": true, "givenFor": "r0123456789a"});
    plane
        .api
        .patch(Kind::AwxRollout, &urgent.id, json!({"spec": {"approval": earlier, "cancellation": null}}))
        .ok();
    urgent.stays_held("Window");
    urgent.cli("approve", &["--upgrade", "--ignore-freeze", "--reason", "CVE"]).ok();
    urgent.roll_when_released(NEW);
    let approvals = urgent.cli("history", &["-o", "json"]).json()["rollouts"][0]["approvals"].take();
    let [first, last] = approvals.as_array().unwrap().as_slice() else { panic!("{approvals}") };
    assert_eq!(
        (&first["flags"], &last["flags"], &last["reason"]),
        (&Value::Null, &json!(["--ignore-freeze"]), &json!("CVE"))
    );

    plane.set_time("2028-01-03T06:59:59Z".parse().unwrap());
    drains.stays_held("Window");
    plane.advance_time(SignedDuration::from_secs(1));
    drains.expect("/phase", "Draining");

    plan_shows_when_it_ends(&urgent);
}

/// The command goes by the real time.
fn plan_shows_when_it_ends(site: &Site) {
    let windows = json!([{"schedule": "0 2 * * SAT", "duration": "4h"}]);
    set_rollout(
        site.plane,
        "holidays",
        json!({"freezes": [{"from": "2020-01-01", "until": "2099-12-31"}], "windows": windows}),
    );
    let plan = |output| {
        commands::in_berlin(site.plane, &["plan", "urgent", "-n", "prod", "--to", "2.20.0", "-o", output])
    };
    assert_says(
        &plan("text"),
        &["Frozen:       until Fri 2100-01-01 01:00 CET", "opens Sat 2100-01-02 03:00 CET"],
    );
    assert_says(&plan("table"), &["prod/urgent is frozen until Fri 2100-01-01"]);
    let planned: Value = serde_json::from_str(&plan("json")).unwrap();
    assert_eq!(planned["plans"][0]["freeze"], json!({"until": "2100-01-01T00:00:00Z", "policy": "holidays"}));
    assert_says(&site.cli("status", &[]).ok(), &["Frozen:       until"]);
}
