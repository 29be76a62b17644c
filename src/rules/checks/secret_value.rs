//! Needs the namespace's Secrets. The operator pastes the database's login, the websocket secret and the LDAP password
//! between quotes in a Python file, and escapes nothing. AWX then cannot start, or logs in with another password. A value is
//! broken by its own kind of quote, by a line break such as `echo` leaves, and by a backslash that is last or starts one of
//! Python's escapes. `\\`, `\"` and `\'` are taken as escaped on purpose.

use crate::{
    model::Level,
    rules::{
        Mistake, Rule, Subject, quoted,
        reading::secrets::{DATABASE, LDAP_PASSWORD, SecretField, WEBSOCKET},
    },
};

pub const RULE: Rule = Rule {
    id: "secret-value",
    level: Level::Deny,
    summary: "A Secret's value does not survive the quotes that the operator puts around it.",
    check,
};

const PASTED: [(SecretField, &[&str], u8); 4] = [
    (DATABASE, &["password", "username", "database", "port"], b'"'),
    (DATABASE, &["host", "sslmode", "target_session_attrs"], b'\''),
    (WEBSOCKET, &["secret"], b'"'),
    (LDAP_PASSWORD, &["ldap-password"], b'"'),
];

fn check(subject: &Subject) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for (secret, keys, quote) in PASTED {
        let Some(name) = subject.secret_in_use(secret) else { continue };
        for key in keys {
            let Some(fix) = subject.secret_value(&name, key).and_then(|value| fix(value, quote)) else {
                continue;
            };
            let message = format!(
                "the operator pastes `{key}` of the Secret {} into Python, where it breaks or changes; {fix}",
                quoted(&name)
            );
            mistakes.push(Mistake::new(secret.field, message));
        }
    }
    mistakes
}

/// `None` for a value that is sound. It does not tell which character a password has.
fn fix(value: &[u8], quote: u8) -> Option<&'static str> {
    if value.contains(&b'\n') || value.contains(&b'\r') {
        return Some("store it without a line break, as `echo -n` does");
    }
    let mut bytes = value.iter();
    while let Some(&byte) = bytes.next() {
        let is_escape = |next: &u8| b"abfnrtvxuUN01234567".contains(next);
        if byte == quote || byte == b'\\' && bytes.next().is_none_or(is_escape) {
            return Some("choose a value without quotes and backslashes");
        }
    }
    None
}
