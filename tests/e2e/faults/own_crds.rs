//! The guard's own CRDs, when they are deleted.

use super::*;

const POLICIES: &str = "awxpolicies.awx-guard.dev";
const ROLLOUTS: &str = "awxrollouts.awx-guard.dev";
const CRD: Kind = Kind::CustomResourceDefinition;

#[test]
fn the_guards_own_crds_are_deleted_only_on_purpose() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let mut guard = Guard::running(&plane);
    let try_to_delete = |crd| api.send(Method::DELETE, &CRD.path(crd), &json!({"dryRun": ["All"]}));
    // Nothing would be lost yet.
    for crd in [POLICIES, ROLLOUTS] {
        try_to_delete(crd).ok();
    }

    api.apply(&policy("all", json!({"rollout": {"pin": "defer"}}))).ok();
    api.apply(&awx("awx/demo", json!({}))).ok();
    for (crd, example) in [(POLICIES, "such as all"), (ROLLOUTS, "such as awx/demo")] {
        let message = api.delete(CRD, crd).refused();
        let way_out = format!("kubectl annotate crd {crd} awx-guard.dev/allow-delete=true");
        assert!(message.contains(example) && message.contains(&way_out), "{message}");
    }

    // With no guard running they cannot be deleted by accident either, and can still be written.
    guard.kill();
    for crd in [POLICIES, ROLLOUTS] {
        assert!(api.delete(CRD, crd).message().contains("failed calling webhook"));
        plane.kubectl(&["annotate", "crd", crd, "awx-guard.dev/allow-delete=true"]).ok();
        api.delete(CRD, crd).ok();
        eventually("the CRD to go", || api.find(CRD, crd).is_none());
    }
    install_manifests(&plane);
}
