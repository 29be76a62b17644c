//! A connection's life: accepted, served, timed out or evicted, and closed.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use axum::{
    Router,
    http::{HeaderValue, StatusCode, header::CONNECTION},
};
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::{Instant, sleep, sleep_until, timeout, timeout_at},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::pool::{Claim, Pool};
use crate::telemetry::{HttpFailure, Metrics};

/// For the TLS handshake and the first request's headers together.
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// From one request to the next. The API server drops an idle connection after 90 s; if we closed first, a
/// request on its way could be lost.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// For requests in flight at shutdown. With the delay before it, this fits in a pod's default 30 s.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);
const LINGER_TIMEOUT: Duration = Duration::from_secs(1);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// Applies twice: to connections that have had a good answer, and to those that have not.
const MAX_CONNECTIONS: usize = 256;
/// Bounds the headers of a request, too.
const READ_BUFFER: usize = 64 << 10;

/// The first byte that a TLS client sends.
const TLS_HANDSHAKE: u8 = 0x16;
const NOT_TLS: &[u8] = b"HTTP/1.0 400 Bad Request\r\n\r\nThis port speaks HTTPS.\n";

/// What one listener serves.
pub struct Endpoint {
    pub router: Router,
    pub tls: Option<TlsAcceptor>,
    /// Once cancelled, every answer closes its connection.
    pub closing: CancellationToken,
    pub metrics: Arc<Metrics>,
}

impl Endpoint {
    /// Accepts connections until `stop`, then finishes the requests in flight.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let shared = Arc::new(Shared {
            endpoint: self,
            unproven: Pool::new(MAX_CONNECTIONS),
            proven: Pool::new(MAX_CONNECTIONS),
            stopped: CancellationToken::new(),
        });
        let connections = TaskTracker::new();
        let accept = async {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => drop(connections.spawn(shared.clone().run(stream))),
                    // Out of file descriptors, most likely; timeouts will free some.
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        sleep(ACCEPT_RETRY).await;
                    }
                }
            }
        };
        tokio::select! {
            () = accept => {}
            () = stop => {}
        }
        drop(listener);
        shared.stopped.cancel();
        connections.close();
        if timeout(SHUTDOWN_TIMEOUT, connections.wait()).await.is_err() {
            tracing::warn!(connections = connections.len(), "gave up on requests in flight");
        }
    }
}

/// Two pools, so that a flood of new connections cannot evict those that the API server keeps open.
struct Shared {
    endpoint: Endpoint,
    unproven: Pool,
    proven: Pool,
    stopped: CancellationToken,
}

struct Connection<'a> {
    shared: &'a Shared,
    evicted: CancellationToken,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    place: Option<Claim<'a>>,
    deadline: Instant,
    has_had_request: bool,
}

impl Shared {
    async fn run(self: Arc<Self>, mut stream: TcpStream) {
        let evicted = CancellationToken::new();
        let place = self.unproven.claim(1, &evicted);
        let state = State { place, deadline: Instant::now() + FIRST_REQUEST_TIMEOUT, has_had_request: false };
        let connection = Connection { shared: &self, evicted, state: Mutex::new(state) };
        let life = async {
            // Without this, Nagle's algorithm can hold an answer back for 40 ms.
            let _ = stream.set_nodelay(true);
            match &self.endpoint.tls {
                Some(tls) => connection.serve_https(tls, &mut stream).await,
                None => connection.serve_http(&mut stream).await,
            }
            linger(&mut stream).await;
        };
        if connection.evicted.run_until_cancelled(life).await.is_none() {
            self.endpoint.metrics.observe_failure(HttpFailure::Overloaded);
        }
    }
}

impl Connection<'_> {
    fn deadline(&self) -> Instant {
        self.state.lock().deadline
    }

    async fn serve_https(&self, tls: &TlsAcceptor, stream: &mut TcpStream) {
        let handshake = async {
            let mut first = [0];
            // A TCP probe, which closes without a word, is no failure.
            stream.peek(&mut first).await.ok().filter(|&read| read > 0)?;
            let error = if first == [TLS_HANDSHAKE] {
                // rustls would read 4 KiB at a time.
                match tls.accept(BufReader::with_capacity(READ_BUFFER, stream)).await {
                    Ok(stream) => return Some(stream),
                    Err(error) => error.to_string(),
                }
            } else {
                let _ = stream.write_all(NOT_TLS).await;
                "the client does not speak TLS".to_owned()
            };
            tracing::debug!(error, "TLS handshake failed");
            self.shared.endpoint.metrics.observe_failure(HttpFailure::Handshake);
            None
        };
        if let Ok(Some(stream)) = timeout_at(self.deadline(), handshake).await {
            self.serve_http(stream).await;
        }
    }

    async fn serve_http(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let router = TowerToHyperService::new(self.shared.endpoint.router.clone());
        let service = service_fn(|request| {
            self.note_request();
            let response = router.call(request);
            async {
                let Ok(mut response) = response.await;
                let status = response.status();
                if status.is_success() {
                    self.note_success();
                }
                // Other refusals can leave part of the body unread.
                let is_reusable = matches!(status, StatusCode::OK | StatusCode::BAD_REQUEST);
                if !is_reusable || self.shared.endpoint.closing.is_cancelled() {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, Infallible>(response)
            }
        });
        let mut http = pin!(
            http1::Builder::new().max_buf_size(READ_BUFFER).serve_connection(TokioIo::new(stream), service)
        );
        let mut stopping = false;
        // Requests only move the deadline; the timer is set again when it fires.
        while Instant::now() < self.deadline() {
            tokio::select! {
                biased;
                _ = &mut http => return,
                () = sleep_until(self.deadline()) => {}
                () = self.shared.stopped.cancelled(), if !stopping => {
                    stopping = true;
                    // A new connection was opened for a request, which is still to come.
                    if self.state.lock().has_had_request {
                        http.as_mut().graceful_shutdown();
                    }
                }
            }
        }
    }

    fn note_request(&self) {
        let mut state = self.state.lock();
        state.deadline = Instant::now() + IDLE_TIMEOUT;
        state.has_had_request = true;
    }

    /// Moves the connection to the back of the line for eviction.
    fn note_success(&self) {
        let mut state = self.state.lock();
        drop(state.place.take());
        state.place = self.shared.proven.claim(1, &self.evicted);
    }
}

/// Discards what the client still sends. Closing on unread input resets the connection, and the client would
/// lose the refusal that says why.
async fn linger(stream: &mut TcpStream) {
    let _ = stream.shutdown().await;
    let _ = timeout(LINGER_TIMEOUT, tokio::io::copy(stream, &mut tokio::io::sink())).await;
}
