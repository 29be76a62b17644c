//! Both still work, but `image_pull_secret` hides `image_pull_secrets`. `hostname` and `ingress_tls_secret`
//! are deprecated too, and too common to report.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject},
};

pub const RULE: Rule =
    Rule { id: "deprecated-field", level: Level::Warn, summary: "A deprecated field is set.", check };

const DEPRECATED: [(&str, &str); 2] = [
    ("image_pull_secret", "this is deprecated, and hides image_pull_secrets; list the Secret there"),
    (
        "postgres_init_container_resource_requirements",
        "this is deprecated; use postgres_resource_requirements",
    ),
];

fn check(subject: &Subject) -> Vec<Mistake> {
    let set = DEPRECATED.into_iter().filter(|(field, _)| subject.is_set(field));
    set.map(|(field, message)| Mistake::new(field, message)).collect()
}
