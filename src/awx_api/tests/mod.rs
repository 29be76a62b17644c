//! The client against a server on loopback that gives scripted answers.

mod control_plane;
mod limits;
mod objects;
mod recorded;

use std::{collections::VecDeque, net::SocketAddr, sync::Arc};

use axum::{Router, extract::Request, serve::Listener};
use hyper::{Response, body::Bytes, header::HeaderValue};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{
    Client, Connection,
    control_plane::{Node, Write},
    transport::{Route, Transport},
};
use crate::model::{ControlNode, NodeFlag};

type Answer = Response<Bytes>;

/// The requests so far, each as `METHOD TARGET BODY` with its commas unescaped.
type Requests = Arc<Mutex<Vec<String>>>;

fn answer(body: Value) -> Answer {
    Response::builder().header("content-type", "application/json").body(body.to_string().into()).unwrap()
}

fn page(rows: &[Value]) -> Answer {
    answer(json!({"count": rows.len(), "next": null, "results": rows}))
}

fn row(id: u64, hostname: &str, enabled: bool) -> Value {
    json!({"id": id, "hostname": hostname, "enabled": enabled, "managed_by_policy": true})
}

fn node(id: u64, hostname: &str) -> Node {
    serde_json::from_value(row(id, hostname, true)).unwrap()
}

fn stored(hostname: &str, flag: NodeFlag) -> ControlNode {
    ControlNode { id: 0, hostname: hostname.into(), elsewhere: false, turned_off: [flag].into() }
}

fn set(node: Node, flag: NodeFlag, value: bool) -> Write {
    Write::Set(node, [(flag, value)].into())
}

fn serve(listener: impl Listener<Addr = SocketAddr>, answers: Vec<Answer>) -> Requests {
    let (requests, answers) = (Requests::default(), Arc::new(Mutex::new(VecDeque::from(answers))));
    let seen = requests.clone();
    let respond = async move |request: Request| {
        let line = format!("{} {}", request.method(), request.uri()).replace("%2C", ",");
        let body = axum::body::to_bytes(request.into_body(), usize::MAX).await.unwrap();
        seen.lock().push(format!("{line} {}", String::from_utf8_lossy(&body)).trim_end().to_owned());
        answers.lock().pop_front().expect("one request too many").map(axum::body::Body::from)
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(respond)).into_future());
    requests
}

fn client_at(address: SocketAddr, prefix: &str) -> super::Result<Client> {
    let transport = Transport { route: Route::ClusterIp, address, tls: None };
    let (connection, authorization) =
        (Connection::new(transport, prefix)?, HeaderValue::from_static("Bearer token"));
    Ok(Client { connection, authorization, user_id: 1 })
}

async fn scripted(prefix: &str, answers: Vec<Answer>) -> (Client, Requests) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    (client_at(listener.local_addr().unwrap(), prefix).unwrap(), serve(listener, answers))
}
