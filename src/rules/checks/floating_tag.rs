//! Any restart can then pull a newer build: an upgrade that nobody planned and that no pin can hold. A
//! Postgres image with its major version in its name is safe.

use crate::{
    model::Level,
    rules::{
        Mistake, Rule, Subject,
        reading::images::{PAIRS, POSTGRES, Pair, last_part, postgres_major_in_name},
    },
};

pub const RULE: Rule =
    Rule { id: "floating-tag", level: Level::Warn, summary: "An image follows `latest` or `devel`.", check };

const EE_IMAGE: &str = "control_plane_ee_image";
const FLOATING: [&str; 2] = ["latest", "devel"];

fn check(subject: &Subject) -> Vec<Mistake> {
    let versions = PAIRS.into_iter().filter(|pair| floats(*pair, subject)).map(|pair| pair.version);
    let whole = subject.text(EE_IMAGE).filter(|image| has_floating_tag(image)).map(|_| EE_IMAGE);
    let message = "any restart can pull a newer build under this tag; name a fixed version or a digest";
    versions.chain(whole).map(|field| Mistake::new(field, message)).collect()
}

fn floats(pair: Pair, subject: &Subject) -> bool {
    let may_name_major =
        || pair.image_in(subject).is_none_or(|image| postgres_major_in_name(&image).is_some());
    pair.version_in(subject).is_some_and(|version| FLOATING.contains(&&*version))
        && !(pair == POSTGRES && may_name_major())
}

fn has_floating_tag(image: &str) -> bool {
    !image.contains('@') && last_part(image).split_once(':').is_none_or(|(_, tag)| FLOATING.contains(&tag))
}
