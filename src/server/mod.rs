//! The webhook's HTTPS listener, and the plain one for probes and metrics.

mod address;
mod admin;
mod later;
mod listener;
mod offline;
mod online;
mod replay;
mod report;
mod routes;
mod standby;
#[cfg(test)]
mod tests;

use std::{net::SocketAddr, sync::Arc, time::Duration};

pub use address::Address;
use anyhow::Context;
pub use axum::body::Bytes;
use axum_server::{
    Handle,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
pub use later::LaterEvents;
pub use offline::Offline;
pub use online::Online;
pub use replay::Replayed;
pub use standby::Standby;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::listener::{BeforeTls, serving};
use crate::{
    model::Route,
    pki::{self, Resolver},
    telemetry::Metrics,
};

/// How long a pod goes on serving after it is told to stop: until its Service no longer routes to it.
pub const ENDPOINT_DELAY: Duration = Duration::from_secs(5);
/// For requests in flight after that. Together they fit in a pod's default 30 s.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);

/// What answers admission requests.
pub trait Webhook: Send + Sync + 'static {
    /// The JSON answer to the AdmissionReview in `body`, or the cause for a 400.
    fn review(&self, route: Route, body: Bytes) -> impl Future<Output = Result<Vec<u8>, String>> + Send;

    /// Until this is true, `/readyz` and reviews get a 503.
    fn is_ready(&self) -> bool;

    /// Why reviews had better go to another replica. `/readyz` fails then, and those that still come are answered
    /// and their connections closed.
    fn handicap(&self) -> Option<&'static str> {
        None
    }
}

/// When and how the server stops.
pub struct Shutdown {
    /// Once this is cancelled, `/readyz` fails and every answer closes its connection.
    pub signal: CancellationToken,
    /// How long new connections are still accepted after that: [`ENDPOINT_DELAY`] in a cluster, else zero.
    pub delay: Duration,
}

/// Both listeners, bound and not yet serving.
pub struct Server {
    webhook: TcpListener,
    admin: TcpListener,
    address: SocketAddr,
}

impl Server {
    pub fn bind(listen: &Address, admin_listen: &Address) -> anyhow::Result<Self> {
        let webhook = listen.bind().with_context(|| format!("cannot listen on {listen} (--listen)"))?;
        let admin = admin_listen
            .bind()
            .with_context(|| format!("cannot listen on {admin_listen} (--admin-listen)"))?;
        let (address, admin_address) = (webhook.local_addr()?, admin.local_addr()?);
        tracing::info!(webhook = %address, admin = %admin_address, "listening");
        Ok(Self { webhook, admin, address })
    }

    /// Where the webhook listens, with the real port if port 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until the shutdown is complete. Whatever `webhook` relies on must run until this returns.
    pub async fn serve(
        self,
        webhook: Arc<impl Webhook>,
        certificate: Arc<Resolver>,
        metrics: Arc<Metrics>,
        shutdown: Shutdown,
    ) -> anyhow::Result<()> {
        let mut tls = rustls::ServerConfig::builder_with_provider(pki::provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(certificate.clone());
        tls.alpn_protocols = vec![b"http/1.1".to_vec()];
        let tls =
            RustlsAcceptor::new(RustlsConfig::from_config(Arc::new(tls))).acceptor(BeforeTls::default());
        let reviews = routes::router(webhook.clone(), metrics.clone(), shutdown.signal.clone());
        let probes = admin::router(webhook, certificate, metrics.clone(), shutdown.signal.clone());
        let handle = Handle::new();
        let reviews = serving(self.webhook, handle.clone(), metrics.clone())
            .acceptor(tls)
            .serve(reviews.into_make_service());
        // A cap on these connections would let idle ones fail the probes, so each is kept small and short.
        let mut admin = serving(self.admin, Handle::new(), metrics);
        admin.http_builder().http1().keep_alive(false).max_buf_size(8 << 10);
        let probes = admin.serve(probes.into_make_service());
        let stop = async {
            shutdown.signal.cancelled().await;
            tracing::info!("shutting down");
            tokio::time::sleep(shutdown.delay).await;
            handle.graceful_shutdown(Some(SHUTDOWN_TIMEOUT));
        };
        // Probes are answered for as long as reviews are.
        tokio::select! {
            (served, ()) = async { tokio::join!(reviews, stop) } => Ok(served?),
            served = probes => Ok(served?),
        }
    }
}
