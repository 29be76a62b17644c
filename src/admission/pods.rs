//! Mutates a workload: gives it its overlay, and pauses a Deployment whose pods must not restart yet.

use std::{borrow::Cow, cell::LazyCell};

use serde_json::{Value, json};

use super::{
    Context, Decision,
    fit::{Misfit, Target},
    json::Json,
    limits, message, repeat,
    workload::{Effect, Fingerprint, WorkloadWrite, is_paused, template, template_pointer, template_value},
};
use crate::{
    model::{
        Digest, FieldError, NoticeReason, Pin, WorkloadKind, annotation, application_image, without_mirrors,
    },
    overlay::{Layers, Overlaid, Rendered},
    policy::Settings,
    rollout::{self, Instance, TemplateProblem, Writer},
};

pub(super) fn mutate(write: &WorkloadWrite, context: &Context) -> Decision {
    let Some(new) = write.new.as_ref().filter(|new| can_be_patched(new)) else { return Decision::routine() };
    let (fleet, old) = (context.fleet, write.old.as_ref());
    let changes_template = write.changes_template();
    let is_marked =
        [Some(new), old].into_iter().flatten().any(|o| !o.annotation(annotation::PAUSED).is_null());
    let Some(stored) = fleet.stored.as_ref().filter(|stored| !stored.awx.is_being_deleted()) else {
        // Not routine: a cache that lacks the instance may just be behind.
        return Decision::default();
    };
    let writer = write.writer(context);
    if let errors @ [_, ..] = grown_too_large(write, writer).as_slice() {
        return Decision::default().refusing(errors.to_vec());
    }
    let instance = LazyCell::new(|| write.instance(stored, context));

    let record = old.unwrap_or(new).annotation(annotation::OVERLAY).text();
    let kept = Layers::recorded(record.as_deref());
    let wanted =
        Layers::of(&Settings::new(&stored.awx, &fleet.policies, &stored.namespace_labels), write.role);
    let is_current = wanted == kept;
    let has_overlay =
        record.is_some() || !wanted.is_empty() || !new.annotation(annotation::OVERLAY).is_null();
    // The operator's write may bring back an overlay that has just been removed, and the StatefulSet's must not fail.
    let may_hold_leftovers = write.kind == WorkloadKind::StatefulSet;
    if !has_overlay
        && !is_marked
        && (!changes_template || !may_hold_leftovers && instance.lets_pods_restart())
    {
        return if changes_template {
            Decision::default()
        } else {
            repeat::as_stored(new, old, writer, Vec::new())
        };
    }
    if is_current
        && !is_marked
        && let Some(patch) = old.and_then(|old| repeat::patch_to_stored(new, old, &fleet.memo))
    {
        return repeat::as_stored(new, old, writer, patch);
    }
    let takes_wanted = !is_current && takes_new_overlay(write, &instance, writer, context);

    let incoming = Parts::of(new, None);
    let before = old.map(|old| Parts::of(old, Some(&incoming)));
    let mut decision = Decision::default();
    let claims = new.get("spec").get("volumeClaimTemplates").parse().unwrap_or_default();
    let target = Target {
        instance: &write.instance,
        role: write.role,
        incoming: incoming.overlaid(),
        stored: before.as_ref().map(Parts::overlaid),
        kept: &kept,
        claims: &claims,
        annotations: limits::others_annotations(new),
        is_operators: writer == Writer::Operator,
    };
    let (rendered, misfit) = render(write, &target, takes_wanted.then_some(&wanted), context, &mut decision);
    // The controller would otherwise wait for an overlay that never comes.
    if takes_wanted && write.kind != WorkloadKind::Job {
        let problem = misfit.map(|misfit| match misfit {
            Misfit::Untried(_) => TemplateProblem::Untried(rejection(write, &misfit)),
            _ => TemplateProblem::Invalid(rejection(write, &misfit)),
        });
        decision.record = rollout::tried_templates(&instance, &write.name, &wanted, problem);
    }
    let is_as_stored = before.as_ref().is_some_and(|before| *before.template == rendered.template);
    if !is_as_stored || !is_current {
        decision.warnings.extend(rendered.skipped.iter().map(|entry| format!("{}: {entry}", write.name)));
    }

    let serving = match &before {
        _ if write.kind != WorkloadKind::Deployment || is_as_stored && !is_marked => None,
        _ if instance.lets_pods_restart() => None,
        Some(before) => {
            pause(write, [&rendered.template, &before.template], &instance, context, &mut decision)
        }
        // A restore brings a paused Deployment back beside its old pods, and must not resume it.
        None => new
            .annotation(annotation::PAUSED)
            .text()
            .filter(|_| is_paused(new))
            .map(|text| Digest::stored(&text)),
    };

    decision.patch_differences(template_pointer(new), &incoming.template, &rendered.template);
    let serving_image = serving.as_ref().and_then(|_| serving_image(write, new, before.as_ref()));
    let is_paused_by_others = is_paused_by_others(new, old);
    let marks = Marks { record: rendered.record, serving, serving_image, is_paused_by_others };
    marks.patch(new, &mut decision);
    if let Some(old) = old.filter(|old| is_as_stored && marks.are_on(old)) {
        let settled = marks.annotations().map(|(name, _)| name);
        repeat::keep_managed_fields([new, old], writer, &settled, &mut decision);
    }
    decision.is_routine = is_as_stored && is_current && !is_marked;
    decision
}

