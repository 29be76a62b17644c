//! What a policy may say, and how it binds its instances.

use super::{
    waves::{await_states, watch_slots},
    *,
};

#[test]
fn policies_are_checked_and_bind_their_instances() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    tier(&plane, "fleet", json!({"rollout": {"maxConcurrent": 1}}));
    let sites = ["a", "b"].map(|name| Site::install(&plane, awx(&format!("fleet/{name}"), json!({}))));
    a_bad_policy_is_refused_with_the_path(&plane);
    new_templates_take_turns_without_a_pin(&sites);
    an_instance_cannot_loosen_a_strict_policy(&sites[0]);
    a_broken_order_holds_and_says_so(&sites[1]);

    plane.kubectl(&["apply", "--dry-run=server", "--validate=strict", "-f", "examples/policies"]).ok();
}

fn a_bad_policy_is_refused_with_the_path(plane: &ControlPlane) {
    let window = |schedule, zone| json!({"rollout": {"windows": [{"schedule": schedule, "duration": "1h", "timeZone": zone}]}});
    let task = |pod| json!({"podTemplates": {"task": {"spec": pod}}});
    for (spec, said) in [
        (window("0 2 * * SATURN", "UTC"), "spec.rollout.windows[0].schedule"),
        (window("0 2 * * SAT", "Europe/Berln"), "spec.rollout.windows[0].timeZone"),
        (json!({"rollout": {"soak": "a day"}}), "spec.rollout.soak"),
        (json!({"rollout": {"approve": "yes"}}), "spec.rollout.approve"),
        (json!({"rollout": {"pin": "hold"}}), "spec.rollout.pin"),
        (json!({"rollout": {"maxConcurrent": 0}}), "spec.rollout.maxConcurrent"),
        (json!({"defaults": {"ipv6_disable": true}}), "spec.defaults.ipv6_disable"),
        (json!({"defaults": {"replicas": "two"}}), "spec.defaults.replicas"),
        (json!({"rules": {"no-such-rule": "deny"}}), "spec.rules.no-such-rule"),
        (json!({"selector": {"matchExpressions": [{"key": "a", "operator": "Is"}]}}), "spec.selector"),
        (task(json!({"containers": [{"image": "nameless"}]})), "spec.podTemplates.task.spec.containers[0]"),
        (
            task(
                json!({"containers": [{"name": "task", "volumeMounts": [{"name": "none", "mountPath": "/x"}]}]}),
            ),
            "spec.podTemplates.task",
        ),
    ] {
        let reply = plane.api.create(&policy("bad", spec));
        assert!(!reply.is_ok(), "a mistake in {said} was stored");
        assert_says(&reply.message(), &[said]);
    }
}

fn new_templates_take_turns_without_a_pin(sites: &[Site; 2]) {
    let plane = sites[0].plane;
    let (peaks, _watch) = watch_slots(plane);
    let label =
        |site: &Site| site.deployment("-task")["spec"]["template"]["metadata"]["labels"]["team"].clone();
    plane.kubelet.keep_unready(|pod| pod["metadata"]["labels"]["team"] == "ops");
    let templates = json!({"task": {"metadata": {"labels": {"team": "ops"}}}});
    plane.api.patch(Kind::AwxPolicy, "fleet", json!({"spec": {"podTemplates": templates}})).ok();
    await_states(sites, ["Rolling", "Slot"]);

    // The one that waits is neither paused nor shut to the operator, whose run keeps the old overlay.
    let second = sites.iter().find(|site| site.status("/phase") == "Held").unwrap();
    let pods = second.pods();
    second.run(OLD).completed();
    second.stays_held("Slot");
    assert_eq!((label(second), second.pods()), (Value::Null, pods));
    assert_eq!(second.deployment("-task")["spec"]["paused"], Value::Null);

    plane.kubelet.ready_all();
    await_states(sites, ["Current"; 2]);
    assert_eq!(sites.each_ref().map(label), ["ops"; 2]);
    assert_eq!(peaks.lock()["fleet"], 1);
}

fn an_instance_cannot_loosen_a_strict_policy(site: &Site) {
    let own_pin = || site.awx()["metadata"]["annotations"]["awx-guard.dev/pin"].clone();
    set_rollout(site.plane, "fleet", json!({"pin": "reject"}));
    site.expect("/pin", "reject");
    assert_says(&site.cli("unpin", &[]).ok(), &["unpinned", "overrides the policy fleet"]);
    assert_eq!(own_pin(), "off");
    site.expect("/pin", "off");

    site.plane.api.patch(Kind::AwxPolicy, "fleet", json!({"spec": {"allowOverrides": false}})).ok();
    site.expect("/pin", "reject");
    assert_says(&exits(1, site.cli("unpin", &[])), &["stays pinned as reject by the policy fleet"]);
    assert_says(&exits(1, site.cli("pin", &["--mode", "defer"])), &["allowOverrides is false"]);
    assert_says(&site.annotate("approve", NEW).warnings.concat(), &["has no effect"]);
    site.knock(NEW, &["operator"]);
    site.stays_held("Approval");
    site.cli("approve", &["--upgrade"]).ok();
    site.roll_when_released(NEW);
}

fn a_broken_order_holds_and_says_so(site: &Site) {
    let says = |text: &str| {
        eventually(text, || site.status("/pending/message").to_string().contains(text));
        assert_eq!(site.status("/pending/reason"), "InvalidPolicy");
    };
    set_rollout(site.plane, "fleet", json!({"approve": NEW, "after": ["canary"]}));
    site.knock(NEW, &["operator"]);
    says("unknown policy canary");
    tier(site.plane, "canary", json!({"rollout": {}}));
    says("selects no instance");
    set_rollout(site.plane, "canary", json!({"after": ["fleet"]}));
    says("cyclic");

    // An instance of the earlier policy does not wait for itself.
    let everywhere = json!({"spec": {"namespaceSelector": null, "rollout": {"after": null}}});
    site.plane.api.patch(Kind::AwxPolicy, "canary", everywhere).ok();
    site.roll_when_released(NEW);
}
