//! Updates only. With `auto_upgrade: false` the operator skips its whole run, not only upgrades, and still
//! reports success.

use serde_json::Value;

use crate::{
    model::{
        Level,
        operator::{self, AUTO_UPGRADE, DRAIN_TIMEOUT},
    },
    rules::{Mistake, Rule, Subject, subject::is_set},
};

pub const RULE: Rule = Rule {
    id: "auto-upgrade-off",
    level: Level::Warn,
    summary: "The spec changes while `auto_upgrade` is false.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let Some(old) = subject.old.filter(|_| subject.awx.flag(AUTO_UPGRADE) == Some(false)) else {
        return Vec::new();
    };
    let mut fields = subject
        .awx
        .spec
        .keys()
        .chain(old.awx.spec.keys())
        .filter(|field| ![AUTO_UPGRADE, DRAIN_TIMEOUT].contains(&field.as_str()));
    let is_edited = fields.any(|field| chosen(subject, field) != chosen(old, field));
    let message =
        "the operator does not apply edits while this is false; approve the rollout, or set it to true";
    Vec::from_iter(is_edited.then(|| Mistake::new(AUTO_UPGRADE, message)))
}

/// Spelling out a default changes nothing.
fn chosen<'a>(subject: &Subject<'a>, field: &str) -> Option<&'a Value> {
    subject
        .awx
        .field(field)
        .filter(|value| is_set(value) && operator::schema_default(field).as_ref() != Some(value))
}
