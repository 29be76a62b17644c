//! With `loadbalancer_protocol: https` the operator leaves out the HTTP port, and adds an HTTPS port only for
//! a LoadBalancer or a passthrough route.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject},
};

pub const RULE: Rule = Rule {
    id: "service-without-ports",
    level: Level::Deny,
    summary: "The Service would have no port.",
    check,
};

const FIELD: &str = "loadbalancer_protocol";

fn check(subject: &Subject) -> Vec<Mistake> {
    let is_cluster_ip = !subject.is_set("service_type") || subject.is("service_type", "ClusterIP");
    let has_no_port = is_cluster_ip && subject.is(FIELD, "https") && !subject.may_be_passthrough_route();
    let message =
        "the Service will have no port, and be refused; remove this, or set `service_type: LoadBalancer`";
    Vec::from_iter(has_no_port.then(|| Mistake::new(FIELD, message)))
}
