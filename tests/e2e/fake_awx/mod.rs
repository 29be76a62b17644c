//! An AWX that has nodes and jobs, and answers behind an instance's Service. `recordings` holds its answers
//! to those of a real one.

mod answers;
mod api;
mod recordings;
mod world;

use std::{collections::HashSet, convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, body::Bytes, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
pub use world::*;

use crate::harness::{
    ControlPlane, Kind, RUNTIME,
    api::{Task, split},
    eventually,
};

pub struct FakeAwx {
    world: Arc<Mutex<World>>,
    tasks: Vec<Task>,
}

impl FakeAwx {
    /// The AWX of an installed instance, on its Service's plain port.
    pub fn behind_service(plane: &ControlPlane, instance: &str) -> Self {
        let mut awx = Self::of(plane, instance);
        awx.listen(SocketAddr::new(plane.cluster_ip(&format!("{instance}-service")), 8052), None);
        awx
    }

    /// One that listens nowhere yet. The instance's task pods register with it, and their jobs die with them.
    /// Its version is that of the newest web pod.
    pub fn of(plane: &ControlPlane, instance: &str) -> Self {
        let secret = plane.api.get(Kind::Secret, &format!("{instance}-admin-password"));
        let password = BASE64_STANDARD.decode(secret["data"]["password"].as_str().unwrap()).unwrap();
        let mut awx = Self::new(World::new(&String::from_utf8(password).unwrap()));

        let (namespace, name) = split(instance);
        let (world, task, web) = (awx.world.clone(), format!("{name}-task"), format!("{name}-web"));
        let pods = plane.api.list(Kind::Pod, namespace, &format!("app.kubernetes.io/name={task}")).len();
        let mut web_pods = HashSet::new();
        awx.tasks.push(plane.api.watch(Kind::Pod, namespace, move |change| {
            let metadata = &change.object["metadata"];
            let label = |name: &str| metadata["labels"][format!("app.kubernetes.io/{name}")].as_str();
            let (pod, version) = (metadata["name"].as_str().unwrap(), label("version").unwrap_or_default());
            if label("name") == Some(&task) {
                if change.deleted { world.lock().lose(pod) } else { world.lock().register(pod, version) }
            } else if label("name") == Some(&web) && web_pods.insert(pod.to_owned()) {
                world.lock().version = version.to_owned();
            }
        }));
        eventually("the task pods to register", || awx.world().nodes.len() >= pods);
        awx
    }

    fn new(world: World) -> Self {
        Self { world: Arc::new(Mutex::new(world)), tasks: Vec::new() }
    }

    /// The same AWX, for listening at an address for a shorter time.
    pub fn alias(&self) -> Self {
        Self { world: self.world.clone(), tasks: Vec::new() }
    }

    /// Requests wait while this is held. A test that asks twice in one statement fails, and does not hang.
    #[track_caller]
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.try_lock_for(Duration::from_secs(60)).expect("the world is held already")
    }

    pub fn listen(&mut self, address: SocketAddr, tls: Option<TlsAcceptor>) -> SocketAddr {
        let (listener, world) = (RUNTIME.block_on(TcpListener::bind(address)).unwrap(), self.world.clone());
        let address = listener.local_addr().unwrap();
        self.tasks.push(Task::new(RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let (world, tls) = (world.clone(), tls.clone());
                connections.spawn(async move {
                    match tls {
                        None => converse(stream, &world).await,
                        Some(tls) => converse(tls.accept(stream).await.ok()?, &world).await,
                    }
                });
            }
        })));
        address
    }
}

impl Drop for FakeAwx {
    /// So that every test with an AWX is one of this too.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.world().server_errors, 0, "AWX was left without a node for its tasks");
        }
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, world: &Mutex<World>) -> Option<()> {
    let service = service_fn(|request| respond(request, world));
    http1::Builder::new().serve_connection(TokioIo::new(stream), service).await.ok()
}

async fn respond(
    request: Request<Incoming>,
    world: &Mutex<World>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let answer = api::answer(&mut world.lock(), &Request::from_parts(head, body));
    match answer {
        Some(answer) => Ok(answer.map(Full::from)),
        None => std::future::pending().await,
    }
}
