//! The log line and the metrics of one decision.

use std::time::Instant;

use crate::{
    admission::{Decision, Request},
    model::{Route, printable},
    telemetry::{Metrics, RequestKind, RequestOutcome},
};

/// `is_judged` is false if what the decision needs could not be read.
pub(super) fn report(
    route: Route,
    request: &Request,
    decision: &Decision,
    is_judged: bool,
    metrics: &Metrics,
    started: Instant,
) {
    let outcome = match decision {
        _ if !is_judged => RequestOutcome::Error,
        Decision { is_held: true, .. } => RequestOutcome::Held,
        Decision { refusal: Some(_), .. } => RequestOutcome::Denied,
        _ if decision.mutates() => RequestOutcome::Mutated,
        _ => RequestOutcome::Allowed,
    };
    metrics.observe_request(route, RequestKind::of(&request.kind), outcome, started.elapsed());
    if outcome == RequestOutcome::Allowed && decision.warnings.is_empty() && decision.record.is_none() {
        return;
    }
    // A patch is left out, as its values can be secret.
    tracing::info!(
        route = route.path(),
        outcome = <&str>::from(outcome),
        operation = %request.operation,
        kind = %printable(&request.kind),
        namespace = %printable(&request.object.namespace),
        name = %printable(&request.object.name),
        user = %printable(&request.user),
        dry_run = request.is_dry_run,
        refusal = decision.message().as_deref().map(printable).as_deref(),
        warnings = (!decision.warnings.is_empty()).then(|| printable(&decision.warnings.join("; ")).into_owned()),
        "decided"
    );
}
