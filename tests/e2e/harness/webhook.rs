//! Somebody else's mutating webhook, on loopback.

use std::{convert::Infallible, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use http_body_util::{BodyExt, Full};
use hyper::{
    Request, Response,
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

use super::{ControlPlane, RUNTIME, api::Task, tls_for};

/// From an object to the fields of the response. `None` never answers.
type Answer = dyn Fn(&Value) -> Option<Value> + Send + Sync;

/// Serves `answer` for the webhook `fields`. The API server calls configurations in the order of their names.
pub fn register(
    plane: &ControlPlane,
    name: &str,
    mut fields: Value,
    answer: impl Fn(&Value) -> Option<Value> + Send + Sync + 'static,
) -> Task {
    let (answer, (tls, certificate)): (Arc<Answer>, _) = (Arc::new(answer), tls_for("127.0.0.1"));
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    let common = json!({
        "name": format!("{name}.example.com"),
        "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(certificate)},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    });
    json_patch::merge(&mut fields, &common);
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": [fields],
    });
    plane.api.apply(&configuration).ok();
    Task::new(RUNTIME.spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            let (answer, tls) = (answer.clone(), tls.clone());
            connections.spawn(async move {
                let stream = TokioIo::new(tls.accept(stream).await.ok()?);
                let service = service_fn(|request| respond(request, answer.clone()));
                http1::Builder::new().serve_connection(stream, service).await.ok()
            });
        }
    }))
}

async fn respond(
    request: Request<Incoming>,
    answer: Arc<Answer>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let body = request.into_body().collect().await.unwrap().to_bytes();
    let request = serde_json::from_slice::<Value>(&body).unwrap()["request"].take();
    let Some(mut response) = answer(&request["object"]) else { return std::future::pending().await };
    response["uid"] = request["uid"].clone();
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    Ok(Response::builder()
        .header("content-type", "application/json")
        .body(review.to_string().into())
        .unwrap())
}

/// Moves each image of a workload to the registry `mirror.example.com`.
pub fn rewrite_images(workload: &Value) -> Option<Value> {
    let mut mirrored = workload.clone();
    let pod = mirrored["spec"]["template"]["spec"].as_object_mut().unwrap();
    let lists = pod.iter_mut().filter(|(name, _)| ["containers", "initContainers"].contains(&name.as_str()));
    for container in lists.flat_map(|(_, list)| list.as_array_mut().unwrap()) {
        let image = container["image"].as_str().unwrap().trim_start_matches("mirror.example.com/");
        container["image"] = format!("mirror.example.com/{image}").into();
    }
    let patch = BASE64_STANDARD.encode(json_patch::diff(workload, &mirrored).to_string());
    Some(json!({"allowed": true, "patchType": "JSONPatch", "patch": patch}))
}
