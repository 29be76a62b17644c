//! Needs the namespace's Secrets. The operator runs the copy inside its own Postgres pod. An external database has none,
//! so every run fails before it reaches the Deployments. A Secret named `NAME-old-postgres-configuration` asks for the copy
//! even if the field is unset.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject, reading::secrets::OLD_DATABASE},
};

pub const RULE: Rule = Rule {
    id: "migration-needs-pod",
    level: Level::Deny,
    summary: "Data is to be copied from an old database into an external one.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let has_no_pod = subject.has_external_database() && !subject.is_set("postgres_label_selector");
    let is_pending =
        has_old_secret(subject) && subject.status(|status| &status.migrated_from_secret).is_none();
    let message = "the operator copies the old data inside its own Postgres pod, and an external database has none, so \
        every run will fail; copy it with pg_dump and remove the old database's Secret and this field";
    Vec::from_iter((has_no_pod && is_pending).then(|| Mistake::new(OLD_DATABASE.field, message)))
}

fn has_old_secret(subject: &Subject) -> bool {
    let is_named = subject.is_set(OLD_DATABASE.field);
    let Some(name) = subject.secret_in_use(OLD_DATABASE) else { return is_named };
    let found = subject.secrets.and_then(|secrets| secrets.get(&name));
    found.map_or(is_named && OLD_DATABASE.name(subject.awx) == Some(name), |secret| !secret.is_missing())
}
