//! Needs the namespace's Secrets. The run fails and its log is censored, or the pods cannot mount the Secret.
//! Where a field is unset, the Secret that the operator would adopt by its default name is checked.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject, quoted, reading::secrets::Usage},
};

pub const RULE: Rule = Rule {
    id: "secret-lacks-key",
    level: Level::Deny,
    summary: "A Secret lacks a key that the operator reads.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let required = subject.secret_references().filter(|(reference, _)| reference.usage != Usage::Authority);
    required.filter_map(|(reference, secret)| {
  let (name, lacking) = (quoted(&reference.name), reference.lacking(secret.keys()?)?);
  let message = format!("the operator uses the Secret {name}, which lacks {lacking}, so AWX will not come up; add that to the Secret");
  Some(Mistake::new(reference.field, message))
}).collect()
}
