//! The pods of AWX's jobs: shaped if the guard can, and created whatever happens.

use std::thread;

use reqwest::Method;

use super::*;

fn team(name: &str) -> Value {
    json!({"metadata": {"labels": {"team": name}}})
}

/// Waits until the guard's cache gives a job's pod that team.
#[track_caller]
fn await_team(receptor: &Api, name: &str) {
    let label = || receptor.try_creating(&job_pod("awx")).ok()["metadata"]["labels"]["team"].take();
    eventually_eq("the team", label, name);
}

#[test]
fn each_instance_shapes_its_own_jobs_and_no_job_needs_the_guard() {
    let plane = ControlPlane::start();
    install_manifests(&plane);
    let mut guard = Guard::stopped(&plane);
    let relay = Relay::in_front_of(&plane, &mut guard);
    guard.start();
    await_extended_crd(&plane);
    // So soon after the CRD has changed, the guard's watch gets them without their templates.
    let sites = ["a", "b"].map(|name| {
        let object = awx(&format!("awx/{name}"), json!({"job_pod_template": team(name)}));
        Site::install(&plane, annotated(object, "pin", "reject"))
    });
    let [a, b] = sites.each_ref().map(Site::receptor);
    await_team(&a, "a");
    await_team(&b, "b");
    plane.create_namespace("elsewhere", json!({}));
    assert_eq!(b.create(&job_pod("elsewhere")).ok()["metadata"]["labels"]["team"], "b");
    let untouched = plane.api.create(&job_pod("awx")).ok();
    assert_eq!(untouched["metadata"]["labels"], job_pod("awx")["metadata"]["labels"]);

    no_other_pod_is_seen(&guard, &a);
    a_bad_template_is_refused_when_it_is_written(&sites[0]);
    a_new_template_restarts_nothing_and_may_set_what_the_api_server_derives_from(&sites[0], &a);
    a_template_that_does_not_fit_one_pod_is_skipped_with_an_event(&sites[0], &a);

    an_account_from_a_task_template_is_the_instances_too(&plane);

    // A request on the way would now outlast the webhook's timeout.
    relay.cut();
    assert_eq!(b.create(&job_pod("awx")).ok()["metadata"]["labels"]["team"], "b");
    relay.mend();

    let is_as_written = |pod: Value| {
        assert_eq!(
            [&pod["spec"], &pod["metadata"]["labels"]],
            [&untouched["spec"], &untouched["metadata"]["labels"]]
        );
    };
    guard.process().signal("STOP");
    is_as_written(b.create(&job_pod("awx")).ok());
    guard.kill();
    is_as_written(b.create(&job_pod("awx")).ok());

    guard.start();
    two_hundred_at_once_are_all_shaped(&plane, &b);
}