/// The guard must still be able to pause a Deployment, and to wake the operator through it.
fn grown_too_large(write: &WorkloadWrite, writer: Writer) -> Vec<FieldError> {
    match (write.kind, writer, &write.new, &write.old) {
        // On a second call for one write, what has grown is the first call's overlay.
        (WorkloadKind::Deployment, Writer::Other, Some(new), Some(old))
            if new.annotation(annotation::OVERLAY).is_null()
                || new.annotation(annotation::OVERLAY).is_same(old.annotation(annotation::OVERLAY)) =>
        {
            limits::check(new, Some(old))
        }
        _ => Vec::new(),
    }
}

/// Whether the write gets the overlay that is wanted now, in place of the one that it has.
fn takes_new_overlay(write: &WorkloadWrite, instance: &Instance, writer: Writer, context: &Context) -> bool {
    let is_job = write.kind == WorkloadKind::Job;
    let is_bare = write.new.as_ref().is_some_and(|new| new.annotation(annotation::OVERLAY).text().is_none());
    match write.old {
        // Not a restore, which brings a workload back as it was: a template that was held stays held.
        None if is_bare && (is_job || writer == Writer::Operator) => true,
        // A Job's template cannot change, and old caches may want an overlay that has been replaced since.
        Some(_) if is_job || context.is_unchecked => false,
        _ if write.kind == WorkloadKind::CronJob => true,
        _ => rollout::takes_overlay(instance, write.kind, writer),
    }
}

/// For a Deployment whose pods must not restart: the digest of the template that serves, if it is to be paused.
fn pause(
    write: &WorkloadWrite,
    [new, old]: [&Value; 2],
    instance: &Instance,
    context: &Context,
    decision: &mut Decision,
) -> Option<Digest> {
    // Under `reject` the validating pass refuses it instead.
    if instance.settings.pin() != Pin::Defer && write.paused_from().is_none() {
        return None;
    }
    let [new, old] = [new, old].map(|template| Fingerprint::of_template(template.clone()));
    let Effect::Restart { serving } = write.effect(&new, &old, context) else { return None };
    if new != old || !write.new.as_ref().is_some_and(is_paused) {
        decision.warnings.push(message::paused(write, new == old));
        decision.is_held = true;
    }
    Some(serving)
}

/// The template that serves is gone from the Deployment after this write, so its image is noted as the pause begins.
fn serving_image(write: &WorkloadWrite, new: &Json, before: Option<&Parts>) -> Option<String> {
    match before {
        Some(before) if write.paused_from().is_none() => {
            let template = without_mirrors(&before.template, before.record.as_deref());
            application_image(&template, &write.instance.name).map(str::to_owned)
        }
        _ => write
            .old
            .as_ref()
            .unwrap_or(new)
            .annotation(annotation::SERVING_IMAGE)
            .text()
            .map(Cow::into_owned),
    }
}

/// A pause that is not the guard's is left alone. On a second call for one write, the mark is the first call's, and
/// only the stored object tells whose the pause is.
fn is_paused_by_others(new: &Json, old: Option<&Json>) -> bool {
    let is_marked = |workload: &Json| !workload.annotation(annotation::PAUSED).is_null();
    is_paused(new) && !old.is_some_and(is_marked) && (!is_marked(new) || old.is_some_and(is_paused))
}

/// The API server sends no other workload, but a file for `review` can hold anything.
fn can_be_patched(workload: &Json) -> bool {
    let annotations = workload.get("metadata").get("annotations");
    workload.get("metadata").is_map()
        && template(workload).is_map()
        && (annotations.is_map() || annotations.is_null())
}

/// What an overlay reads of a workload.
struct Parts<'a> {
    workload: &'a Json<'a>,
    template: Cow<'a, Value>,
    record: Option<Cow<'a, str>>,
    last_applied: Option<Cow<'a, str>>,
}

