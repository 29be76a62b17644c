//! Statuses that an earlier or a later release has written.

use super::*;

const CRD: &str = "awxrollouts.awx-guard.dev";

/// As a later release might: every list of allowed values is gone.
fn open_enums(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            fields.remove("enum");
            fields.values_mut().for_each(open_enums);
        }
        Value::Array(items) => items.iter_mut().for_each(open_enums),
        _ => {}
    }
}

#[test]
fn a_value_from_a_later_release_loses_nothing() {
    let plane = ControlPlane::start();
    let mut guard = guarded(&plane);
    let (api, site) = (&plane.api, Site::install(&plane, pinned("awx/demo", "defer")));
    let store = |status: Value| {
        eventually("the CRD to take the value", || {
            api.patch_status(Kind::AwxRollout, &site.id, status.clone()).into_result()
        });
    };
    site.knock(NEW, &["operator"]);
    let mut crd = api.get(Kind::CustomResourceDefinition, CRD);
    open_enums(&mut crd["spec"]);
    api.patch(Kind::CustomResourceDefinition, CRD, json!({"spec": crd["spec"]})).ok();

    // Where the guard only keeps a value, or writes it anew, it goes on.
    let past = json!({
        "id": "r0123456789a", "operatorVersion": OLD, "changes": [], "releasedBy": "Schedule", "result": "RolledBack",
        "startedAt": "2026-01-01T00:00:00Z", "endedAt": "2026-01-01T01:00:00Z",
    });
    store(json!({"phase": "Checking", "pending": {"reason": "Freeze"}, "history": [past]}));
    site.expect("/phase", "Held");
    assert_eq!(site.status("/history"), json!([past]));
    assert_says(&site.cli("status", &[]).ok(), &["RolledBack"]);
    site.stays_held("Approval");
    site.cli("approve", &["--upgrade"]).ok();
    site.expect("/phase", "Rolling");

    // Where it would have to act on the value, it leaves all as it is.
    store(json!({"rolling": {"run": "Verifying"}}));
    let status = site.status("");
    guard.restart();
    site.await_event(&["StatusUnreadable", "status.rolling"]);
    assert_says(&site.cli("status", &[]).ok(), &["cannot read status.rolling"]);
    site.run(NEW).refused_at(Step::Door);
    assert_eq!(site.status(""), status);

    store(json!({"rolling": {"run": "Awaited"}}));
    site.roll(NEW);
    assert_eq!(site.status("/history/1"), past);
}

#[test]
fn a_field_that_an_earlier_release_counted_as_a_restart_holds_nothing() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    let site = Site::install(&plane, annotated(awx("awx/demo", json!({"web_replicas": 2})), "pin", "defer"));
    // The hashes of 2, and of `task_privileged`'s default.
    let fields = json!({"spec.web_replicas": "d4735e3a265e16ee", "spec.task_privileged": "fcbcf165908dd18a"});
    let healthy_since =
        eventually("it to be healthy", || Some(site.status("/healthySince")).filter(Value::is_string));
    plane.advance_time(jiff::SignedDuration::from_hours(1));
    plane.api.patch_status(Kind::AwxRollout, &site.id, json!({"running": {"fields": fields}})).ok();
    site.run(OLD).completed();
    site.expect("/running/fields", json!({}));
    assert_eq!((site.status("/phase"), site.status("/healthySince")), (json!("Current"), healthy_since));
}
