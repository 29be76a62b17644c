//! The operator converts this one limit with Python's `int()` to size AWX's workers, and its run fails on
//! `1.5`.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject, reading::quantity::amount, subject::known_text},
};

pub const RULE: Rule = Rule {
    id: "task-cpu-limit",
    level: Level::Deny,
    summary: "The task container's CPU limit is not a whole number of cores or millicores.",
    check,
};

const FIELD: &str = "task_resource_requirements";

fn check(subject: &Subject) -> Vec<Mistake> {
    let limit = subject.get(FIELD).map(|requirements| &requirements["limits"]["cpu"]);
    let unreadable = limit.filter(|limit| {
        amount(limit).is_some() && known_text(limit).is_some_and(|text| !is_whole(text.trim()))
    });
    let message =
        "the operator's run will fail on this limit; write whole cores or millicores, such as 1500m";
    Vec::from_iter(unreadable.map(|_| Mistake::new(format!("{FIELD}.limits.cpu"), message)))
}

fn is_whole(limit: &str) -> bool {
    limit.strip_suffix('m').unwrap_or(limit).parse::<u128>().is_ok()
}
