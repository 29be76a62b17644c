//! Updates only. A StatefulSet's claim template cannot change. When that write fails the operator scales AWX
//! to zero and tries to delete the StatefulSet, and the claim stays as it was.

use crate::{
    model::Level,
    overlay::Quantity,
    rules::{
        Mistake, Rule, Subject,
        reading::quantity::{amount, default_storage},
        subject::{is_set, known_text},
    },
};

pub const RULE: Rule = Rule {
    id: "postgres-storage-change",
    level: Level::Deny,
    summary: "The managed database's storage class or size changes.",
    check,
};

const CLASS: &str = "postgres_storage_class";
const SIZE: &str = "postgres_storage_requirements";

fn check(subject: &Subject) -> Vec<Mistake> {
    let Some(old) = subject.old_with_managed_database() else { return Vec::new() };
    let changes = [
        (CLASS, differ(class(old), class(subject)), "move the data with a backup and a restore"),
        (SIZE, differ(size(old), size(subject)), "resize the PersistentVolumeClaim itself"),
    ];
    let changed = changes.into_iter().filter(|(_, is_changed, _)| *is_changed);
    let mistake = |(field, _, fix)| {
        let fix = subject.advice(fix, "delete the AWX and its database's claim, and create it again");
        Mistake::new(
            field,
            format!("this change takes AWX down and leaves the database's claim as it is; {fix}"),
        )
    };
    changed.map(mistake).collect()
}

/// Only what is known on both sides can differ.
fn differ<T: PartialEq>(old: Option<T>, new: Option<T>) -> bool {
    old.zip(new).is_some_and(|(old, new)| old != new)
}

/// An empty class is not the default class: it is none.
fn class(subject: &Subject) -> Option<Option<String>> {
    match subject.present(CLASS) {
        Some(class) => Some(Some(known_text(class)?.into_owned())),
        None => Some(None),
    }
}

/// The request and the limit.
fn size(subject: &Subject) -> Option<(Quantity, Option<Quantity>)> {
    let Some(size) = subject.present(SIZE) else { return Some((default_storage()?, None)) };
    let limit = &size["limits"]["storage"];
    Some((amount(&size["requests"]["storage"])?, if is_set(limit) { Some(amount(limit)?) } else { None }))
}
