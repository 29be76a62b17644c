//! Answers recorded from a real AWX.

use std::{collections::BTreeMap, fs};

use serde::de::IgnoredAny;

use super::*;
use crate::{
    awx_api::{
        Error,
        client::{Page, User},
        connection::read,
    },
    model::{JobId, JobStatus, Ping, TemplateId},
    shared::shared,
};

const A: &str = "awx-task-6d9f7b8c5-aaaaa";
const B: &str = "awx-task-6d9f7b8c5-bbbbb";

struct Recordings(BTreeMap<String, Value>);

impl Recordings {
    fn load() -> Self {
        let files = ["data/awx-api", "data/awx-api-upgrade"]
            .into_iter()
            .flat_map(|at| fs::read_dir(shared(at)).unwrap());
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
            let seen = json!([node.id, node.hostname, node.enabled, node.managed_by_policy, node.node_state]);
            let fields = ["id", "hostname", "enabled", "managed_by_policy", "node_state"];
            assert_eq!(seen, json!(fields.map(|field| &row[field])), "{name}");
        };
        match endpoint {
            _ if !answer.status().is_success() => {
                assert!(read::<IgnoredAny>(&answer, "/").is_err(), "{name}")
            }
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
    assert!(read_so_far >= 108, "only {read_so_far} exchanges were read");
}

#[test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
fn every_trap_is_named_in_a_test() {
    let recordings = Recordings::load();
    let fake = include_str!("../../../tests/e2e/fake_awx/recordings.rs");
    let tests = [include_str!("recorded.rs"), fake.split_once("fn the_fake_drains").unwrap().1].concat();
    for (name, exchange) in &recordings.0 {
        let is_trap = exchange["note"].as_str().unwrap().contains("TRAP");
        assert!(!is_trap || tests.contains(&format!("{name:?}")), "{name} has no test");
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
async fn only_a_superuser_is_logged_in_as_any_other_is_told_of_no_jobs_and_no_nodes() {
    let recordings = Recordings::load();
    for name in ["jobs-busy-as-igadmin", "instances-as-nobody"] {
        assert_eq!(recordings.0[name]["response"]["body"]["count"], 0);
    }
    let log_in = async |name| {
        let (client, _) = recordings.replay(&[name]).await;
        Client::log_in(client.connection, client.authorization).await.map(|client| client.user_id)
    };
    assert!(matches!(log_in("me-auditor").await, Err(Error::NotSuperuser)));
    assert!(matches!(log_in("error-401-wrong-password").await, Err(Error::Unauthorized)));
    assert_eq!(log_in("me-superuser").await.unwrap(), 1);
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn without_nodes_there_is_no_job_query_for_awx_to_refuse() {
    let recordings = Recordings::load();
    let (client, requests) = recordings.replay(&["instances-empty"]).await;
    assert_eq!(client.count_jobs(&client.control_nodes().await.unwrap()).await.unwrap(), 0);
    assert_eq!(requests.lock().len(), 1);
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn a_read_only_token_is_found_by_a_write_that_awx_cannot_make() {
    let recordings = Recordings::load();
    let (client, _) = recordings.replay(&["me-read-token", "instances-idle", "patch-403-read-token"]).await;
    let client = Client::log_in(client.connection, client.authorization).await.unwrap();
    assert!(matches!(client.check_may_write().await, Err(Error::Forbidden)));
    let (client, requests) = recordings.replay(&["instances-idle", "error-400-bad-boolean"]).await;
    client.check_may_write().await.unwrap();
    assert_eq!(requests.lock()[1], r#"PATCH /api/v2/instances/2/ {"enabled":"probe"}"#);
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn a_write_counts_only_if_the_answer_shows_it_or_the_node_is_gone() {
    let recordings = Recordings::load();
    let disable = async |name| {
        recordings.replay(&[name]).await.0.write_all(vec![set(node(1, A), NodeFlag::Enabled, false)]).await
    };
    assert!(disable("patch-disable").await.is_ok() && disable("patch-404-deprovisioned").await.is_ok());
    assert!(
        matches!(disable("patch-unknown-field-ignored").await, Err(Error::NotApplied(name)) if name == A)
    );
    assert!(matches!(disable("migrating-patch").await, Err(Error::Migrating)));
}

/// The recorded group names a node, which only one test wants.
fn group_without_a_list() -> Answer {
    page(&[json!({"policy_instance_list": [], "policy_instance_percentage": 100})])
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn the_drain_and_its_undoing_send_what_was_recorded_and_believe_only_the_group() {
    let recordings = Recordings::load();
    let look = async |instances, ping| {
        let answers = vec![recordings.answer(instances), group_without_a_list(), recordings.answer(ping)];
        scripted("/", answers).await.0.control_plane().await.unwrap()
    };
    let sends_first = async |mut writes: Vec<Write>, name| {
        let (client, requests) = recordings.replay(&[name]).await;
        writes.truncate(1);
        client.write_all(writes).await.unwrap();
        assert_eq!(*requests.lock(), [recordings.request(name)]);
    };
    let (before, mut nodes) = (look("drain-1-instances-before", "ping-before").await, Vec::new());
    assert_eq!(before.take_out(&mut nodes, |_| true).writes, []);
    sends_first(before.take_out(&mut nodes, |_| true).writes, "drain-2-patch").await;

    let accepted = look("drain-4-instances-after", "ping-before").await;
    let drained = look("drain-4-instances-after", "ping-drained").await;
    assert_eq!([&before, &accepted, &drained].map(|plane| plane.is_closed()), [false, false, true]);
    assert!(matches!(accepted.take_out(&mut nodes, |_| true).writes[..], [Write::Repeat(_)]));

    sends_first(drained.put_back(&mut nodes).writes, "drain-7-undo").await;
    let accepted = look("drain-1-instances-before", "ping-drained").await;
    assert!(matches!(accepted.put_back(&mut nodes).writes[..], [Write::Repeat(_)]) && nodes.len() == 2);
    assert_eq!((before.put_back(&mut nodes).writes, nodes), (vec![], vec![]));
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn a_node_that_the_group_names_is_disabled() {
    let recordings = Recordings::load();
    let (client, requests) =
        recordings.replay(&["drain-1-instances-before", "controlplane-policy-list", "ping-before"]).await;
    let mut nodes = Vec::new();
    client.control_plane().await.unwrap().take_out(&mut nodes, |_| true);
    assert_eq!(requests.lock()[1], recordings.request("controlplane-policy-list"));
    let expected = [(1, A, NodeFlag::Enabled), (2, B, NodeFlag::ManagedByPolicy)];
    assert_eq!(nodes, expected.map(|(id, name, flag)| ControlNode { id, ..stored(name, flag) }));
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn a_node_that_registered_anew_is_found_by_its_name() {
    let recordings = Recordings::load();
    let [instances, ping] =
        ["instances-reregistered-enabled", "ping-healthy"].map(|name| recordings.answer(name));
    let (client, _) = scripted("/", vec![instances, group_without_a_list(), ping]).await;
    let mut nodes = [A, B].map(|name| stored(name, NodeFlag::Enabled)).into();
    let writes = client.control_plane().await.unwrap().put_back(&mut nodes).writes;
    assert!(matches!(&writes[..], [Write::Set(node, _)] if node.id == 1), "{writes:?}");
    assert_eq!(nodes, [stored(A, NodeFlag::Enabled)]);
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn a_launch_that_is_answered_with_500_is_no_refusal_and_its_job_is_found() {
    let recordings = Recordings::load();
    let (client, requests) = recordings
        .replay(&["drain-5-launch", "no-ready-node-launch-500", "disabled-launch-left-pending"])
        .await;
    let template = TemplateId(8);
    assert_eq!(client.launch(template).await.unwrap().path(), "jobs/29/");
    assert_eq!(requests.lock()[0], recordings.request("drain-5-launch"));
    assert!(!client.launch(template).await.unwrap_err().is_refusal());
    let found = client.find_job(template, JobId(4)).await.unwrap().unwrap();
    assert_eq!((found.id, found.status), (JobId(5), JobStatus::Pending));
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
async fn a_pending_migration_is_an_error_in_each_of_its_forms() {
    let recordings = Recordings::load();
    let (Client { connection, .. }, requests) = recordings
        .replay(&["ping-302-old-schema", "migrating-redirect-target", "migrating-ping-with-ingress-path"])
        .await;
    assert!(matches!(connection.ping().await, Err(Error::Migrating)));
    assert_eq!(requests.lock().len(), 1);
    assert!(matches!(connection.ping().await, Err(Error::Unreadable)));
    assert!(matches!(connection.ping().await, Err(Error::NoApi(_))));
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
