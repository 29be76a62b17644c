//! Needs the namespace's Secrets. The operator then starts a Postgres of its own that AWX does not use.

use crate::{
    model::{Level, is_templated},
    rules::{Mistake, Rule, Subject, quoted, reading::secrets::DATABASE},
};

pub const RULE: Rule = Rule {
    id: "postgres-managed-host",
    level: Level::Warn,
    summary: "The database's Secret says `type: managed`, but names another host.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let name =
        subject.secret_in_use(DATABASE).filter(|_| subject.says_managed() && !is_templated(subject.name()));
    let elsewhere = name.filter(|name| {
        let host = subject.secret_value(name, "host");
        host.is_some_and(|host| !is_own_service(String::from_utf8_lossy(host).trim(), subject.name()))
    });
    Vec::from_iter(elsewhere.map(|name| {
        let message = format!(
            "the Secret {} names another host, so the operator starts a Postgres that AWX does not use; set its `type` to unmanaged",
            quoted(&name)
        );
        Mistake::new(DATABASE.field, message)
    }))
}

/// `N-postgres` or `N-postgres-15`, in any of its DNS names.
fn is_own_service(host: &str, instance: &str) -> bool {
    let service = host.split('.').next().unwrap_or_default();
    let is_major = |rest: &str| rest.strip_prefix('-').is_some_and(|major| major.parse::<u32>().is_ok());
    service
        .strip_prefix(&format!("{instance}-postgres"))
        .is_some_and(|rest| rest.is_empty() || is_major(rest))
}
