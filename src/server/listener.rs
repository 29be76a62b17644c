//! How a port is served: its time limits, and what comes before TLS.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use axum::{Extension, middleware::AddExtension};
use axum_server::{Handle, accept::Accept};
use futures::{FutureExt, future::BoxFuture};
use tokio::{
    io::{AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use tower::Layer;

use crate::telemetry::{HttpFailure, Metrics};

/// For the first byte, and for the first request's headers. The TLS handshake between them gets as long.
const START_TIMEOUT: Duration = Duration::from_secs(10);
/// From one request to the next. The API server drops an idle connection after 90 s; if we closed first, a
/// request on its way could be lost.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// Bounds the headers of a request, too.
const READ_BUFFER: usize = 64 << 10;
/// Each holds up to two such buffers.
const MAX_CONNECTIONS: usize = 768;

pub fn serving(
    listener: TcpListener,
    handle: Handle<SocketAddr>,
    metrics: Arc<Metrics>,
) -> axum_server::Server<SocketAddr> {
    let mut server = axum_server::Server::from_listener(listener)
        .http1_only()
        .handle(handle)
        .first_request_timeout(START_TIMEOUT)
        .accept_error_handler(move |client, error| match (client, error.kind()) {
            // Out of file descriptors, most likely; timeouts will free some.
            (None, _) => tracing::warn!(%error, "cannot accept a connection"),
            // A TCP probe, which says nothing, is no failure.
            (Some(_), ErrorKind::NotConnected | ErrorKind::TimedOut) => {}
            (Some(_), ErrorKind::ResourceBusy) => metrics.observe_failure(HttpFailure::Overloaded),
            (Some(_), _) => {
                tracing::debug!(%error, "TLS handshake failed");
                metrics.observe_failure(HttpFailure::Handshake);
            }
        });
    server.http_builder().http1().header_read_timeout(IDLE_TIMEOUT).max_buf_size(READ_BUFFER);
    server
}

/// Counts a connection and readies it for TLS, or tells a client that speaks plain HTTP.
#[derive(Clone)]
pub struct BeforeTls(Arc<Semaphore>);

impl Default for BeforeTls {
    fn default() -> Self {
        Self(Semaphore::new(MAX_CONNECTIONS).into())
    }
}

impl<S: Send + 'static> Accept<TcpStream, S> for BeforeTls {
    /// rustls would read 4 KiB at a time.
    type Stream = BufReader<TcpStream>;
    type Service = AddExtension<S, Arc<OwnedSemaphorePermit>>;
    type Future = BoxFuture<'static, io::Result<(Self::Stream, Self::Service)>>;

    fn accept(&self, mut stream: TcpStream, service: S) -> Self::Future {
        const TLS_HANDSHAKE: u8 = 0x16;
        let place = self.0.clone().try_acquire_owned();
        async move {
            let service = Extension(Arc::new(place.map_err(|_| ErrorKind::ResourceBusy)?)).layer(service);
            let mut first = [0];
            if timeout(START_TIMEOUT, stream.peek(&mut first)).await?.unwrap_or(0) == 0 {
                return Err(ErrorKind::NotConnected.into());
            }
            if first != [TLS_HANDSHAKE] {
                stream.write_all(b"HTTP/1.0 400 Bad Request\r\n\r\nThis port speaks HTTPS.\n").await?;
                // Closing on unread input would reset the connection.
                stream.try_read(&mut [0; 4096])?;
                return Err(io::Error::other("the client does not speak TLS"));
            }
            // Without this, Nagle's algorithm can hold an answer back for 40 ms.
            stream.set_nodelay(true)?;
            // No other timer runs while an answer is written. A sandbox may lack the option, and must still be served.
            #[cfg(target_os = "linux")]
            socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(IDLE_TIMEOUT)).ok();
            Ok((BufReader::with_capacity(READ_BUFFER, stream), service))
        }
        .boxed()
    }
}
