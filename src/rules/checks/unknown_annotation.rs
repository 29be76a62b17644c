//! A mistyped `awx-guard.dev/pin` protects nothing. The annotations for an AWX have no effect on a policy, and on an
//! AWXRestore only `waive` has.

use crate::{
    model::{Level, annotation, nearest},
    rules::{
        Mistake, Rule, Subject,
        policies::{PolicyRule, PolicySubject},
        restores::{RestoreRule, RestoreSubject},
    },
};

pub const RULE: Rule = Rule {
    id: "unknown-annotation",
    level: Level::Warn,
    summary: "An annotation looks like the guard's, and has no effect.",
    check,
};
pub const ON_POLICY: PolicyRule = RULE.with(check_policy);
pub const ON_RESTORE: RestoreRule = RULE.with(check_restore);

fn check(subject: &Subject) -> Vec<Mistake> {
    among(subject.awx.metadata.annotations.keys(), &annotation::ON_AWX)
}

fn check_policy(subject: &PolicySubject) -> Vec<Mistake> {
    let annotations = subject.input.object["metadata"]["annotations"].as_object();
    among(annotations.into_iter().flat_map(|annotations| annotations.keys()), &[annotation::APPROVED])
}

fn check_restore(subject: &RestoreSubject) -> Vec<Mistake> {
    among(subject.restore.metadata.annotations.keys(), &[annotation::WAIVE])
}

fn among<'a>(keys: impl Iterator<Item = &'a String>, known: &[&str]) -> Vec<Mistake> {
    let names = || known.iter().filter_map(|key| Some(key.split_once('/')?.1));
    let mistake = |key: &String| {
        let (domain, name) = key.split_once('/')?;
        let is_ours = domain.eq_ignore_ascii_case(annotation::DOMAIN)
            || domain.replace(['-', '_'], "").starts_with("awxguard") && names().any(|known| known == name);
        if !is_ours || known.contains(&key.as_str()) {
            return None;
        }
        let hint =
            nearest(name, names()).map(|name| format!("; the nearest is {}/{name}", annotation::DOMAIN));
        let message =
            format!("the guard has no such annotation here, so it has no effect{}", hint.unwrap_or_default());
        Some(Mistake::at(format!("metadata.annotations.{key}"), message))
    };
    keys.filter_map(mistake).collect()
}
