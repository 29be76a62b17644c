//! The Service is refused, unless the cluster was set up with another range. With 0, Kubernetes chooses the port.

use serde_json::Value;

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject},
};

pub const RULE: Rule = Rule {
    id: "nodeport-range",
    level: Level::Warn,
    summary: "The node port is outside 30000 to 32767.",
    check,
};

const FIELD: &str = "nodeport_port";

fn check(subject: &Subject) -> Vec<Mistake> {
    let port = subject.get(FIELD).and_then(Value::as_i64).filter(|_| subject.is("service_type", "NodePort"));
    let outside = port.filter(|port| *port != 0 && !(30000..=32767).contains(port));
    let message = "Kubernetes will refuse the Service, unless the cluster has another range; choose from 30000 to 32767";
    Vec::from_iter(outside.map(|_| Mistake::new(FIELD, message)))
}
