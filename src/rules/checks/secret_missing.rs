//! Needs the namespace's Secrets. For some fields the run fails; for others the operator silently goes on
//! with a generated key or password, or an empty database. It only warns, as the Secret may be applied next.
//! Ingress certificates are not checked: they are often issued later.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject, quoted, reading::secrets::Usage},
};

pub const RULE: Rule = Rule {
    id: "secret-missing",
    level: Level::Warn,
    summary: "A Secret that the spec names does not exist.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    // Spelling out the default name that is in use changes nothing.
    let old_references = subject.old.into_iter().flat_map(Subject::secret_references);
    let adopted: Vec<_> = old_references.filter(|(old, _)| !old.is_named).map(|(old, _)| old.name).collect();
    let missing = subject.secret_references().filter(|(reference, secret)| {
        reference.is_named && secret.is_missing() && !adopted.contains(&reference.name)
    });
    missing.map(|(reference, _)| {
  let effect = match reference.usage {
    Usage::OrDefault(_) => "the operator will silently go on with its default Secret, or a new one",
    Usage::Authority | Usage::Plain => "whatever needs it will fail",
  };
  // People put the password itself where its Secret's name belongs.
            let may_be_secret = ["password", "secret_key", "websocket"].iter().any(|word| reference.field.contains(word));
            let name = if may_be_secret { "of this name".to_owned() } else { quoted(&reference.name) };
  let message = format!("there is no Secret {name} in the namespace, so {effect}; create it first, or correct the name");
  Mistake::new(reference.field, message)
}).collect()
}
