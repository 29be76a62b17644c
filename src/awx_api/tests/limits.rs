//! Answers that no healthy AWX gives.

use proptest::prelude::*;

use super::*;
use crate::awx_api::{Error, client::Page, connection::read, transport::BODY_LIMIT};

#[tokio::test]
async fn a_body_past_the_limit_is_an_error() {
    let padded = json!({"count": 0, "results": [], "padding": " ".repeat(BODY_LIMIT)});
    let (client, _) = scripted("", vec![page(&[]), answer(padded)]).await;
    client.control_nodes().await.unwrap();
    assert!(matches!(client.control_nodes().await, Err(Error::TooLarge)));
}

#[tokio::test]
async fn a_group_that_is_missing_is_not_an_empty_one() {
    let (client, _) = scripted("", vec![page(&[]), page(&[])]).await;
    assert!(matches!(client.control_plane().await, Err(Error::NoControlPlane)));
}

#[test]
fn a_redirect_is_told_by_its_target_without_a_user_or_a_query() {
    for (location, said) in [
        ("/awx/migrations_notran/", "migration is pending"),
        ("https://me:hunter2@sso.example/in?token=hunter2#hunter2", "(302) to https://sso.example/in, and"),
        ("/api/login/?next=/migrations_notran/", "(302) to /api/login/, and"),
        ("not a URL", "AWX answered 302"),
    ] {
        let answer = Response::builder().status(302).header("location", location).body(Bytes::new());
        let error = read::<Value>(&answer.unwrap(), "/").unwrap_err().to_string();
        assert!(error.contains(said) && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn pages_without_end_are_an_error() {
    let endless = answer(json!({"count": 1, "next": "/more", "results": []}));
    let (client, _) = scripted("", vec![endless; 100]).await;
    assert!(matches!(client.control_nodes().await, Err(Error::TooLarge)));
}

#[tokio::test]
async fn an_answer_without_a_count_is_not_zero_and_is_not_quoted() {
    for body in [
        json!({"results": []}),
        json!({"count": "hunter2", "results": []}),
        json!({"count": -1, "results": []}),
    ] {
        let (client, _) = scripted("", vec![answer(body)]).await;
        let error = client.count_jobs(&[node(1, "a")]).await.unwrap_err();
        assert!(matches!(error, Error::Unreadable), "{error}");
    }
}

#[tokio::test]
async fn many_nodes_are_asked_about_in_queries_that_nginx_accepts() {
    let nodes: Vec<_> = (0..300).map(|id| node(id, &format!("{id:063}"))).collect();
    let (client, requests) = scripted("", vec![page(&[json!({})]); 50]).await;
    let jobs = client.count_jobs(&nodes).await.unwrap();
    let requests = requests.lock();
    assert_eq!(jobs, requests.len() as u64);
    assert!(requests.iter().all(|request| request.replace(',', "%2C").len() < 8000));
    assert!(nodes.iter().all(|node| requests.concat().matches(&node.hostname).count() == 2));
}

#[tokio::test]
async fn a_hostname_stays_text_in_the_query() {
    let (client, requests) = scripted("", vec![page(&[json!({})])]).await;
    client.count_jobs(&[node(1, "a&status=new #")]).await.unwrap();
    assert!(requests.lock()[0].contains("__in=a%26status%3Dnew+%23&"));
}

#[tokio::test]
async fn a_templates_name_stays_text_in_the_query_and_the_error() {
    let (client, requests) = scripted("", vec![page(&[])]).await;
    let error = client.find_template("a&id=1\n").await.unwrap_err();
    assert!(requests.lock()[0].contains("?name=a%26id%3D1%0A&"));
    assert_eq!(error.to_string(), r#"the job template "a&id=1\n" does not exist"#);
}

#[tokio::test]
async fn one_node_that_fails_does_not_stop_the_others_but_a_refused_login_does() {
    for (status, sent) in [(500, 8..=8), (401, 1..=3)] {
        let failure = Response::builder().status(status).body(Bytes::new()).unwrap();
        let (client, requests) = scripted("", vec![failure; 8]).await;
        let writes = (0..8).map(|id| set(node(id, "task"), NodeFlag::Enabled, true));
        assert!(client.write_all(writes.collect()).await.is_err());
        assert!(sent.contains(&requests.lock().len()), "{status}");
    }
}

#[test]
fn a_prefix_is_a_path_and_nothing_more() {
    for prefix in ["/a?b=", "/a#", "http://elsewhere/", "@elsewhere", "/a b", "/a\r\nHost: b"] {
        assert!(matches!(client_at(([127, 0, 0, 1], 0).into(), prefix), Err(Error::Prefix)), "{prefix}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..Default::default() })]

    #[test]
    fn a_page_that_is_cut_short_or_is_no_success_is_never_read(status in 200..600u16, cut in 0..40usize) {
        let (mut head, body) = page(&[row(1, "task", true)]).into_parts();
        prop_assert!(read::<Page<Node>>(&Response::from_parts(head.clone(), body.slice(..cut)), "/").is_err());
        head.status = status.try_into().unwrap();
        prop_assert_eq!(read::<Page<Node>>(&Response::from_parts(head, body), "/").is_ok(), matches!(status, 200 | 201));
    }
}
