//! One operator upgrade goes through six instances in two policies.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;

use super::*;
use crate::harness::api::Task;

/// Notes the most instances that ever held a slot at once, by namespace.
pub(super) fn watch_slots(plane: &ControlPlane) -> (Arc<Mutex<BTreeMap<String, usize>>>, Task) {
    let peaks = Arc::new(Mutex::new(BTreeMap::<String, usize>::new()));
    let (noted, mut busy) = (peaks.clone(), BTreeSet::new());
    let watch = plane.api.watch(Kind::AwxRollout, "", move |change| {
        let (id, phase) = (id_of(&change.object), &change.object["status"]["phase"]);
        let namespace = split(&id).0.to_owned();
        if phase == "Current" || phase == "Held" {
            busy.remove(&id)
        } else {
            busy.insert(id)
        };
        let count = busy.iter().filter(|id| split(id).0 == namespace).count();
        noted.lock().entry(namespace).and_modify(|peak| *peak = count.max(*peak)).or_insert(count);
    });
    (peaks, watch)
}

/// Each instance's phase, or what it is held for, in alphabetical order.
#[track_caller]
pub(super) fn await_states<const N: usize>(sites: &[Site; N], expected: [&str; N]) {
    let states = || {
        let mut states = sites.each_ref().map(|site| {
            let status = site.status("");
            let state =
                if status["phase"] == "Held" { &status["pending"]["reason"] } else { &status["phase"] };
            state.as_str().unwrap().to_owned()
        });
        states.sort();
        states
    };
    eventually_eq("the states", states, expected);
}

#[track_caller]
fn stay<const N: usize>(sites: &[Site; N], expected: [&str; N]) {
    await_states(sites, expected);
    let phases = || sites.each_ref().map(|site| (site.status("/phase"), site.status("/history")));
    let before = phases();
    consistently("the phases to stay", || phases() == before);
}

fn in_phase<'s, 'a>(sites: &'s [Site<'a>], phase: &str) -> &'s Site<'a> {
    sites.iter().find(|site| site.status("/phase") == phase).unwrap()
}

