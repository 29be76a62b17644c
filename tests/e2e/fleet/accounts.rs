//! Who counts as the operator.

use super::*;

const VERSION: &str = "app.kubernetes.io/operator-version";

#[test]
fn a_renamed_operator_is_held_and_no_other_account_is_taken_for_it() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    other_tools_are_people(&Site::install(&plane, pinned("awx/tools", "reject")));
    renamed_operators_are_held(&Site::install(&plane, pinned("awx/renamed", "defer")));
}

fn other_tools_are_people(site: &Site) {
    let restart = json!({"metadata": {"annotations": {"by": "a tool"}}});
    let old_label = json!({"metadata": {"labels": {VERSION: "2.10.0"}}});
    let mut sync = old_label.clone();
    sync["spec"] = json!({"template": restart});
    // The operator is in a run, as it mostly is while it is refused.
    let run = site.operator.run_until(&site.id, Step::Start);
    for (account, program) in [
        ("kube-system/helm-awx-operator", "helm"),
        ("awx/kustomize-controller", "kustomize-controller"),
        ("awx/argocd-application-controller", "argocd-controller"),
        ("awx/velero", "velero-server"),
        ("awx/deployer", "kubectl"),
    ] {
        let tool = Operator::with_account(site.plane, OLD, account).api.with_user_agent(program);
        tool.patch(Kind::Awx, &site.id, old_label.clone()).ok();
        for (kind, suffix) in [(Kind::Deployment, "-web"), (Kind::StatefulSet, "-postgres-15")] {
            let message = tool.patch(kind, &site.part(suffix), sync.clone()).refused();
            assert!(message.contains("awx-guard unpin"), "{account}: {message}");
        }
        site.plane.api.patch(Kind::Awx, &site.id, json!({"metadata": {"labels": {VERSION: OLD}}})).ok();
    }
    let other = Operator::with_account(site.plane, OLD, "awx/secrets-operator-controller-manager");
    let other = other.api.with_user_agent("manager");
    assert_says(&other.patch(Kind::Deployment, &site.part("-web"), sync).refused(), &["awx-guard unpin"]);
    run.finish().completed();
    assert_eq!((site.status("/phase"), site.status("/pending")), (json!("Current"), Value::Null));
}

fn renamed_operators_are_held(site: &Site) {
    site.edit(json!({"hostname": "awx.example.org"})).ok();
    let template = |by| json!({"spec": {"template": {"metadata": {"annotations": {"by": by}}}}});
    for name in ["ascender-operator", "team-awx-operator", "acme", "helm"] {
        let operator = Operator::with_account(site.plane, OLD, &format!("awx/{name}-controller-manager"));
        operator.run(&site.id).refused_at(Step::Door);
        operator.api.patch(Kind::StatefulSet, &site.part("-postgres-15"), template(name)).ok();
    }
    // Under a name that says nothing, its version still gives it away.
    let unnamed = Operator::with_account(site.plane, NEW, "awx/robot");
    let run = unnamed.run_until(&site.id, Step::Start);
    unnamed.api.patch(Kind::StatefulSet, &site.part("-postgres-15"), template("robot")).ok();
    run.finish().refused_at(Step::Door);
    // Under a name that sounds like a tool's, its field manager does. Real runs are seconds apart.
    await_a_later_second(&site.plane.api.get(Kind::Awx, &site.id));
    await_a_later_second(&site.plane.api.get(Kind::StatefulSet, &site.part("-postgres-15")));
    let misleading = Operator::with_account(site.plane, NEW, "awx/gitops-awx-operator");
    misleading.run(&site.id).refused_at(Step::Door);
    misleading.api.patch(Kind::StatefulSet, &site.part("-postgres-15"), template("gitops")).ok();

    // k3s answers a refusal of its Helm job by installing the chart anew.
    let helm = Operator::with_account(site.plane, OLD, "kube-system/helm-awx-operator");
    helm.api.with_user_agent("helm").patch(Kind::Awx, &site.id, json!({})).ok();
}
