//! What is read from Secrets, Services and Pods.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;
use crate::{
    awx_api::{
        Pods,
        credentials::{Credentials, source},
        pods::Pod,
        service::Service,
    },
    model::Awx,
};

fn secret(entries: &[(&str, &str)]) -> Value {
    json!({"data": entries.iter().map(|(key, value)| (*key, BASE64_STANDARD.encode(value))).collect::<Value>()})
}

#[test]
fn a_secret_gives_a_token_or_a_password() {
    let header = |entries, user| Credentials::read(&secret(entries), user).map(|found| found.authorization);
    assert_eq!(header(&[("token", "abc\n"), ("password", "p")], None).unwrap(), "Bearer abc");
    assert_eq!(header(&[("username", "u"), ("password", "p \r\n")], None).unwrap(), "Basic dTpwIA==");
    assert_eq!(header(&[("token", "abc"), ("password", "p")], Some("u")).unwrap(), "Basic dTpw");
    assert_eq!(format!("{:?}", header(&[("token", "abc")], None).unwrap()), "Sensitive");

    assert_eq!(header(&[("token", "abc")], Some("u")), Err("has no password"));
    for unusable in [
        &[("password", "p")][..],
        &[("token", "")],
        &[("token", "a\r\nHost: b")],
        &[("token", "a"), ("ca.crt", "text")],
        &[("token", "a"), ("server-name", "https://awx/")],
    ] {
        assert!(header(unusable, None).is_err(), "{unusable:?}");
    }
}

#[test]
fn a_service_accounts_token_is_never_used() {
    let mut token = secret(&[("token", "abc"), ("password", "p")]);
    token["type"] = "kubernetes.io/service-account-token".into();
    assert!(Credentials::read(&token, None).is_err() && Credentials::read(&token, Some("admin")).is_err());
}

#[test]
fn the_annotation_comes_before_the_status_and_that_before_the_spec() {
    let mut awx = json!({"metadata": {"name": "demo"}});
    for (more, name, user) in [
        (json!({}), "demo-admin-password", Some("admin")),
        (json!({"spec": {"admin_user": "a", "admin_password_secret": "b"}}), "b", Some("a")),
        (json!({"status": {"adminUser": "c", "adminPasswordSecret": "d"}}), "d", Some("c")),
        (json!({"metadata": {"annotations": {"awx-guard.dev/api-secret": "e"}}}), "e", None),
    ] {
        json_patch::merge(&mut awx, &more);
        assert_eq!(source(&serde_json::from_value::<Awx>(awx.clone()).unwrap()), (name.to_owned(), user));
    }
}

#[test]
fn the_port_is_chosen_by_where_it_leads() {
    let port = |name, port, target| json!({"name": name, "port": port, "targetPort": target});
    for (ports, address, has_tls) in [
        (vec![port("metrics", 9000, 9000), port("http", 80, 8052)], "[fd00::1]:80", false),
        (vec![port("http", 80, 8052), port("https", 443, 8053)], "[fd00::1]:443", true),
        (vec![port("https", 443, 8052)], "[fd00::1]:443", false),
    ] {
        let service = Service::read(&json!({"clusterIP": "fd00::1", "ports": ports})).unwrap();
        assert_eq!((service.address.to_string().as_str(), service.has_tls), (address, has_tls));
    }
}

#[test]
fn a_service_without_a_cluster_ip_leads_nowhere() {
    for mut spec in
        [json!({"clusterIP": "None"}), json!({"type": "ExternalName", "externalName": "example.test"})]
    {
        spec["ports"] = json!([{"port": 80}]);
        assert_eq!(Service::read(&spec), Err("has no cluster IP"));
    }
}

#[test]
fn pods_are_known_by_their_deployment() {
    let pod = |name: &str, replica_set: &str, more: Value| {
        let mut pod = json!({
            "metadata": {"name": name, "ownerReferences": [{"kind": "ReplicaSet", "name": replica_set}]},
            "spec": {"containers": [{}, {"env": [{"name": "UWSGI_MOUNT_PATH", "value": format!("/{name}")}]}]},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        });
        json_patch::merge(&mut pod, &more);
        Pod::read(&pod, "demo")
    };
    let pods = [
        pod("task", "demo-task-1", json!({})),
        pod("terminating", "demo-task-1", json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}})),
        pod("evicted", "demo-task-1", json!({"status": {"phase": "Failed"}})),
        pod("mesh", "demo-mesh-1", json!({})),
        pod("starting", "demo-web-2", json!({"status": null})),
        pod("web", "demo-web-1", json!({})),
        pod("legacy", "demo-1", json!({})),
    ];
    let pods = Pods(pods.into_iter().flatten().collect());
    assert_eq!(pods.tasks().collect::<Vec<_>>(), ["task", "legacy"]);
    assert_eq!((pods.ready_web_pod(), pods.mount_path()), (Some("web"), Some("/web")));
    assert!(pods.contains("terminating") && !pods.stays("terminating") && !pods.contains("mesh"));
}
