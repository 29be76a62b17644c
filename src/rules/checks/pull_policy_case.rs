//! The CRD accepts `always`, `never` and `ifnotpresent`. The operator passes them on as they are, and
//! Kubernetes does not accept them.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject},
};

pub const RULE: Rule =
    Rule { id: "pull-policy-case", level: Level::Deny, summary: "The pull policy is in lower case.", check };

const FIELD: &str = "image_pull_policy";

fn check(subject: &Subject) -> Vec<Mistake> {
    let Some(written) = subject.text(FIELD) else { return Vec::new() };
    let meant =
        ["Always", "Never", "IfNotPresent"].into_iter().filter(|policy| policy.to_lowercase() == written);
    meant
        .map(|policy| Mistake::new(FIELD, format!("Kubernetes will refuse the pods; write {policy}")))
        .collect()
}
