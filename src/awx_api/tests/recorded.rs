//! Answers recorded from a real AWX.

use std::{collections::BTreeMap, fs};

use serde::de::IgnoredAny;

use super::*;
use crate::{
    awx_api::{
        Error,
        client::{Page, Ping, User, read},
    },
    shared::shared,
};

const A: &str = "awx-task-6d9f7b8c5-aaaaa";
const B: &str = "awx-task-6d9f7b8c5-bbbbb";

struct Recordings(BTreeMap<String, Value>);

impl Recordings {
    fn load() -> Self {
        let files = fs::read_dir(shared("data/awx-api")).unwrap();
        let exchanges = files.map(Result::unwrap).filter_map(|file| {
            let name = file.file_name().to_str()?.strip_suffix(".json")?.to_owned();
            Some((name, serde_json::from_slice(&fs::read(file.path()).unwrap()).unwrap()))
        });
        Self(exchanges.collect())
    }

    fn answer(&self, name: &str) -> Answer {
        let recorded = &self.0[name]["response"];
        let mut answer = Response::builder().status(recorded["status"].to_string().as_str());
        for (name, value) in recorded["headers"].as_object().unwrap() {
            answer = answer.header(name, value.as_str().unwrap());
        }
        let body = recorded["body_text"].as_str().map_or_else(|| recorded["body"].to_string(), str::to_owned);
        answer.body(body.into()).unwrap()
    }

    /// As [`Requests`] has it.
    fn request(&self, name: &str) -> String {
        let request = &self.0[name]["request"];
        let body = Some(&request["body"]).filter(|body| !body.is_null()).map(|body| format!(" {body}"));
        let [method, path] = ["method", "path"].map(|part| request[part].as_str().unwrap());
        format!("{method} {path}{}", body.unwrap_or_default())
    }

    async fn replay(&self, names: &[&str]) -> (Client, Requests) {
        scripted("/", names.iter().map(|name| self.answer(name)).collect()).await
    }
}

#[test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
fn every_answer_to_a_request_of_ours_is_read_and_no_error_passes_for_an_answer() {
    let recordings = Recordings::load();
    let mut read_so_far = 0;
    for (name, exchange) in &recordings.0 {
        let (answer, body) = (recordings.answer(name), &exchange["response"]["body"]);
        let path = exchange["request"]["path"].as_str().unwrap();
        let endpoint = path.split('?').next().unwrap().split_once("/v2/").map_or("", |(_, rest)| rest);
        let same_row = |node: &Node, row: &Value| {
            let seen = (json!(node.id), json!(node.hostname), json!(node.enabled), node.is_ready());
            let [id, hostname, enabled] = ["id", "hostname", "enabled"].map(|field| row[field].clone());
            assert_eq!(seen, (id, hostname, enabled, row["node_state"] == "ready"), "{name}");
        };
        match endpoint {
            _ if answer.status() != 200 => assert!(read::<IgnoredAny>(&answer, "/").is_err(), "{name}"),
            "ping/" => drop(read::<Ping>(&answer, "/").expect(name)),
            "me/" => assert_eq!(read::<Page<User>>(&answer, "/").expect(name).results.len(), 1),
            "unified_jobs/" => {
                assert_eq!(body["count"], read::<Page<IgnoredAny>>(&answer, "/").expect(name).count)
            }
            "instances/" => {
                let (page, rows) =
                    (read::<Page<Node>>(&answer, "/").expect(name), body["results"].as_array().unwrap());
                assert_eq!(page.results.len(), rows.len(), "{name}");
                page.results.iter().zip(rows).for_each(|(node, row)| same_row(node, row));
            }
            _ if body["type"] == "instance" => same_row(&read(&answer, "/").expect(name), body),
            _ => continue,
        }
        read_so_far += 1;
    }
    assert!(read_so_far >= 90, "only {read_so_far} exchanges were read");
}