fn no_other_pod_is_seen(guard: &Guard, receptor: &Api) {
    let answers = || {
        let metrics = guard.admin("/metrics").message();
        let is_count =
            |line: &&str| line.starts_with("awx_guard_admission_requests_total") && line.contains(r#""Pod""#);
        BTreeSet::from_iter(metrics.lines().filter(is_count).map(str::to_owned))
    };
    let (before, mut other) = (answers(), job_pod("awx"));
    let of_awx = json!({
        "app.kubernetes.io/managed-by": "awx-operator", "app.kubernetes.io/component": "awx",
        "app.kubernetes.io/version": "24.6.1",
    });
    for labels in [json!({}), json!({"ansible-awx": "a"}), of_awx] {
        other["metadata"]["labels"] = labels;
        receptor.try_creating(&other).ok();
    }
    assert_eq!(answers(), before);
    receptor.try_creating(&job_pod("awx")).ok();
    assert_ne!(answers(), before);
}

fn a_bad_template_is_refused_when_it_is_written(site: &Site) {
    let worker =
        |fields: &str| json!({"spec": {"containers": [yaml(&format!("{{name: worker, {fields}}}"))]}});
    for (template, said) in [
        (worker("stdin: false"), "spec.containers[worker].stdin: cannot be changed"),
        (worker("volumeMounts: [{name: none, mountPath: /a}]"), "names no volume"),
        // Only the API server knows this one.
        (json!({"spec": {"dnsPolicy": "Sometimes"}}), "spec.dnsPolicy"),
    ] {
        assert_says(
            &site.edit(json!({"job_pod_template": template})).refused(),
            &["spec.job_pod_template", said],
        );
        for selector in [json!({}), json!({"matchLabels": {"selects": "nothing"}})] {
            let bad = policy("bad", json!({"selector": selector, "podTemplates": {"job": template}}));
            assert_says(&site.plane.api.create(&bad).refused(), &["spec.podTemplates.job", said]);
        }
    }
    let refusal = site.edit(json!({"backup_pod_template": {"spec": {"dnsPolicy": "Sometimes"}}})).refused();
    assert_says(&refusal, &["spec.backup_pod_template", "spec.dnsPolicy"]);
}

fn a_new_template_restarts_nothing_and_may_set_what_the_api_server_derives_from(site: &Site, receptor: &Api) {
    let (api, pods, running) = (&site.plane.api, site.pods(), site.status("/running"));
    let class = json!({"metadata": {"name": "jobs"}, "value": 1000, "preemptionPolicy": "Never"});
    api.send(Method::POST, "/apis/scheduling.k8s.io/v1/priorityclasses", &class).ok();
    let pod = json!({"priorityClassName": "jobs", "tolerations": [{"key": "jobs", "operator": "Exists"}]});
    api.create(&policy("all", json!({"podTemplates": {"job": {"spec": pod}, "backup": team("all")}}))).ok();
    site.edit(json!({"job_pod_template": team("new"), "backup_pod_template": team("new")})).ok();
    await_team(receptor, "new");
    let spec = eventually("the priority", || {
        Some(receptor.try_creating(&job_pod("awx")).body["spec"].take())
            .filter(|it| it["priorityClassName"] == "jobs")
    });
    assert_eq!((&spec["priority"], &spec["preemptionPolicy"]), (&json!(1000), &json!("Never")));
    let tolerated = spec["tolerations"].as_array().unwrap().iter().map(|it| it["key"].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(tolerated),
        ["jobs", "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"]
    );

    site.run(OLD).completed();
    consistently("nothing to be pending", || site.status("/phase") == "Current");
    assert_eq!((site.pods(), site.status("/running")), (pods, running));
    api.delete(Kind::AwxPolicy, "all").ok();
}

fn a_template_that_does_not_fit_one_pod_is_skipped_with_an_event(site: &Site, receptor: &Api) {
    let mut template = team("limited");
    template["spec"] = json!({"containers": [{"name": "worker", "resources": {"limits": {"cpu": "1"}}}]});
    site.edit(json!({"job_pod_template": template})).ok();
    await_team(receptor, "limited");
    let mut large = job_pod("awx");
    large["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "2".into();
    assert_eq!(receptor.create(&large).ok()["metadata"]["labels"]["team"], Value::Null);
    site.await_event(&["OverlayRejected", "A job pod", "requests.cpu: must not be above its limit"]);
}

fn an_account_from_a_task_template_is_the_instances_too(plane: &ControlPlane) {
    let spec = json!({"job_pod_template": team("c"), "task_pod_template": {"spec": {"serviceAccountName": "cloud"}}});
    Site::install(plane, awx("awx/c", spec));
    await_team(&Operator::with_account(plane, OLD, "awx/cloud").api, "c");
}

/// The benchmark does this within the shipped timeout, which a busy machine could miss.
fn two_hundred_at_once_are_all_shaped(plane: &ControlPlane, receptor: &Api) {
    let patient = r#"{"webhooks": [{"name": "job-pods.awx-guard.dev", "timeoutSeconds": 30}]}"#;
    plane.kubectl(&["patch", "mutatingwebhookconfiguration", "awx-guard", "-p", patient]).ok();
    await_team(receptor, "b");
    let shaped = thread::scope(|scope| {
        let create = || receptor.try_creating(&job_pod("awx")).ok()["metadata"]["labels"]["team"] == "b";
        let sent = Vec::from_iter((0..200).map(|_| scope.spawn(create)));
        sent.into_iter().map(|pod| pod.join().unwrap()).filter(|is_shaped| *is_shaped).count()
    });
    assert_eq!(shaped, 200);
}
