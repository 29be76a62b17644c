//! `plan -o images`: what must be in the mirrors before an upgrade.

use std::collections::BTreeSet;

use super::Planned;
use crate::{
    model::{FullImage, without_password},
    upgrade::{Part, Upgrade},
};

#[derive(Default)]
pub struct Copies {
    /// Source and target. The source has its registry, as the tools that copy want it.
    pub pairs: BTreeSet<(String, String)>,
    unmatched: BTreeSet<String>,
    unknown: Vec<Part>,
}

impl Copies {
    pub(super) fn of(upgrade: &Upgrade) -> Self {
        let (mirrors, mut images, mut copies) =
            (upgrade.settings.mirrors(), upgrade.other_images(), Self::default());
        for (part, image) in upgrade.images() {
            match image {
                Some(image) => images.push(image.reference),
                None => copies.unknown.push(part),
            }
        }
        for image in images {
            match mirrors.target(&image).and_then(|target| Some((FullImage::parse(&image)?, target))) {
                Some((_, target)) if target == image => {}
                Some((source, target)) => drop(copies.pairs.insert((source.to_string(), target))),
                None => drop(copies.unmatched.insert(without_password(&image))),
            }
        }
        copies
    }
}

/// Each pair once, however many instances need it.
pub fn lines(plans: &[Planned]) -> Vec<String> {
    let outlooks = plans.iter().filter_map(|planned| planned.upgrade.as_ref());
    let pairs = BTreeSet::from_iter(outlooks.flat_map(|outlook| &outlook.copies.pairs));
    pairs.into_iter().map(|(source, target)| format!("{source} {target}")).collect()
}

/// What the list leaves out, and why the command may fail.
pub fn warnings(plans: &[Planned]) -> Vec<String> {
    let mut warnings = Vec::new();
    for Planned { key, upgrade, .. } in plans {
        let Some(outlook) = upgrade else {
            warnings.push(format!("{key} has no pending upgrade; name the operator's version with --to"));
            continue;
        };
        let Copies { unmatched, unknown, .. } = &outlook.copies;
        let lists: [(_, Vec<_>); 3] = [
            ("no policy's imageMirrors match", unmatched.iter().cloned().collect()),
            ("these images are unknown, and so not listed:", unknown.iter().map(Part::to_string).collect()),
            (
                "the upgrade would break, and -o text says why:",
                outlook.plan.denied_by().into_iter().map(str::to_owned).collect(),
            ),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        warnings.extend(lists.map(|(what, names)| format!("{key}: {what} {}", names.join(", "))));
    }
    warnings
}
