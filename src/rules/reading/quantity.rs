//! Sizes and amounts, and the fields that hold them.

use serde_json::Value;

use crate::{overlay::Quantity, rules::Subject};

/// `None` for what is no quantity, or a negative one.
pub fn amount(value: &Value) -> Option<Quantity> {
    Quantity::of(value).filter(|quantity| !quantity.is_negative())
}

/// What the operator requests for the database and for projects.
pub fn default_storage() -> Option<Quantity> {
    amount(&"8Gi".into())
}

/// The `*_resource_requirements` that reach a container.
pub fn container_requirements<'a>(subject: &Subject<'a>) -> impl Iterator<Item = (&'a str, &'a Value)> {
    const CONTAINERS: [&str; 7] = ["web", "task", "ee", "redis", "rsyslog", "init_container", "postgres"];
    subject.awx.spec.keys().filter_map(|field| {
        let is_used = match field.strip_suffix("_resource_requirements")? {
            "postgres_init_container" => subject.is_true("postgres_data_volume_init"),
            container => CONTAINERS.contains(&container),
        };
        Some((field.as_str(), subject.get(field).filter(|_| is_used)?))
    })
}

/// What a container can ask for.
pub const RESOURCES: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
