//! Updates only. AWX moves to another database, or to a generated, empty one, and the operator's run succeeds. It passes
//! if both Secrets can be seen and have the same `host`, `port` and `database`, if the operator is told to copy the data
//! with `old_postgres_configuration_secret`, or if the new Secret is the one that still runs.

use crate::{
    model::Level,
    rules::{
        Mistake, Rule, Subject,
        reading::secrets::{DATABASE, OLD_DATABASE},
    },
};

pub const RULE: Rule = Rule {
    id: "database-switch",
    level: Level::Deny,
    summary: "The database's Secret changes to another one.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    // Not the Secret that the operator would fall back on: a sync may have pruned the old one a moment ago.
    let names = subject.old.and_then(|old| DATABASE.name(old.awx)).zip(DATABASE.name(subject.awx));
    let Some((old, new)) = names else { return Vec::new() };
    let is_equal =
        |key| subject.secret_value(&new, key).is_some_and(|new| Some(new) == subject.secret_value(&old, key));
    let is_copied = subject.is_set(OLD_DATABASE.field)
        && OLD_DATABASE.name(subject.awx).is_none_or(|source| source == old)
        && subject.status(|status| &status.migrated_from_secret).is_none();
    if new == old
        || ["host", "port", "database"].into_iter().all(is_equal)
        || is_copied
        || subject.status(|status| &status.postgres_configuration_secret) == Some(&new)
    {
        return Vec::new();
    }
    let fix = subject.advice("waive this rule once the data is in the new database", "waive this rule");
    vec![Mistake::new(
        DATABASE.field,
        format!("AWX will move to another database, or to an empty one; {fix}"),
    )]
}
