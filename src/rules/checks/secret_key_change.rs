//! Updates only. AWX encrypts its stored credentials with this key, and cannot read them with another. Moving
//! the same key to another Secret passes when both Secrets can be seen.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject, reading::secrets::SECRET_KEY},
};

pub const RULE: Rule =
    Rule { id: "secret-key-change", level: Level::Deny, summary: "The secret key changes.", check };

fn check(subject: &Subject) -> Vec<Mistake> {
    let names = subject.old.and_then(|old| {
        Some((SECRET_KEY.name(old.awx)?, old.secret_in_use(SECRET_KEY)?, SECRET_KEY.name(subject.awx)?))
    });
    let Some((written, used, new)) = names else { return Vec::new() };
    let key = |name| subject.secret_value(name, "secret_key");
    if new == written || new == used || key(&new).is_some_and(|new| Some(new) == key(&used)) {
        return Vec::new();
    }
    let fix = subject.advice("first copy its key to the new Secret", "waive this rule");
    let message = format!("AWX cannot read its stored credentials with another key; {fix}");
    vec![Mistake::new(SECRET_KEY.field, message)]
}
