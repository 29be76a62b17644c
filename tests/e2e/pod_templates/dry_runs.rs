//! A dry run that fails for a cause other than the pod template.

use reqwest::Method;
use serde_json::{Value, json};

use super::{AWX, POSTGRES, WEB, install, record, template};
use crate::harness::*;

fn spec(pool: &str) -> Value {
    let template = json!({"spec": {"nodeSelector": {"pool": pool}}});
    json!({"web_pod_template": template, "postgres_pod_template": template})
}

/// Waits until the API server's answer to a dry run holds `text`. An empty text stands for success.
fn await_dry_runs(plane: &ControlPlane, text: &str) {
    let probe = yaml("{metadata: {name: probe}, template: {spec: {containers: [{name: a, image: a}]}}}");
    eventually("the dry run's answer", || {
        let reply = plane.api.send(Method::POST, "/api/v1/namespaces/awx/podtemplates?dryRun=All", &probe);
        if reply.is_ok() == text.is_empty() && reply.message().contains(text) { Ok(()) } else { Err(reply) }
    });
}

#[test]
fn a_template_that_cannot_be_tried_is_refused_and_workloads_keep_what_they_have() {
    let plane = ControlPlane::start();
    let _guard = Guard::running(&plane);
    let operator = Operator::new(&plane, "2.18.0");
    install(&plane, &operator);
    plane.api.apply(&awx(AWX, spec("old"))).ok();
    operator.install(AWX);
    let pools =
        || [WEB, POSTGRES].map(|found| template(&plane, found)["spec"]["nodeSelector"]["pool"].clone());
    assert_eq!(pools(), ["old", "old"]);

    let rule = yaml("{apiGroups: [''], apiVersions: [v1], resources: [podtemplates], operations: [CREATE]}");
    let _webhook = webhook::register(&plane, "strict", json!({"rules": [rule]}), |object| {
        let code = match object["template"]["spec"]["nodeSelector"]["pool"].as_str() {
            Some("slow") => return None,
            Some("hunter2") => 422,
            _ => 400,
        };
        Some(json!({"allowed": false, "status": {"code": code, "message": format!("no: {object}")}}))
    });
    await_dry_runs(&plane, "strict.example.com");
    for (pool, cause) in
        [("hunter2", "strict.example.com"), ("new", "strict.example.com"), ("slow", "no answer")]
    {
        let message = plane.api.apply(&awx(AWX, spec(pool))).refused();
        assert!(message.contains(cause) && message.contains("Try again"), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
    plane.api.delete(Kind::MutatingWebhookConfiguration, "strict").ok();

    let quotas = "/api/v1/namespaces/awx/resourcequotas";
    plane
        .api
        .send(
            Method::POST,
            quotas,
            &yaml("{metadata: {name: none}, spec: {hard: {count/podtemplates: '0'}}}"),
        )
        .ok();
    // No controller here does that.
    let counted = yaml("status: {hard: {count/podtemplates: '0'}, used: {count/podtemplates: '0'}}");
    plane.api.send(Method::PATCH, &format!("{quotas}/none/status"), &counted).ok();
    await_dry_runs(&plane, "quota");
    let site = policy("site", json!({"podTemplates": {"web": {"spec": {"hostname": "site"}}}}));
    for write in [awx(AWX, spec("new")), site] {
        let message = plane.api.apply(&write).refused();
        assert!(message.contains("quota") && message.contains("namespace awx"), "{message}");
    }

    // A restore brings new templates past the check, and an upgrade brings a new base.
    operator.api.patch(Kind::Awx, AWX, json!({"spec": spec("new")})).ok();
    let operator = operator.at("2.19.1");
    operator.install(AWX);
    assert_eq!(pools(), ["old", "old"]);
    assert!(template(&plane, WEB).to_string().contains("24.6.1"));
    assert!(plane.events(AWX).iter().any(|event| event.contains("quota")), "{:?}", plane.events(AWX));

    // The way back needs no dry run.
    plane.api.patch(Kind::Awx, AWX, json!({"spec": {"postgres_pod_template": null}})).ok();
    operator.install(AWX);
    assert_eq!(record(&plane, POSTGRES), Value::Null);

    plane.api.send(Method::DELETE, &format!("{quotas}/none"), &json!({})).ok();
    await_dry_runs(&plane, "");
    plane.api.apply(&awx(AWX, spec("newer"))).ok();
    operator.install(AWX);
    assert_eq!(pools(), ["newer", "newer"]);
}
