//! The operator appends `:` and the version, and `image:tag:version` cannot be pulled. To use a digest, end
//! the image with `@sha256` and give the hex digits as the version.

use crate::{
    model::Level,
    rules::{
        Mistake, Rule, Subject,
        reading::images::{PAIRS, awaits_digest, last_part},
    },
};

pub const RULE: Rule = Rule {
    id: "image-reference",
    level: Level::Deny,
    summary: "An image has a tag or digest as well as a version.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let is_tagged = |image: &str| last_part(image).contains([':', '@']) && !awaits_digest(image);
    let tagged =
        PAIRS.into_iter().filter(|pair| pair.image_in(subject).is_some_and(|image| is_tagged(&image)));
    tagged.map(|pair| {
  let message = format!("the operator appends {}, which gives an image that cannot be pulled; take the tag or digest off", pair.version);
  Mistake::new(pair.image, message)
}).collect()
}
