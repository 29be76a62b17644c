//! How large a write may make an object, so that the operator, the guard and its owner can still write to it.
//!
//! Only growth is refused: an object that is stored past a limit may stay as it is, or shrink.

use serde_json::Value;

use super::{json::Json, size::Size};
use crate::model::{FieldError, Role, annotation};

/// For a spec. It is well within what is read, and leaves etcd's 1.5 MiB room for managed fields and annotations.
pub const SPEC: Size = Size { maps: 4_000, values: 40_000, bytes: 512 << 10 };
/// For a pod template that gets a new overlay: the operator's part may be as large as the overlay's.
pub const MERGED_POD: Size = Size { maps: 8_000, values: 80_000, bytes: 512 << 10 };

/// The API server's limit on an object's annotations, less what the guard's short ones take.
pub const ALL_ANNOTATIONS: usize = (256 << 10) - 512;
/// Leaves room for the guard's copy of an AWX's state, and for the operator's copy of a workload to grow.
pub const ANNOTATIONS: usize = 224 << 10;
/// In all of an object's labels or annotations. Five times as many are read.
const KEYS: usize = 2_000;

/// The room is kept for these.
const SET_BY_THE_GUARD: [&str; 8] = [
    annotation::RUNNING,
    annotation::AUTO_UPGRADE_LIFTED,
    annotation::PIN,
    annotation::APPROVE,
    annotation::APPROVED,
    annotation::OVERLAY,
    annotation::PAUSED,
    annotation::WAKE,
];

/// What a write makes too large.
pub fn check(new: &Json, old: Option<&Json>) -> Vec<FieldError> {
    let old = old.unwrap_or(Json::absent());
    let mut errors = Vec::from_iter(check_metadata(new, old));
    if let Some(growth) = new.get("spec").size().growth_past(SPEC, old.get("spec").size()) {
        errors.push(FieldError::new("spec", format!("is too large: it has {growth}")));
    }
    errors
}

/// What a write makes too large in labels and annotations. An overlay's record counts as it is stored.
fn check_metadata(new: &Json, old: &Json) -> Option<FieldError> {
    for map in ["labels", "annotations"] {
        let count = |object: &Json| {
            let keys = object.get("metadata").get(map).fields().map(|(key, _)| key);
            keys.filter(|key| !SET_BY_THE_GUARD.contains(key) && !key.starts_with("app.kubernetes.io/"))
                .count()
        };
        if count(new) > KEYS.max(count(old)) {
            let message = format!("is too large: it has {} keys, and the limit is {KEYS}", count(new));
            return Some(FieldError::new(format!("metadata.{map}"), message));
        }
    }
    let (written, record) = (others_annotations(new), old.annotation(annotation::OVERLAY).text_len());
    (written + record > ANNOTATIONS && written > others_annotations(old)).then(|| {
        let message = format!(
            "is too large: it has {} KiB, and the limit is {}, which leaves the guard room for its own. \
             `kubectl apply --server-side` stores no copy of the object there",
            (written + record).div_ceil(1024),
            ANNOTATIONS >> 10
        );
        FieldError::new("metadata.annotations", message)
    })
}

/// Whether [`annotation::DATABASE`] surely fits. The answer does not depend on whether it is there already.
pub fn has_room_for_a_note(deployment: &Json) -> bool {
    let annotations = deployment.get("metadata").get("annotations").fields();
    let others = annotations.filter(|(key, _)| *key != annotation::DATABASE);
    others.map(|(key, value)| key.len() + value.text_len()).sum::<usize>() <= ANNOTATIONS
}

/// The bytes in an object's annotations, as the API server counts them, without the guard's.
pub fn others_annotations(object: &Json) -> usize {
    let annotations = object.get("metadata").get("annotations").fields();
    others_bytes(annotations.map(|(key, value)| (key, value.text_len())))
}

/// As [`others_annotations`], from each annotation's key and the length of its value.
pub fn others_bytes<'a>(annotations: impl Iterator<Item = (&'a str, usize)>) -> usize {
    /// No value of the guard's short annotations is longer.
    const SHORT: usize = 128;
    let is_ours = |key, length| {
        SET_BY_THE_GUARD.contains(&key)
            && (length <= SHORT || [annotation::RUNNING, annotation::OVERLAY].contains(&key))
    };
    annotations.filter(|(key, length)| !is_ours(*key, *length)).map(|(key, length)| key.len() + length).sum()
}

/// What partial templates add to a pod, told without merging them: every container gets a copy of what `*` sets.
pub fn added_by<'a>(templates: impl IntoIterator<Item = &'a Value>, role: Role) -> Size {
    let templates: Vec<_> = templates.into_iter().collect();
    let has_sidecars = matches!(role, Role::Task | Role::Web);
    let operators = if has_sidecars {
        [("containers", 4), ("initContainers", 2)]
    } else {
        [("containers", 1), ("initContainers", 1)]
    };
    let copies = operators.into_iter().map(|(list, operators)| {
        let entries = templates.iter().filter_map(|template| template["spec"][list].as_array()).flatten();
        let (for_all, named): (Vec<_>, Vec<_>) = entries.partition(|entry| entry["name"] == "*");
        let added = named.iter().filter(|entry| entry["image"].is_string()).count();
        for_all.into_iter().map(Size::of).sum::<Size>().times(operators + added - 1)
    });
    copies.chain(templates.iter().copied().map(Size::of)).sum()
}
