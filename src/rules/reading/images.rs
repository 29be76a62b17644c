//! The images that are given as two fields, which the operator joins with a colon.

use std::borrow::Cow;

use crate::rules::Subject;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pair {
    pub image: &'static str,
    pub version: &'static str,
    /// Whether the operator uses the image even when it has no version, and fails.
    pub needs_version: bool,
}

pub const AWX: Pair = Pair { image: "image", version: "image_version", needs_version: true };
pub const POSTGRES: Pair =
    Pair { image: "postgres_image", version: "postgres_image_version", needs_version: false };
pub const PAIRS: [Pair; 4] = [
    AWX,
    Pair { image: "redis_image", version: "redis_image_version", needs_version: true },
    POSTGRES,
    Pair { image: "init_container_image", version: "init_container_image_version", needs_version: false },
];

impl Pair {
    pub fn is_full(self, subject: &Subject) -> bool {
        subject.is_set(self.image) && subject.is_set(self.version)
    }

    /// The image of a full pair, if it is known.
    pub fn image_in<'a>(self, subject: &Subject<'a>) -> Option<Cow<'a, str>> {
        subject.text(self.image).filter(|_| self.is_full(subject))
    }

    /// The version of a full pair, if it is known.
    pub fn version_in<'a>(self, subject: &Subject<'a>) -> Option<Cow<'a, str>> {
        subject.text(self.version).filter(|_| self.is_full(subject))
    }
}

/// What follows the registry and path: the name, with any tag and digest.
pub fn last_part(image: &str) -> &str {
    image.rsplit('/').next().unwrap_or(image)
}

/// Whether the image is written so that the version completes its digest.
pub fn awaits_digest(image: &str) -> bool {
    image.ends_with("@sha256") || image.ends_with("@sha512")
}

/// The `NN` of an image named `postgresql-NN`.
pub fn postgres_major_in_name(image: &str) -> Option<u32> {
    leading_number(last_part(image).split_once("postgresql-")?.1)
}

/// The major version that a whole reference names: in the image's name, or else at the start of its tag.
pub fn postgres_major(image: &str) -> Option<u32> {
    let from_tag = || leading_number(last_part(image).split('@').next()?.split_once(':')?.1);
    // Any other number is a date or a build.
    postgres_major_in_name(image).or_else(from_tag).filter(|major| (9..100).contains(major))
}

fn leading_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
