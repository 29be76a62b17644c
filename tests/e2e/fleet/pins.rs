//! Every kind of write to a pinned instance, under `defer` and under `reject`.

use super::*;

const PATCHED: &str = "quay.io/ansible/awx:patched";

#[test]
fn a_pin_holds_what_restarts_pods_and_nothing_else() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    // A first install passes.
    let [defer, reject] =
        ["defer", "reject"].map(|pin| Site::install(&plane, pinned(&format!("awx/{pin}"), pin)));
    for site in [&defer, &reject] {
        the_running_revision_heals_and_scales(site);
        another_revision_is_stopped_at_the_door(site);
        harmful_writes_are_refused(site);
        a_new_database_password_passes(site);
    }
    an_edit_is_stored_and_waits(&defer);
    an_edit_is_refused_until_approved(&reject);
    a_new_template_is_stored_paused(&defer);
    a_new_template_is_refused(&reject);
    for site in [&defer, &reject] {
        the_operators_deletion_is_pending(site);
        a_deployment_without_pods_is_free(site);
    }
    others_are_left_alone(&plane);

    plane.api.delete(Kind::Awx, &defer.id).ok();
    eventually("the garbage collector", || operator::workloads(&plane.api, &defer.id).is_empty());
    plane.api.delete(Kind::Namespace, "awx").ok();
    eventually("the namespace to go", || plane.api.find(Kind::Namespace, "awx").is_none());
}

fn set_image(site: &Site) -> Output {
    site.kubectl(&format!("set image deployment/@-task @-task={PATCHED}"))
}

/// What the operator sends when one of its `RELATED_IMAGE_*` variables has changed.
fn operator_changes_template(site: &Site) -> Reply {
    let template = json!({"metadata": {"annotations": {"checksum-configmaps-config": "other"}}});
    site.operator.api.patch(Kind::Deployment, &site.part("-web"), json!({"spec": {"template": template}}))
}

fn the_running_revision_heals_and_scales(site: &Site) {
    let (api, pods) = (&site.plane.api, site.pods());
    api.delete(Kind::ConfigMap, &site.part("-awx-configmap")).ok();
    assert!(!site.edit(json!({"web_replicas": 2})).warnings.concat().contains("pinned"));
    site.roll(OLD);
    api.get(Kind::ConfigMap, &site.part("-awx-configmap"));
    assert_eq!(site.deployment("-web")["status"]["readyReplicas"], 2);

    site.kubectl("scale deployment/@-task --replicas=2").ok();
    let task = site.part("-task");
    api.patch(
        Kind::Deployment,
        &task,
        json!({"metadata": {"labels": {"team": "a"}}, "spec": {"replicas": 3}}),
    )
    .ok();
    api.patch_status(Kind::Deployment, &task, json!({"collisionCount": 0})).ok();
    eventually_eq("the task pods", || site.deployment("-task")["status"]["readyReplicas"].clone(), 3);
    assert!(site.pods().is_superset(&pods));
    site.roll(OLD);
    assert_says(&site.annotate("pin", "yes").refused(), &["awx-guard.dev/pin", "defer, reject"]);
    assert_says(&site.edit(json!({"set_self_labels": false})).refused(), &["pin-without-door"]);
}

fn another_revision_is_stopped_at_the_door(site: &Site) {
    let objects = || {
        let others = [Kind::ConfigMap, Kind::Secret].map(|kind| site.plane.api.list(kind, "awx", ""));
        (operator::workloads(&site.plane.api, &site.id), others)
    };
    let before = objects();
    let message = site.run(NEW).refused_at(Step::Door);
    let id = site.await_pending(&["operator"]);
    assert_says(&message, &["is pinned", "operator 2.18.0 -> 2.19.1", "awx-guard approve", &id]);
    assert_eq!(site.knock(NEW, &["operator"]), id);
    assert_eq!(site.status("/pending/operatorLockedOut"), true);
    site.await_event(&["RolloutHeld", &id, "awx-guard approve"]);
    assert_eq!(objects(), before);
    // The operator is rolled back.
    site.roll(OLD);
}

