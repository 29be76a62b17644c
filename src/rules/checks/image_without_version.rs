//! The operator joins the image and the version whenever the image is set. Without the version its run fails,
//! even if the image has a tag.

use crate::{
    model::Level,
    rules::{
        Mistake, Rule, Subject,
        reading::images::{PAIRS, Pair},
    },
};

pub const RULE: Rule = Rule {
    id: "image-without-version",
    level: Level::Deny,
    summary: "The AWX or Redis image is set without its version.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let lacking = PAIRS
        .into_iter()
        .filter(|pair| pair.needs_version && subject.is_set(pair.image) && !subject.is_set(pair.version));
    lacking
        .map(|Pair { image, version, .. }| {
            Mistake::new(
                image,
                format!(
                    "the operator's run will fail without {version}; put the tag there, and none in {image}"
                ),
            )
        })
        .collect()
}
