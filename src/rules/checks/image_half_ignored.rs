//! The operator uses an image and its version only together. With one of them it runs its default image.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject, reading::images::PAIRS},
};

pub const RULE: Rule = Rule {
    id: "image-half-ignored",
    level: Level::Warn,
    summary: "Half of an image and version pair is set, and is ignored.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    PAIRS
        .into_iter()
        .filter_map(|pair| {
            let (set, unset) = match (subject.is_set(pair.image), subject.is_set(pair.version)) {
                (true, false) if !pair.needs_version => (pair.image, pair.version),
                (false, true) => (pair.version, pair.image),
                _ => return None,
            };
            Some(Mistake::new(
                set,
                format!("the operator ignores this and runs its default image; set {unset} too"),
            ))
        })
        .collect()
}
