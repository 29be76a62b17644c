//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use tokio_util::sync::CancellationToken;

use super::Webhook;
use crate::{pki::Resolver, telemetry::Metrics};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn router(
    webhook: Arc<impl Webhook>,
    certificate: Arc<Resolver>,
    metrics: Arc<Metrics>,
    closing: CancellationToken,
) -> Router {
    let readiness = move || async move {
        let obstacle = if closing.is_cancelled() {
            "shutting down"
        } else if !certificate.is_ready() {
            "waiting for a certificate"
        } else if !webhook.is_ready() {
            "reading the cluster"
        } else if let Some(handicap) = webhook.handicap() {
            handicap
        } else {
            return (StatusCode::OK, "ok\n".to_owned());
        };
        (StatusCode::SERVICE_UNAVAILABLE, format!("{obstacle}\n"))
    };
    let scrape = move || async move {
        let page = metrics.encode().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
        page.map(|page| ([(CONTENT_TYPE, OPEN_METRICS)], page))
    };
    Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
}
