//! `POST /mutate` and `POST /validate`: from a request's body to the webhook, and back.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, Bytes, HttpBody},
    http::{
        HeaderValue, StatusCode,
        header::{CONNECTION, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
    routing::post,
};
use http_body_util::BodyExt;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tower_http::catch_panic::CatchPanicLayer;

use super::{
    Webhook,
    pool::{Claim, Pool},
};
use crate::{
    model::{Route, printable},
    telemetry::{HttpFailure, Metrics},
};

/// The API server takes objects of up to 3 MiB, and a review holds two.
const MAX_BODY: usize = 7 << 20;
/// For all bodies together, while they are read and judged.
const BODY_MEMORY: usize = 32 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("{}", printable(.0))]
    Malformed(String),
    #[error("the body is larger than {} MiB", MAX_BODY >> 20)]
    TooLarge,
    #[error("the body did not arrive within {} seconds", BODY_TIMEOUT.as_secs())]
    Timeout,
    #[error("too many large requests are in flight")]
    Overloaded,
    #[error("awx-guard is starting and has not read the cluster yet")]
    NotReady,
    #[error("awx-guard failed on this request; its log says where")]
    Panic,
}

impl Refusal {
    fn respond(self, metrics: &Metrics) -> Response {
        let (status, failure) = match self {
            Self::Malformed(_) => (StatusCode::BAD_REQUEST, HttpFailure::Malformed),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, HttpFailure::TooLarge),
            Self::Timeout => (StatusCode::REQUEST_TIMEOUT, HttpFailure::Timeout),
            Self::Overloaded => (StatusCode::SERVICE_UNAVAILABLE, HttpFailure::Overloaded),
            Self::NotReady => (StatusCode::SERVICE_UNAVAILABLE, HttpFailure::NotReady),
            Self::Panic => (StatusCode::INTERNAL_SERVER_ERROR, HttpFailure::Panic),
        };
        metrics.observe_failure(failure);
        // The cause can quote the body, so it goes to the sender alone.
        tracing::debug!(status = status.as_u16(), "refused a request");
        (status, format!("{self}\n")).into_response()
    }
}

struct Handler<W> {
    webhook: Arc<W>,
    metrics: Arc<Metrics>,
    memory: Pool,
}

pub fn router(webhook: Arc<impl Webhook>, metrics: Arc<Metrics>) -> Router {
    let handler = Arc::new(Handler { webhook, metrics: metrics.clone(), memory: Pool::new(BODY_MEMORY) });
    let mut router = Router::new();
    for route in [Route::Mutate, Route::Validate] {
        let handler = handler.clone();
        let handle = move |body: Body| async move {
            handler.answer(route, body).await.unwrap_or_else(|refusal| refusal.respond(&handler.metrics))
        };
        router = router.route(route.path(), post(handle));
    }
    router.layer(CatchPanicLayer::custom(move |_| Refusal::Panic.respond(&metrics)))
}

impl<W: Webhook> Handler<W> {
    async fn answer(&self, route: Route, body: Body) -> Result<Response, Refusal> {
        if !self.webhook.is_ready() {
            return Err(Refusal::NotReady);
        }
        let (body, _memory) = self.receive(body).await?;
        let answer = self.webhook.review(route, body).await.map_err(Refusal::Malformed)?;
        // The API server would keep its connection to a replica that is unready.
        let close = self.webhook.handicap().map(|_| [(CONNECTION, HeaderValue::from_static("close"))]);
        Ok(([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], close, answer).into_response())
    }

    async fn receive(&self, body: Body) -> Result<(Bytes, Claim<'_>), Refusal> {
        let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let size = declared.unwrap_or(MAX_BODY);
        if size > MAX_BODY {
            return Err(Refusal::TooLarge);
        }
        let evicted = CancellationToken::new();
        let memory = self.memory.claim(size, &evicted).ok_or(Refusal::Overloaded)?;
        let bytes = tokio::select! {
            biased;
            read = timeout(BODY_TIMEOUT, read(body, size)) => read.map_err(|_| Refusal::Timeout)??,
            () = evicted.cancelled() => return Err(Refusal::Overloaded),
        };
        Ok((bytes, memory.secure().ok_or(Refusal::Overloaded)?))
    }
}

/// Copies each frame once, and lets go of it so that the connection's buffer is used again.
async fn read(mut body: Body, limit: usize) -> Result<Bytes, Refusal> {
    let mut bytes = Vec::with_capacity(limit);
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| Refusal::Malformed(format!("the body is incomplete: {error}")))?;
        let Some(data) = frame.data_ref() else { continue };
        if data.len() > limit - bytes.len() {
            return Err(Refusal::TooLarge);
        }
        bytes.extend_from_slice(data);
    }
    Ok(bytes.into())
}
