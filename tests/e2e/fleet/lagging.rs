//! A guard whose caches stand still, while its other requests are answered.

use super::*;

#[test]
fn caches_that_lag_give_no_slot_twice_and_shut_no_open_door() {
    let plane = ControlPlane::start();
    let mut guard = guarded(&plane);
    tier(&plane, "prod", json!({"rollout": {"pin": "defer", "maxConcurrent": 1}}));
    tier(&plane, "lab", json!({"rollout": {"pin": "defer"}}));
    let [first, second, lab] =
        ["prod/a", "prod/b", "lab/c"].map(|id| Site::install(&plane, awx(id, json!({}))));
    for site in [&first, &second] {
        site.knock(NEW, &["operator"]);
    }
    assert!(guard.terminate().success());
    start_without_watching(&plane, &mut guard, &["awxrollouts", "namespaces"]);

    // The cache shows both as held, and so offers the slot to the first.
    second.annotate("approve", NEW).ok();
    second.expect("/phase", "Rolling");
    first.annotate("approve", NEW).ok();
    gets_no_slot(&first);
    first.run(NEW).refused_at(Step::Door);
    second.run(NEW).completed();

    plane.api.patch(Kind::Namespace, "lab", json!({"metadata": {"labels": {"tier": null}}})).ok();
    lab.run(NEW).completed();
}

#[test]
fn a_slot_counts_in_a_policy_that_the_cache_does_not_know_to_select_its_instance() {
    let plane = ControlPlane::start();
    let mut guard = guarded(&plane);
    tier(&plane, "prod", json!({"rollout": {"pin": "defer", "maxConcurrent": 1}}));
    tier(&plane, "lab", json!({"rollout": {"pin": "defer"}}));
    let [prod, promoted] = ["prod/a", "lab/b"].map(|id| Site::install(&plane, awx(id, json!({}))));
    for site in [&prod, &promoted] {
        site.knock(NEW, &["operator"]);
    }
    assert!(guard.terminate().success());
    start_without_watching(&plane, &mut guard, &["namespaces"]);

    plane.api.patch(Kind::Namespace, "lab", json!({"metadata": {"labels": {"tier": "prod"}}})).ok();
    promoted.annotate("approve", NEW).ok();
    promoted.expect("/phase", "Rolling");
    prod.annotate("approve", NEW).ok();
    gets_no_slot(&prod);
}

#[test]
fn a_new_leader_whose_cache_lags_counts_the_slot_that_the_old_one_gave() {
    let plane = ControlPlane::start();
    install_manifests(&plane);
    let ([mut old, mut new], _service) = Guard::pair(&plane);
    old.start();
    tier(&plane, "prod", json!({"rollout": {"pin": "defer", "maxConcurrent": 1}}));
    let [first, second] = ["prod/a", "prod/b"].map(|id| Site::install(&plane, awx(id, json!({}))));
    for site in [&first, &second] {
        site.knock(NEW, &["operator"]);
    }
    // The watches that are open go on.
    start_without_watching(&plane, &mut new, &["awxrollouts"]);

    second.annotate("approve", NEW).ok();
    second.expect("/phase", "Rolling");
    assert!(old.terminate().success());
    first.annotate("approve", NEW).ok();
    gets_no_slot(&first);
}

#[test]
fn a_new_leader_counts_the_slot_of_an_instance_that_its_cache_lacks() {
    let plane = ControlPlane::start();
    let mut guard = guarded(&plane);
    tier(&plane, "prod", json!({"rollout": {"pin": "defer", "maxConcurrent": 1}}));
    let known = Site::install(&plane, awx("prod/a", json!({})));
    known.knock(NEW, &["operator"]);
    assert!(guard.terminate().success());
    start_without_watching(&plane, &mut guard, &["awxs"]);
    // AWXs are listed twice more in the first ten seconds.
    forbid(&plane, "list", &["awxs"]);
    let as_guard = plane.api.as_guard();
    eventually("lists to be refused", || as_guard.read(&Kind::Awx.collection("")).code == 403);

    // What an earlier leader would have left.
    plane.api.create(&awx("prod/b", json!({}))).ok();
    let mut rollout = plane.api.get(Kind::AwxRollout, "prod/a");
    let owner = json!({
        "apiVersion": "awx.ansible.com/v1beta1", "kind": "AWX", "name": "b", "controller": true,
        "uid": plane.api.get(Kind::Awx, "prod/b")["metadata"]["uid"],
    });
    rollout["metadata"] = json!({"namespace": "prod", "name": "b", "ownerReferences": [owner]});
    as_guard.create(&rollout).ok();
    let status = json!({"phase": "Rolling", "running": rollout["status"]["running"]});
    as_guard.patch_status(Kind::AwxRollout, "prod/b", status).ok();

    plane.api.patch(Kind::AwxPolicy, "prod", json!({"spec": {"rollout": {"approve": NEW}}})).ok();
    gets_no_slot(&known);
}

/// The cache offers it one again and again, so at times it waits for something else.
#[track_caller]
fn gets_no_slot(site: &Site) {
    site.expect("/pending/reason", "Slot");
    consistently("it to stay held", || site.status("/phase") == "Held");
}

/// It lists these once as it starts, and hears of no change.
fn start_without_watching(plane: &ControlPlane, guard: &mut Guard, resources: &[&str]) {
    forbid(plane, "watch", resources);
    guard.start();
    for resource in resources {
        let is_refused = |line: &str| line.contains("a watch failed") && line.contains(resource);
        eventually(&format!("the watch of {resource} to fail"), || guard.log().lines().any(is_refused));
    }
}

fn forbid(plane: &ControlPlane, verb: &str, resources: &[&str]) {
    for name in ["awx-guard", "awx-guard-instances"] {
        let mut role = plane.api.get(Kind::ClusterRole, name);
        let rules = role["rules"].as_array_mut().unwrap().iter_mut();
        for rule in rules.filter(|rule| resources.iter().any(|resource| rule["resources"][0] == *resource)) {
            rule["verbs"].as_array_mut().unwrap().retain(|allowed| allowed != verb);
        }
        plane.api.replace(&role).ok();
    }
}