impl<'a> Parts<'a> {
    /// Borrows what `twin` has parsed already.
    fn of(workload: &'a Json, twin: Option<&'a Parts>) -> Self {
        let same_template = twin.filter(|twin| template(twin.workload).is_same(template(workload)));
        let applied = workload.annotation(annotation::LAST_APPLIED);
        let same_applied =
            twin.filter(|twin| twin.workload.annotation(annotation::LAST_APPLIED).is_same(applied));
        Self {
            workload,
            template: match same_template {
                Some(twin) => Cow::Borrowed(&twin.template),
                None => Cow::Owned(template_value(workload)),
            },
            record: workload.annotation(annotation::OVERLAY).text(),
            last_applied: match same_applied {
                Some(twin) => twin.last_applied.as_deref().map(Cow::Borrowed),
                None => applied.text(),
            },
        }
    }

    fn overlaid(&self) -> Overlaid<'_> {
        Overlaid {
            template: &self.template,
            record: self.record.as_deref(),
            last_applied: self.last_applied.as_deref(),
        }
    }
}

/// The wanted overlay if it fits, else the one that the workload has, else its mirrors, else none. The write itself must never fail
/// for an overlay's sake: the operator would answer that by scaling AWX to zero. Also returns why the wanted one
/// does not fit.
fn render(
    write: &WorkloadWrite,
    target: &Target,
    wanted: Option<&Layers>,
    context: &Context,
    decision: &mut Decision,
) -> (Rendered, Option<Misfit>) {
    let reject = |misfit: &Misfit, decision: &mut Decision| {
        let text = rejection(write, misfit);
        decision.notices.push(NoticeReason::OverlayRejected.saying(&text));
        decision.warnings.push(text);
    };
    let as_written = |record: Option<&str>| Rendered {
        template: target.incoming.template.clone(),
        record: record.map(str::to_owned),
        skipped: Vec::new(),
    };
    let is_unread =
        |object: &Json| template(object).is_unread() || object.annotation(annotation::OVERLAY).is_unread();
    if write.new.iter().chain(&write.old).any(is_unread) {
        let misfit = wanted.map(|_| Misfit::TooLarge("it is too large for the guard to read".to_owned()));
        misfit.iter().for_each(|misfit| reject(misfit, decision));
        return (as_written(target.incoming.record), misfit);
    }
    // A new workload has nothing to keep, and may be unable to pull its images without the mirrors.
    let is_bare = write.old.is_none() && target.kept.is_empty();
    let mirrors = wanted.filter(|_| is_bare).unwrap_or(target.kept).only_mirrors();
    let mut choices =
        Vec::from_iter(wanted.into_iter().chain((!is_bare).then_some(target.kept)).chain([&mirrors]));
    choices.dedup();
    let mut first_misfit = None;
    for layers in choices {
        match target.fit(layers, context.fleet, decision) {
            Ok(rendered) => return (rendered, first_misfit),
            Err(misfit) => {
                reject(&misfit, decision);
                first_misfit.get_or_insert(misfit);
            }
        }
    }
    (target.render(&Layers::default()).unwrap_or_else(|_| as_written(None)), first_misfit)
}

fn rejection(write: &WorkloadWrite, misfit: &Misfit) -> String {
    format!("{} {} does not get its pod template: {}", write.kind, write.name, misfit.explain())
}

/// What the guard keeps on a workload outside its pod template.
struct Marks {
    record: Option<String>,
    /// Set if the Deployment is to be paused.
    serving: Option<Digest>,
    serving_image: Option<String>,
    is_paused_by_others: bool,
}

impl Marks {
    fn annotations(&self) -> [(&'static str, Option<&str>); 3] {
        [
            (annotation::OVERLAY, self.record.as_deref()),
            (annotation::PAUSED, self.serving.as_ref().map(Digest::as_str)),
            (annotation::SERVING_IMAGE, self.serving_image.as_deref()),
        ]
    }

    fn is_paused(&self) -> bool {
        self.serving.is_some() || self.is_paused_by_others
    }

    fn patch(&self, new: &Json, decision: &mut Decision) {
        let mut has_annotations = !new.get("metadata").get("annotations").is_null();
        for (name, wanted) in self.annotations() {
            if new.annotation(name).text().as_deref() == wanted {
                continue;
            }
            if !std::mem::replace(&mut has_annotations, true) {
                decision.set(&["metadata", "annotations"], Some(json!({})));
            }
            decision.set(&["metadata", "annotations", name], wanted.map(Value::from));
        }
        if self.is_paused() != is_paused(new) {
            decision.set(&["spec", "paused"], self.is_paused().then_some(true.into()));
        }
    }

    fn are_on(&self, workload: &Json) -> bool {
        self.is_paused() == is_paused(workload)
            && self
                .annotations()
                .iter()
                .all(|(name, text)| workload.annotation(name).text().as_deref() == *text)
    }
}