fn harmful_writes_are_refused(site: &Site) {
    let (api, pods) = (&site.plane.api, site.pods());
    assert_says(
        &site.kubectl("delete deployment/@-web").failed(),
        &["Forbidden", "is pinned", "awx-guard unpin"],
    );
    assert_says(
        &site.kubectl("rollout restart statefulset/@-postgres-15").failed(),
        &["postgres_pod_template"],
    );

    let earlier = api.get(Kind::Job, &site.part("-migration-24.5.0"));
    let migration = |suffix: &str, image: &Value| {
        let pod =
            json!({"restartPolicy": "Never", "containers": [{"name": "migration-job", "image": image}]});
        let name = split(&site.part(suffix)).1.to_owned();
        let metadata = json!({"namespace": "awx", "name": name, "labels": earlier["metadata"]["labels"]});
        let spec = json!({"template": {"spec": pod}});
        site.operator
            .api
            .create(&json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}))
    };
    assert_says(&migration("-migration-patched", &PATCHED.into()).refused(), &["would migrate", PATCHED]);
    migration("-migration-again", &site.awx()["status"]["image"]).ok();
    assert_eq!(site.pods(), pods);
    assert_eq!(site.status("/phase"), "Current");

    // The operator would answer a refusal of this by scaling everything to zero.
    let template = json!({"metadata": {"annotations": {"by": "operator"}}});
    site.operator
        .api
        .patch(Kind::StatefulSet, &site.part("-postgres-15"), json!({"spec": {"template": template}}))
        .ok();
    operator::await_workloads(api, &site.id);
}

fn a_new_database_password_passes(site: &Site) {
    let pods = site.pods();
    site.plane.api.apply(&secret(&site.part("-postgres-configuration"), json!({"password": "new"}))).ok();
    site.roll(OLD);
    assert!(site.pods().intersection(&pods).all(|pod| pod.contains("postgres")));
    site.await_event(&["CredentialsRotated"]);
}

fn an_edit_is_stored_and_waits(site: &Site) {
    let pods = site.pods();
    let reply = site.edit(json!({"task_extra_env": "- {name: TOKEN, value: hunter2}"}));
    let id = site.knock(OLD, &["spec.task_extra_env"]);
    assert_says(&reply.warnings.concat(), &["is stored and waits", "spec.task_extra_env", &id]);
    let shown = [reply.warnings.concat(), site.cli("status", &[]).ok(), site.plane.events(&site.id).concat()];
    assert!(!shown.concat().contains("hunter2"));
    assert_eq!(site.pods(), pods);
    site.cli("approve", &[]).ok();
    site.roll_when_released(OLD);
    assert_ne!(site.pods(), pods);
}

fn an_edit_is_refused_until_approved(site: &Site) {
    let (edit, pods) = (json!({"hostname": "awx.example.org"}), site.pods());
    let message = site.edit(edit.clone()).refused();
    assert_eq!((site.status("/phase"), &site.awx()["spec"]["hostname"]), (json!("Current"), &Value::Null));
    // The command works as the refusal prints it.
    let command: Vec<_> = message.split('`').nth(1).unwrap().split(' ').skip(1).collect();
    assert_says(&site.plane.cli(&command).ok(), &["approved", "repeat the write"]);
    site.edit(json!({"hostname": "other.example.org"})).refused();
    site.edit(edit).ok();
    site.roll_when_released(OLD);
    assert_ne!(site.pods(), pods);
    assert_eq!(site.status("/history/0/id"), *command.last().unwrap());
}

