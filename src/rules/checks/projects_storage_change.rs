//! Updates only. Kubernetes lets a claim grow and nothing else, so every later run fails.

use crate::{
    model::Level,
    overlay::Quantity,
    rules::{
        Mistake, Rule, Subject,
        reading::quantity::{amount, default_storage},
    },
};

pub const RULE: Rule = Rule {
    id: "projects-storage-change",
    level: Level::Deny,
    summary: "The projects claim shrinks, or its class or access mode changes.",
    check,
};

const SIZE: &str = "projects_storage_size";
const MODE: &str = "projects_storage_access_mode";
const CLASS: &str = "projects_storage_class";

fn check(subject: &Subject) -> Vec<Mistake> {
    let Some(old) =
        subject.old.filter(|old| old.has_own_projects_claim() && subject.has_own_projects_claim())
    else {
        return Vec::new();
    };
    let changes = [
        (SIZE, size(old).zip(size(subject)).is_some_and(|(old, new)| new < old), "shrink"),
        (MODE, mode(old).zip(mode(subject)).is_some_and(|(old, new)| new != old), "change its access mode"),
        (
            CLASS,
            old.text(CLASS).zip(subject.text(CLASS)).is_some_and(|(old, new)| new != old),
            "change its class",
        ),
    ];
    let fix = subject.advice(
        "name a new claim in projects_existing_claim",
        "delete the AWX and its projects claim, and create it again",
    );
    changes
        .into_iter()
        .filter(|(_, is_changed, _)| *is_changed)
        .map(|(field, _, change)| {
            Mistake::new(field, format!("a claim cannot {change}, so every run will fail; {fix}"))
        })
        .collect()
}

fn size(subject: &Subject) -> Option<Quantity> {
    subject.get(SIZE).map_or_else(default_storage, amount)
}

/// `None` for what is no access mode: no claim was ever made with that.
fn mode(subject: &Subject) -> Option<&'static str> {
    let modes = ["ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod", "ReadOnlyMany"];
    if subject.is_set(MODE) {
        modes.into_iter().find(|mode| subject.is(MODE, mode))
    } else {
        Some("ReadWriteMany")
    }
}
