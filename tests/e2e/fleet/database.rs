//! The operator's checksum of the credentials: only a changed database Secret gets it past a pin.

use super::*;

const NOTE: &str = "awx-guard.dev/database";
const CHECKSUM: &str = "checksum-secrets-app_credentials";

#[test]
fn only_a_changed_database_secret_restarts_a_pinned_instance() {
    let plane = ControlPlane::start();
    let operator = Operator::new(&plane, OLD);
    // Installed before the guard, so nothing is noted about their Secrets.
    let [held, rotated] = ["awx/held", "awx/rotated"].map(|id| {
        plane.api.apply(&pinned(id, "defer")).ok();
        operator.install(id);
        Site { plane: &plane, id: id.to_owned(), operator: operator.clone() }
    });
    let _guard = guarded(&plane);
    another_checksum_resumes_nothing(&held);
    rotated.await_current(OLD);
    await_a_later_second(&rotated.deployment("-task"));
    a_new_password_restarts_both(&rotated, "awx/rotated-postgres-configuration", json!({"chart": "1"}));

    let (id, labels) = ("awx/external", json!({"chart": "1"}));
    write_secret(&plane, id, "first", &labels);
    let custom = awx("awx/custom", json!({"postgres_configuration_secret": "external"}));
    let custom = Site::install(&plane, annotated(custom, "pin", "reject"));
    metadata_is_no_password(&custom, id);
    a_new_password_restarts_both(&custom, id, json!({"chart": "2"}));
    a_secret_that_may_not_be_read_has_not_changed(&custom, id);
}

/// What the operator sends for a new LDAP password, websocket secret or EE image.
fn change_checksum(site: &Site, suffix: &str) -> Reply {
    let template = json!({"metadata": {"annotations": {CHECKSUM: "other"}}});
    site.operator.api.patch(Kind::Deployment, &site.part(suffix), json!({"spec": {"template": template}}))
}

fn write_secret(plane: &ControlPlane, id: &str, password: &str, labels: &Value) {
    plane.api.find(Kind::Secret, id).iter().for_each(await_a_later_second);
    let keys =
        json!({"host": "db", "port": "5432", "database": "awx", "username": "awx", "password": password});
    let mut secret = secret(id, keys);
    secret["metadata"]["labels"] = labels.clone();
    plane.api.apply(&secret).ok();
}

fn another_checksum_resumes_nothing(site: &Site) {
    site.await_current(OLD);
    let pods = site.pods();
    let is_paused = |suffix| site.deployment(suffix)["spec"]["paused"] == true;
    site.kubectl("set env deployment/@-task UNAPPROVED=1").ok();
    site.kubectl("label secret/@-postgres-configuration team=a").ok();
    for suffix in ["-task", "-web"] {
        change_checksum(site, suffix).ok();
        assert!(is_paused(suffix), "{suffix} restarts");
    }
    site.await_pending(&["Deployment/held-task", "Deployment/held-web"]);
    assert_eq!(site.pods(), pods);
}

fn a_new_password_restarts_both(site: &Site, secret: &str, labels: Value) {
    let pods = site.pods();
    write_secret(site.plane, secret, "hunter2", &labels);
    // A run that read the Secret just before it changed.
    site.operator.api.patch(Kind::Deployment, &site.part("-web"), json!({})).ok();
    site.roll(OLD);
    assert!(site.pods().intersection(&pods).all(|pod| pod.contains("postgres")));

    let is_digest = |word: &str| word.len() >= 16 && word.bytes().all(|b| b.is_ascii_hexdigit());
    let events = site.plane.events(&site.id);
    let rotations: Vec<_> = events.iter().filter(|event| event.starts_with("CredentialsRotated")).collect();
    assert_eq!(rotations.len(), 2, "{events:?}");
    assert!(!rotations.iter().any(|event| event.split(|c: char| !c.is_alphanumeric()).any(is_digest)));

    // One change lets one restart through.
    let pods = site.pods();
    let reply = change_checksum(site, "-web");
    assert!(reply.code == 403 || reply.body["spec"]["paused"] == true, "{reply:?}");
    site.roll(OLD);
    assert_eq!(site.pods(), pods);
}

/// Even when the password's own manager writes it.
fn metadata_is_no_password(site: &Site, secret: &str) {
    let (pods, note) = (site.pods(), || site.deployment("-web")["metadata"]["annotations"][NOTE].take());
    let before = note();
    write_secret(site.plane, secret, "first", &json!({"chart": "2"}));
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": "awx", "uid": site.plane.api.get(Kind::Namespace, "awx")["metadata"]["uid"]});
    site.plane.api.patch(Kind::Secret, secret, json!({"metadata": {"ownerReferences": [owner]}})).ok();
    let message = change_checksum(site, "-web").refused();
    assert_says(&message, &[&site.await_pending(&["Deployment/custom-web"])]);

    site.roll(OLD);
    assert_ne!(note(), before);
    let settled = operator::workloads(&site.plane.api, &site.id);
    site.roll(OLD);
    assert_eq!((site.pods(), operator::workloads(&site.plane.api, &site.id)), (pods, settled));
}

fn a_secret_that_may_not_be_read_has_not_changed(site: &Site, secret: &str) {
    let api = &site.plane.api;
    api.delete(Kind::ClusterRoleBinding, "awx-guard-secrets").ok();
    let guard = api.as_guard();
    eventually("the guard to lose its access", || guard.read(&Kind::Secret.path(secret)).code == 403);
    site.roll(OLD);
    write_secret(site.plane, secret, "third", &json!({"chart": "2"}));
    site.run(OLD).refused_at(Step::Deployments);
    site.await_pending(&["Deployment/custom-web"]);
}
