//! Needs the instance that was backed up. An entry of `spec_overrides` replaces the whole field, so a map or `extra_settings`
//! loses what it does not repeat; an empty one is taken to clear on purpose. A restore that makes a new AWX gives it no
//! annotations, and so no pin of its own.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    model::{Level, annotation},
    rules::{
        Mistake, Rule, quoted,
        restores::{RestoreRule, RestoreSubject},
        subject::{is_set, is_unknown},
    },
};

pub const RULE: RestoreRule = Rule {
    id: "restore-loses-settings",
    level: Level::Warn,
    summary: "The restored instance loses settings that its source has.",
    check,
};

const NAMES_SHOWN: usize = 5;

fn check(&RestoreSubject { restore, sight, .. }: &RestoreSubject) -> Vec<Mistake> {
    let Some(source) = &sight.source else { return Vec::new() };
    let replaced = restore.overrides().filter(|(_, value)| is_set(value)).filter_map(|(field, value)| {
        let (kept, had) = (names(field, value)?, names(field, source.field(field)?)?);
        let lost: Vec<_> = had.difference(&kept).take(NAMES_SHOWN).map(|name| quoted(name)).collect();
        let message = format!(
            "this replaces the whole field, so the instance loses {}; repeat what it is to keep",
            lost.join(", ")
        );
        (!lost.is_empty()).then(|| Mistake::new(format!("spec_overrides.{field}"), message))
    });
    let is_new = sight.target.is_none() && restore.target().is_some();
    let unpinned = source.annotation(annotation::PIN).filter(|_| is_new).map(|_| {
        let message = format!(
            "the restored AWX has no annotations, so it loses its pin; set {} again, or pin it with a policy",
            annotation::PIN
        );
        Mistake::new("deployment_name", message)
    });
    replaced.chain(unpinned).collect()
}

/// A map's keys, or the names in `extra_settings`. `None` for any other value, and unless all are known.
fn names<'a>(field: &str, value: &'a Value) -> Option<BTreeSet<&'a str>> {
    match value {
        Value::Object(map) => Some(map.keys().map(String::as_str).collect()),
        Value::Array(entries) if field == "extra_settings" => entries
            .iter()
            .map(|entry| entry["setting"].as_str().filter(|_| !is_unknown(&entry["setting"])))
            .collect(),
        _ => None,
    }
}
