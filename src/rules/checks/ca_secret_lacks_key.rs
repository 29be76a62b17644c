//! Needs the namespace's Secrets. The operator looks for `bundle-ca.crt` or `ldap-ca.crt` and skips the
//! Secret without a word if it is not there.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject, quoted, reading::secrets::Usage},
};

pub const RULE: Rule = Rule {
    id: "ca-secret-lacks-key",
    level: Level::Warn,
    summary: "A CA Secret lacks the key that the operator reads.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let authorities =
        subject.secret_references().filter(|(reference, _)| reference.usage == Usage::Authority);
    authorities
        .filter_map(|(reference, secret)| {
            let (name, key) = (quoted(&reference.name), reference.lacking(secret.keys()?)?);
            let message =
                format!("AWX will not trust this CA; store the certificate in the Secret {name} under {key}");
            Some(Mistake::new(reference.field, message))
        })
        .collect()
}
