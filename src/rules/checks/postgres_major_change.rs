//! Updates only. Postgres does not start on another major version's data directory, and the operator moves
//! the data only when it is upgraded itself. The major version is the `NN` of an image named `postgresql-NN`,
//! else the number that the version starts with, and 15 by default. Instances of operators before 2.13.0 are
//! not judged.

use crate::{
    model::Level,
    rules::{
        Mistake, Rule, Subject,
        reading::images::{POSTGRES, postgres_major, postgres_major_in_name},
    },
};

pub const RULE: Rule = Rule {
    id: "postgres-major-change",
    level: Level::Deny,
    summary: "The managed database's major version changes.",
    check,
};

const DEFAULT_MAJOR: u32 = 15;

fn check(subject: &Subject) -> Vec<Mistake> {
    let old = subject.old_with_managed_database().filter(|old| !old.has_early_operator());
    let Some((from, to)) = old.and_then(major).zip(major(subject)).filter(|(from, to)| from != to) else {
        return Vec::new();
    };
    let is_in_name = POSTGRES.image_in(subject).is_none_or(|image| postgres_major_in_name(&image).is_some());
    let fix = subject.advice(
        "move the data with a backup and a restore",
        "delete the AWX and its database's claim, and create it again",
    );
    let message = format!("Postgres {to} will not start on the data of Postgres {from}; {fix}");
    vec![Mistake::new(if is_in_name { POSTGRES.image } else { POSTGRES.version }, message)]
}

fn major(subject: &Subject) -> Option<u32> {
    if !POSTGRES.is_full(subject) {
        return Some(DEFAULT_MAJOR);
    }
    postgres_major(&format!(
        "{}:{}",
        POSTGRES.image_in(subject)?,
        POSTGRES.version_in(subject).unwrap_or_default()
    ))
}
