//! The operator builds volume names from the instance's name, the longest by adding `-default-receptor-
//! config`. A volume's name has at most 63 characters and no dot.

use crate::{
    model::{Level, is_templated},
    rules::{Mistake, Rule, Subject},
};

pub const RULE: Rule = Rule {
    id: "name-invalid",
    level: Level::Deny,
    summary: "The name is longer than 39 characters or holds a dot.",
    check,
};

const MAX_LENGTH: usize = 39;

fn check(subject: &Subject) -> Vec<Mistake> {
    let problem = match subject.name() {
        name if is_templated(name) => return Vec::new(),
        name if name.len() > MAX_LENGTH => format!("use at most {MAX_LENGTH} characters"),
        name if name.contains('.') => "use no dot".to_owned(),
        _ => return Vec::new(),
    };
    let message = format!("Kubernetes will refuse the volume names built from this name; {problem}");
    vec![Mistake::at("metadata.name", message)]
}
