//! Which manifest is an update of which.

use std::{collections::HashMap, hash::Hash};

use crate::files::repository::{Manifest, Origin};

pub struct Write<'a> {
    pub new: &'a Manifest,
    pub old: Option<&'a Manifest>,
}

/// A name that repeats in a file is an update, and its first document is only what was stored.
pub fn in_sequence(manifests: &[Manifest]) -> Vec<Write<'_>> {
    let same_file =
        |a: &Manifest, b: &Manifest| (a.spot.root, &a.spot.relative) == (b.spot.root, &b.spot.relative);
    let mut writes = Vec::new();
    for file in manifests.chunk_by(same_file) {
        let (mut latest, mut counts) = (HashMap::new(), HashMap::<_, usize>::new());
        for manifest in file.iter().filter(|it| it.origin == Origin::Whole && !it.document.name().is_empty())
        {
            *counts.entry(manifest.id()).or_default() += 1;
        }
        for new in file {
            let repeats = new.origin == Origin::Whole && counts.get(&new.id()) > Some(&1);
            let old = latest.insert(new.id(), new).filter(|_| repeats);
            if old.is_some() || !repeats {
                writes.push(Write { new, old });
            }
        }
    }
    writes
}

/// One name can be in several clusters, so the path decides. Where that has changed, the file is taken to have moved
/// only if no other could be meant.
pub fn across<'a>(before: &'a [Manifest], after: &'a [Manifest]) -> Vec<Write<'a>> {
    let mut unpaired: HashMap<_, _> = places(before).collect();
    let mut writes: Vec<_> =
        places(after).map(|(place, new)| Write { new, old: unpaired.get(&place).copied() }).collect();
    for (place, _) in places(after) {
        unpaired.remove(&place);
    }

    let mut unpaired: Vec<_> = unpaired.into_values().collect();
    pair_by(|manifest| (manifest.id(), &manifest.spot.relative), &mut unpaired, &mut writes);
    pair_by(|manifest| (manifest.id(), manifest.spot.relative.file_name()), &mut unpaired, &mut writes);
    pair_by(Manifest::id, &mut unpaired, &mut writes);
    writes
}

/// Several releases in one file can make an AWX of one name, each for its own cluster. They are told by their order.
fn places(manifests: &[Manifest]) -> impl Iterator<Item = (impl Eq + Hash + use<'_>, &Manifest)> {
    let mut counts = HashMap::<_, usize>::new();
    manifests.iter().map(move |manifest| {
        let place = (manifest.id(), manifest.spot.root, &manifest.spot.relative);
        let count = counts.entry(place.clone()).or_default();
        *count += 1;
        ((place, if manifest.origin == Origin::Whole { 1 } else { *count }), manifest)
    })
}

fn pair_by<'a, K: Eq + Hash>(
    key: impl Fn(&'a Manifest) -> K,
    unpaired: &mut Vec<&'a Manifest>,
    writes: &mut [Write<'a>],
) {
    let mut groups = HashMap::<_, (Vec<_>, Vec<_>)>::new();
    for old in unpaired.drain(..) {
        groups.entry(key(old)).or_default().0.push(old);
    }
    for write in writes.iter_mut().filter(|write| write.old.is_none()) {
        groups.entry(key(write.new)).or_default().1.push(write);
    }
    for (olds, mut news) in groups.into_values() {
        match (&olds[..], &mut news[..]) {
            ([old], [new]) => new.old = Some(old),
            _ => unpaired.extend(olds),
        }
    }
}