fn a_new_template_is_stored_paused(site: &Site) {
    let pods = site.pods();
    let is_paused = |suffix| site.deployment(suffix)["spec"]["paused"] == true;
    assert_says(
        &exits(0, set_image(site)),
        &["Warning", "is stored paused", "awx-guard approve defer -n awx"],
    );
    assert_eq!(site.deployment("-task")["spec"]["template"]["spec"]["containers"][1]["image"], PATCHED);
    assert_says(&site.cli("approve", &["--dry-run"]).ok(), &["Deployment/defer-task", PATCHED]);
    operator_changes_template(site).ok();
    site.await_pending(&["Deployment/defer-task", "Deployment/defer-web"]);
    for pin in ["reject", "defer"] {
        site.annotate("pin", pin).ok();
        assert_says(&exits(0, site.kubectl("rollout resume deployment/@-task")), &["stays paused"]);
        assert!(is_paused("-task") && is_paused("-web"));
    }
    consistently("the old pods to serve", || site.pods() == pods);
    site.cli("approve", &["--wait"]).ok();
    assert!(!is_paused("-task") && !is_paused("-web"));
    assert!(site.pods().intersection(&pods).all(|pod| pod.contains("postgres")));

    // Removing the pin releases too.
    site.kubectl("rollout restart deployment/@-web").ok();
    assert!(is_paused("-web"));
    site.cli("unpin", &[]).ok();
    eventually("the Deployment to resume", || !is_paused("-web"));
    site.roll(OLD);
    site.cli("pin", &[]).ok();
}

fn a_new_template_is_refused(site: &Site) {
    let before = operator::workloads(&site.plane.api, &site.id);
    for refused in [set_image(site), site.kubectl("rollout restart deployment/@-web")] {
        assert_says(&refused.failed(), &["is pinned", "awx-guard unpin reject -n awx"]);
    }
    consistently("a person's write not to be remembered", || site.status("/phase") == "Current");
    let message = operator_changes_template(site).refused();
    assert_says(&message, &[&site.await_pending(&["Deployment/reject-web"])]);
    assert_eq!(operator::workloads(&site.plane.api, &site.id), before);
    site.cli("approve", &[]).ok();
    site.expect("/phase", "Rolling");
    operator_changes_template(site).ok();
    site.roll(OLD);
}

fn the_operators_deletion_is_pending(site: &Site) {
    let delete = || site.operator.api.delete(Kind::Deployment, &site.part("-web"));
    delete().refused();
    site.await_pending(&[&format!("Deployment/{}-web", split(&site.id).1)]);
    site.cli("approve", &[]).ok();
    site.expect("/phase", "Rolling");
    delete().ok();
    site.roll(OLD);
}

fn a_deployment_without_pods_is_free(site: &Site) {
    site.kubectl("scale deployment/@-task --replicas=0").ok();
    assert_eq!(exits(0, set_image(site)), "");
    assert_eq!(site.deployment("-task")["spec"]["paused"], Value::Null);
    site.kubectl("delete deployment/@-task").ok();
    site.roll(OLD);
}

fn others_are_left_alone(plane: &ControlPlane) {
    plane.kubectl(&["create", "deployment", "defer-exporter", "-n", "awx", "--image=exporter:1"]).ok();
    plane.kubectl(&["set", "image", "deployment/defer-exporter", "-n", "awx", "*=exporter:2"]).ok();
    assert_eq!(plane.api.get(Kind::Deployment, "awx/defer-exporter")["spec"]["paused"], Value::Null);

    let free = Site::install(plane, awx("awx/free", json!({})));
    let pods = free.pods();
    assert_eq!(exits(0, set_image(&free)), "");
    eventually("its pods to restart", || free.pods() != pods);

    // A run that is through the door finishes, whatever pin arrives.
    let run = free.operator.at(NEW).run_until(&free.id, Step::Database);
    free.expect("/phase", "Rolling");
    assert_says(&free.cli("pin", &["--mode", "reject"]).ok(), &["is under way, and will finish"]);
    run.finish().completed();
    free.await_current(NEW);
}
