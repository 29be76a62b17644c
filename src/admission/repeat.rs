//! A write that repeats a stored workload, as each run of the operator sends. It must not store the object again.

use json_patch::PatchOperation;

use super::{
    Decision, Memo,
    json::Json,
    workload::{have_the_same_frame, is_paused, template, template_pointer, template_value},
};
use crate::{model::annotation, overlay, rollout::Writer};

/// The patch back to the stored template, if the write differs from that only in what the overlay replaces.
pub(super) fn patch_to_stored(new: &Json, old: &Json, memo: &Memo) -> Option<Vec<PatchOperation>> {
    let is_kept = |name: &&str| new.annotation(name).is_same(old.annotation(name));
    [annotation::OVERLAY, annotation::LAST_APPLIED].iter().all(is_kept).then_some(())?;
    let record = old.annotation(annotation::OVERLAY);
    let (Json::Raw(written), Json::Raw(stored), Json::Raw(recorded)) = (template(new), template(old), record)
    else {
        return None;
    };
    let at = template_pointer(new);
    memo.recall(&["patch to stored", at, written.get(), stored.get(), recorded.get()], || {
        let changed = (written.get() != stored.get()).then(|| template_value(new));
        let stored = template_value(old);
        let written = changed.as_ref().unwrap_or(&stored);
        let mut decision = overlay::is_repeat(written, &stored, &record.text()?).then(Decision::default)?;
        decision.patch_differences(at, written, &stored);
        Some(decision.patch)
    })
}

/// For a write that has the stored template once `patch` is applied.
pub(super) fn as_stored(
    new: &Json,
    old: Option<&Json>,
    writer: Writer,
    patch: Vec<PatchOperation>,
) -> Decision {
    let mut decision = Decision { patch, ..Decision::routine() };
    if let Some(old) = old.filter(|old| is_paused(new) == is_paused(old)) {
        keep_managed_fields([new, old], writer, &[], &mut decision);
    }
    decision
}

/// For a write whose template, pause and `settled` annotations are the stored ones once the decision is applied.
///
/// The operator has taken over fields that the overlay or another webhook changes back. Its newer managed fields
/// alone would store the object again, and when the StatefulSet is stored again the operator scales AWX to zero.
pub(super) fn keep_managed_fields(
    [new, old]: [&Json; 2],
    writer: Writer,
    settled: &[&str],
    decision: &mut Decision,
) {
    let [written, stored] = [new, old].map(|workload| workload.get("metadata"));
    let stored_fields = stored.get("managedFields");
    // The operator's write may need no patch only because another webhook has changed its values back.
    let is_changed_back = writer == Writer::Operator || !decision.patch.is_empty();
    if is_changed_back
        && !written.get("managedFields").is_same(stored_fields)
        && have_the_same_frame(new, old)
        && written.is_same_except(stored, &["managedFields", "labels", "annotations"])
        && written.get("labels").is_same_except(stored.get("labels"), &[])
        && written.get("annotations").is_same_except(stored.get("annotations"), settled)
    {
        match stored_fields.raw().filter(|_| !stored_fields.is_null()) {
            Some(text) => decision.managed_fields = Some(text.to_owned()),
            None => decision.set(&["metadata", "managedFields"], None),
        }
    }
}