#[test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
fn every_trap_is_named_in_a_test() {
    let recordings = Recordings::load();
    for (name, exchange) in &recordings.0 {
        let is_trap = exchange["note"].as_str().unwrap().contains("TRAP");
        assert!(!is_trap || include_str!("recorded.rs").contains(&format!("{name:?}")), "{name} has no test");
    }
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn jobs_are_counted_by_the_one_query_that_sees_them_all() {
    let recordings = Recordings::load();
    let (client, requests) =
        recordings.replay(&["instances-busy-jobs-running-zero", "jobs-busy-mixed"]).await;
    let nodes = client.control_nodes().await.unwrap();
    assert_eq!(client.count_jobs(&nodes).await.unwrap(), 5);

    let requests = requests.lock();
    assert_eq!(requests[0], recordings.request("instances-idle"));
    assert_eq!(requests[1], recordings.request("jobs-busy-as-auditor"));
    // Each of these is answered with 200 and the wrong number.
    for name in [
        "instance-jobs-misses-controlled",
        "jobs-running-unfiltered-includes-workflows",
        "jobs-unknown-status-value",
    ] {
        assert_ne!(recordings.0[name]["response"]["body"]["count"], 5);
        assert!(!requests[1].starts_with(&recordings.request(name)), "{name}");
    }
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn no_jobs_is_believed_only_of_a_superuser() {
    let recordings = Recordings::load();
    let nodes = [node(1, A), node(2, B)];
    let (client, _) = recordings.replay(&["jobs-busy-as-igadmin", "me-auditor"]).await;
    assert!(matches!(client.count_jobs(&nodes).await, Err(Error::NotSuperuser)));
    let (client, _) = recordings.replay(&["jobs-busy-drained", "me-superuser"]).await;
    assert_eq!(client.count_jobs(&nodes).await.unwrap(), 0);
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn without_nodes_there_is_no_job_query_for_awx_to_refuse() {
    let recordings = Recordings::load();
    let (client, requests) = recordings.replay(&["instances-empty", "me-superuser"]).await;
    assert_eq!(client.count_jobs(&client.control_nodes().await.unwrap()).await.unwrap(), 0);
    assert_eq!(requests.lock()[1], "GET /api/v2/me/");
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn the_preflight_finds_a_superusers_read_only_token() {
    let recordings = Recordings::load();
    let (client, _) =
        recordings.replay(&["me-read-token", "instances-idle", "patch-empty-preflight-403"]).await;
    assert!(matches!(client.preflight().await, Err(Error::Forbidden)));
    let (client, requests) =
        recordings.replay(&["me-superuser", "instances-idle", "patch-empty-preflight"]).await;
    client.preflight().await.unwrap();
    assert_eq!(requests.lock()[2], "PATCH /api/v2/instances/2/ {}");
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn a_disable_counts_only_if_the_answer_shows_it() {
    let recordings = Recordings::load();
    let (client, requests) = recordings.replay(&["patch-disable", "patch-unknown-field-ignored"]).await;
    client.disable(vec![node(1, A)]).await.unwrap();
    assert_eq!(requests.lock()[0], recordings.request("patch-disable"));
    assert!(matches!(client.disable(vec![node(1, A)]).await, Err(Error::NotApplied(name)) if name == A));
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn a_node_that_registered_anew_is_found_by_its_name() {
    let recordings = Recordings::load();
    let (client, requests) =
        recordings.replay(&["instances-reregistered-enabled", "me-superuser", "patch-enable"]).await;
    let mut nodes = vec![stored(7, A), stored(2, B)];
    client.restore(&mut nodes).await.unwrap();
    assert_eq!(nodes, []);
    assert_eq!(requests.lock()[2..], [recordings.request("patch-enable")]);
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn a_node_leaves_the_list_only_when_it_is_enabled_or_gone() {
    let recordings = Recordings::load();
    let listed = "instances-disabled-after-heartbeat";
    for (names, is_left) in [
        (&[listed, "me-superuser", "patch-404-deprovisioned"][..], false),
        (&[listed, "me-superuser", "migrating-patch"], true),
        (&[listed, "me-superuser", "migrating-ping-with-ingress-path"], true),
        (&["instances-as-nobody", "me-auditor"], true),
    ] {
        let mut nodes = vec![stored(2, B)];
        let outcome = recordings.replay(names).await.0.restore(&mut nodes).await;
        assert_eq!((outcome.is_err(), !nodes.is_empty()), (is_left, is_left), "{names:?}");
    }
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn a_pending_migration_is_an_error_in_each_of_its_forms() {
    let recordings = Recordings::load();
    let (client, requests) = recordings
        .replay(&["migrating-ping", "migrating-redirect-target", "migrating-ping-with-ingress-path"])
        .await;
    assert!(matches!(client.ping().await, Err(Error::Redirect(_))));
    assert_eq!(requests.lock().len(), 1);
    assert!(matches!(client.ping().await, Err(Error::Unreadable)));
    assert!(matches!(client.ping().await, Err(Error::NoApi(_))));
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn pages_are_read_under_the_prefix_by_number_and_not_by_their_links() {
    let recordings = Recordings::load();
    let pages = ["instances-page-1", "instances-page-2", "instances-page-3"];
    let (client, requests) = scripted("/awx/", pages.map(|name| recordings.answer(name)).into()).await;
    let ids: Vec<_> = client.control_nodes().await.unwrap().iter().map(|node| node.id).collect();
    assert_eq!(ids, [1, 3, 4, 5, 6]);
    let last = "GET /awx/api/v2/instances/?node_type__in=control,hybrid&order_by=id&page_size=200&page=3";
    assert_eq!(requests.lock()[2], last);

    for shrunk in ["error-404-page-out-of-range", "instances-idle"] {
        assert!(recordings.replay(&["instances-page-1", shrunk]).await.0.control_nodes().await.is_err());
    }
}
