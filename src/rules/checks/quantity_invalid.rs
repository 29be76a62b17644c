//! The CRD takes any string, and Kubernetes then refuses the workload or the claim. It also refuses `storage`
//! as a container's resource, and a claim that requests none: `postgres_storage_requirements` replaces the
//! operator's default whole.

use serde_json::Value;

use crate::{
    model::Level,
    rules::{
        Mistake, Rule, Subject,
        reading::quantity::{self, RESOURCES, container_requirements},
        subject::{is_set, is_unknown, known_text},
    },
};

pub const RULE: Rule = Rule {
    id: "quantity-invalid",
    level: Level::Deny,
    summary: "A size or amount is not one that Kubernetes accepts.",
    check,
};

const DATABASE: &str = "postgres_storage_requirements";
const PROJECTS: &str = "projects_storage_size";
const BOUNDS: [&str; 2] = ["requests", "limits"];

fn check(subject: &Subject) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for (field, requirements) in container_requirements(subject) {
        for bound in BOUNDS {
            let amounts = &requirements[bound];
            mistakes.extend(
                RESOURCES
                    .iter()
                    .filter_map(|name| invalid(&amounts[name], format_args!("{field}.{bound}.{name}"))),
            );
            // The CRD has no `storage` for the database's container, so there it never reaches the operator.
            if !amounts["storage"].is_null() && field != "postgres_resource_requirements" {
                let message = "Kubernetes will refuse a container that asks for storage; remove it, or write ephemeral-storage";
                mistakes.push(Mistake::new(format!("{field}.{bound}.storage"), message));
            }
        }
    }
    if let Some(requirements) = subject.present(DATABASE).filter(|value| value.is_object()) {
        for bound in BOUNDS {
            let (amount, field) =
                (&requirements[bound]["storage"], format_args!("{DATABASE}.{bound}.storage"));
            if is_set(amount) {
                mistakes.extend(invalid(amount, field));
            } else if bound == "requests" && !is_unknown(&requirements[bound]) {
                let message = "Kubernetes will refuse the database's claim, which requests no storage; set requests.storage";
                mistakes.push(Mistake::new(field.to_string(), message));
            }
        }
    }
    mistakes.extend(subject.present(PROJECTS).and_then(|size| invalid(size, format_args!("{PROJECTS}"))));
    mistakes
}

fn invalid(amount: &Value, field: std::fmt::Arguments) -> Option<Mistake> {
    let message = "Kubernetes will refuse this quantity; write a number with a unit such as m, M, Mi or Gi, and no space or B";
    (known_text(amount).is_some() && quantity::amount(amount).is_none())
        .then(|| Mistake::new(field.to_string(), message))
}
