//! `POST /mutate` and `POST /validate`: from a request's body to the webhook, and back.

use std::{future::ready, sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, Bytes, HttpBody},
    error_handling::HandleErrorLayer,
    http::{
        HeaderValue, StatusCode,
        header::{CONNECTION, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
    routing::post,
};
use http_body_util::BodyExt;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};
use tokio_util::sync::CancellationToken;
use tower::{ServiceBuilder, limit::GlobalConcurrencyLimitLayer};
use tower_http::catch_panic::CatchPanicLayer;

use super::Webhook;
use crate::{
    model::{Route, printable},
    telemetry::{HttpFailure, Metrics},
};

/// The API server takes objects of up to 3 MiB, and a review holds two.
const MAX_BODY: u32 = 7 << 20;
/// An API server has some 200 writes in flight at most.
const MAX_REQUESTS: usize = 512;
/// Nearly every review is smaller, and is never turned away for the sake of large ones.
const SMALL_BODY: u32 = 128 << 10;
/// For all larger bodies together, while they are read and judged.
const LARGE_BODIES: usize = 32 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("{}", printable(.0))]
    Malformed(String),
    #[error("the body is larger than {} MiB", MAX_BODY >> 20)]
    TooLarge,
    #[error("the body did not arrive within {} seconds", BODY_TIMEOUT.as_secs())]
    Timeout,
    #[error("too many requests are in flight")]
    TooMany,
    #[error("too many large requests are in flight")]
    TooManyLarge,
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
            Self::TooMany | Self::TooManyLarge => (StatusCode::SERVICE_UNAVAILABLE, HttpFailure::Overloaded),
            Self::NotReady => (StatusCode::SERVICE_UNAVAILABLE, HttpFailure::NotReady),
            Self::Panic => (StatusCode::INTERNAL_SERVER_ERROR, HttpFailure::Panic),
        };
        metrics.observe_failure(failure);
        // The cause can quote the body, so it goes to the sender alone.
        tracing::debug!(status = status.as_u16(), "refused a request");
        let close = (status != StatusCode::BAD_REQUEST).then_some([(CONNECTION, "close")]);
        (status, close, format!("{self}\n")).into_response()
    }
}

struct Handler<W> {
    webhook: Arc<W>,
    metrics: Arc<Metrics>,
    closing: CancellationToken,
    large_bodies: Semaphore,
}

pub fn router(webhook: Arc<impl Webhook>, metrics: Arc<Metrics>, closing: CancellationToken) -> Router {
    let large_bodies = Semaphore::new(LARGE_BODIES);
    let handler = Arc::new(Handler { webhook, metrics: metrics.clone(), closing, large_bodies });
    let mut router = Router::new();
    for route in [Route::Mutate, Route::Validate] {
        let handler = handler.clone();
        let handle = move |mut body: Body| async move {
            handler.answer(route, &mut body).await.unwrap_or_else(|refusal| {
                tokio::spawn(timeout(BODY_TIMEOUT, discard(body)));
                refusal.respond(&handler.metrics)
            })
        };
        router = router.route(route.path(), post(handle));
    }
    router.layer(
        ServiceBuilder::new()
            .layer(CatchPanicLayer::custom(move |_| Refusal::Panic.respond(&metrics)))
            .layer(HandleErrorLayer::new(move |_| ready(Refusal::TooMany.respond(&handler.metrics))))
            .load_shed()
            .layer(GlobalConcurrencyLimitLayer::new(MAX_REQUESTS)),
    )
}

impl<W: Webhook> Handler<W> {
    async fn answer(&self, route: Route, body: &mut Body) -> Result<Response, Refusal> {
        if !self.webhook.is_ready() {
            return Err(Refusal::NotReady);
        }
        let _room = self.make_room(body)?;
        let body = timeout(BODY_TIMEOUT, read(body)).await.map_err(|_| Refusal::Timeout)??;
        let answer = self.webhook.review(route, body).await.map_err(Refusal::Malformed)?;
        // The API server would keep its connection to a replica that is unready.
        let is_unready = self.closing.is_cancelled() || self.webhook.handicap().is_some();
        let close = is_unready.then(|| [(CONNECTION, HeaderValue::from_static("close"))]);
        Ok(([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], close, answer).into_response())
    }

    fn make_room(&self, body: &Body) -> Result<Option<SemaphorePermit<'_>>, Refusal> {
        match body.size_hint().exact().map_or(Ok(MAX_BODY), u32::try_from) {
            Ok(..=SMALL_BODY) => Ok(None),
            Ok(size) if size <= MAX_BODY => {
                self.large_bodies.try_acquire_many(size).map(Some).map_err(|_| Refusal::TooManyLarge)
            }
            _ => Err(Refusal::TooLarge),
        }
    }
}

/// Lets go of each frame. Collected, a body that comes a byte at a time would hold a whole buffer for each.
async fn read(body: &mut Body) -> Result<Bytes, Refusal> {
    let mut bytes = Vec::with_capacity(body.size_hint().lower().try_into().unwrap_or_default());
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| Refusal::Malformed(format!("the body is incomplete: {error}")))?;
        let data = frame.into_data().unwrap_or_default();
        if bytes.len() + data.len() > MAX_BODY as usize {
            return Err(Refusal::TooLarge);
        }
        bytes.extend_from_slice(&data);
    }
    Ok(bytes.into())
}

/// Closing on unread input resets the connection, and the client would lose the refusal that says why.
async fn discard(mut body: Body) {
    while let Some(Ok(_)) = body.frame().await {}
}
