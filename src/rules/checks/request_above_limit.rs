//! Kubernetes refuses the workload. A `*_resource_requirements` field replaces the operator's default whole,
//! so a limit alone is never too low.

use crate::{
    model::Level,
    rules::{
        Mistake, Rule, Subject,
        reading::quantity::{self, RESOURCES, container_requirements},
    },
};

pub const RULE: Rule = Rule {
    id: "request-above-limit",
    level: Level::Deny,
    summary: "A container requests more than its limit.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for (field, requirements) in container_requirements(subject) {
        for resource in RESOURCES {
            let amount = |bound: &str| quantity::amount(&requirements[bound][resource]);
            if amount("requests").zip(amount("limits")).is_some_and(|(request, limit)| request > limit) {
                let message = format!(
                    "Kubernetes will refuse a request above its limit; lower it, or raise limits.{resource}"
                );
                mistakes.push(Mistake::new(format!("{field}.requests.{resource}"), message));
            }
        }
    }
    mistakes
}
