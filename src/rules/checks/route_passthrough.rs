//! Passthrough makes nginx serve TLS itself, whatever the ingress type. Its certificate is mounted only for a
//! route with `route_tls_secret`.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject, subject::TERMINATION},
};

pub const RULE: Rule = Rule {
    id: "route-passthrough",
    level: Level::Deny,
    summary: "Passthrough termination has no certificate.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let fix = if !subject.is(TERMINATION, "passthrough") {
        return Vec::new();
    } else if !subject.may_be_passthrough_route() {
        "set `ingress_type: route` and route_tls_secret"
    } else if !subject.is_set("route_tls_secret") {
        "set route_tls_secret"
    } else {
        return Vec::new();
    };
    let message = format!("nginx will have no certificate, and not start; {fix}, or use Edge");
    vec![Mistake::new(TERMINATION, message)]
}