#[test]
fn a_fleet_upgrades_in_order_in_its_windows_and_stops_at_a_stall() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    let at = |time: &str| plane.set_time(time.parse().unwrap());
    at("2027-03-26T12:00:00Z");
    tier(&plane, "staging", json!({"rollout": {"pin": "defer", "maxConcurrent": 2}}));
    // In Berlin, 02:30 does not exist on 28 March, and comes twice on 31 October.
    let window = json!({"schedule": "30 2 * * SUN", "duration": "40m", "timeZone": "Europe/Berlin"});
    let rollout = json!({
        "pin": "reject", "approve": NEW, "maxConcurrent": 1, "after": ["staging"], "soak": "24h",
        "windows": [window], "stallTimeout": "30m",
    });
    tier(&plane, "production", json!({"rollout": rollout}));
    let [staging, production] = ["staging", "production"].map(|tier| {
        ["a", "b", "c"].map(|name| Site::install(&plane, awx(&format!("{tier}/{name}"), json!({}))))
    });
    let next_window = |time: &str| {
        let waiting = production.iter().filter(|site| site.status("/pending/reason") == "Window");
        waiting.for_each(|site| site.expect("/pending/nextWindow", time));
    };
    let (peaks, _watch) = watch_slots(&plane);
    eventually_eq(
        "the count",
        || plane.api.get(Kind::AwxPolicy, "production")["status"]["instances"].clone(),
        3,
    );

    let operator = Operator::new(&plane, NEW).watch();
    await_states(&staging, ["Approval"; 3]);
    await_states(&production, ["Order"; 3]);
    operator.wait_after_door(true);
    set_rollout(&plane, "staging", json!({"approve": NEW}));
    stay(&staging, ["Rolling", "Rolling", "Slot"]);
    await_states(&production, ["Order"; 3]);
    operator.wait_after_door(false);
    await_states(&staging, ["Current"; 3]);

    await_states(&production, ["Soak"; 3]);
    at("2027-03-27T11:59:59Z");
    stay(&production, ["Soak"; 3]);
    at("2027-03-27T12:00:00Z");
    await_states(&production, ["Window"; 3]);
    next_window("2027-03-28T01:00:00Z");
    at("2027-03-28T00:59:59Z");
    stay(&production, ["Window"; 3]);

    // The first never becomes ready.
    plane.kubelet.keep_unready(|pod| {
        let metadata = &pod["metadata"];
        metadata["namespace"] == "production"
            && metadata["labels"]["app.kubernetes.io/operator-version"] == NEW
    });
    at("2027-03-28T01:00:00Z");
    await_states(&production, ["Rolling", "Slot", "Slot"]);
    let first = in_phase(&production, "Rolling");
    first.expect("/rolling/run", "Succeeded");
    stay(&production, ["Rolling", "Slot", "Slot"]);
    assert_says(&exits(1, first.cli("cancel", &[])), &["cannot be cancelled"]);
    at("2027-03-28T01:30:00Z");
    stay(&production, ["Slot", "Slot", "Stalled"]);
    first.await_event(&["RolloutStalled", "awx-guard cancel"]);
    assert_says(
        &first.cli("status", &[]).ok(),
        &["Stalled", "no progress", "is not ready", "awx-guard cancel"],
    );
    assert_says(&exits(1, first.cli("approve", &["--wait"])), &["has stalled"]);

    // Cancelled, it waits for a new approval in spite of the policy's.
    at("2027-03-28T01:40:00Z");
    await_states(&production, ["Stalled", "Window", "Window"]);
    next_window("2027-04-04T00:30:00Z");
    let id = first.status("/rolling/id");
    assert_says(&first.cli("cancel", &[]).ok(), &["cancelled", "slot is free"]);
    await_states(&production, ["Approval", "Window", "Window"]);
    assert_eq!((first.status("/pending/id"), first.status("/history/0/result")), (id, json!("Cancelled")));
    plane.kubelet.ready_all();

    // The second starts as the window closes and finishes after it. The repeated hour does not open it again.
    at("2027-10-31T00:29:59Z");
    next_window("2027-10-31T00:30:00Z");
    stay(&production, ["Approval", "Window", "Window"]);
    operator.wait_after_door(true);
    at("2027-10-31T01:09:59Z");
    await_states(&production, ["Approval", "Rolling", "Slot"]);
    at("2027-10-31T01:35:00Z");
    await_states(&production, ["Approval", "Rolling", "Window"]);
    operator.wait_after_door(false);
    stay(&production, ["Approval", "Current", "Window"]);
    next_window("2027-11-07T01:30:00Z");

    at("2027-11-07T01:30:00Z");
    await_states(&production, ["Approval", "Current", "Current"]);
    at("2027-11-08T12:00:00Z");
    first.cli("approve", &["--upgrade", "--now", "--wait", "--timeout", "2m"]).ok();

    staging.iter().chain(&production).for_each(|site| site.await_current(NEW));
    assert_eq!(*peaks.lock(), [("production".into(), 1), ("staging".into(), 2)].into());
    let history = production.iter().flat_map(|site| site.status("/history").as_array().unwrap().clone());
    let starts: BTreeSet<_> = history.map(|past| past["startedAt"].as_str().unwrap().to_owned()).collect();
    let expected =
        ["2027-03-28T01:00:00Z", "2027-10-31T01:09:59Z", "2027-11-07T01:30:00Z", "2027-11-08T12:00:00Z"];
    assert_eq!(Vec::from_iter(starts), expected);
}

#[test]
fn a_slot_comes_free_when_its_instance_leaves_the_policy_and_the_next_is_checked_at_its_turn() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    tier(&plane, "prod", json!({"rollout": {"pin": "defer", "approve": NEW, "maxConcurrent": 1}}));
    let [moved, deleted, broken, last] = ["a", "b", "c", "d"].map(|namespace| {
        plane.create_namespace(namespace, json!({"tier": "prod"}));
        Site::install(&plane, awx(&format!("{namespace}/demo"), json!({})))
    });
    moved.run(NEW).refused_at(Step::Door);
    moved.expect("/phase", "Rolling");
    for site in [&deleted, &broken, &last] {
        site.knock(NEW, &["operator"]);
        site.expect("/pending/reason", "Slot");
    }
    plane.api.create(&restore_into("c/copy", "other")).ok();

    plane.api.patch(Kind::Namespace, "a", json!({"metadata": {"labels": {"tier": null}}})).ok();
    deleted.expect("/phase", "Rolling");
    last.stays_held("Slot");

    plane.api.delete(Kind::Awx, &deleted.id).ok();
    last.expect("/phase", "Rolling");
    broken.await_event(&["CheckFailed", "upgrade-restore-leftover"]);
    assert_eq!(broken.status("/phase"), "Held");
}
