//! Mutates a workload: gives it its overlay, and pauses a Deployment whose pods must not restart yet.

use std::{borrow::Cow, cell::LazyCell};

use serde_json::{Value, json};

use super::{
    Context, Decision,
    json::Json,
    message, templates,
    workload::{Effect, WorkloadWrite, is_paused, template, template_value},
};
use crate::{
    model::{Digest, NoticeReason, Pin, WorkloadKind, annotation},
    overlay::{self, Layers, Overlaid, Rendered},
    policy::Settings,
    rollout::Writer,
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
    if !has_overlay && !is_marked && (!changes_template || !may_hold_leftovers && instance.is_gate_open()) {
        return Decision { is_routine: !changes_template, ..Decision::default() };
    }
    // Each run of the operator sends this, for every workload whose overlay only adds.
    let is_repeat = |old: &Json| {
        [annotation::OVERLAY, annotation::LAST_APPLIED]
            .iter()
            .all(|name| new.annotation(name).is_same(old.annotation(name)))
            && record.as_ref().is_some_and(|record| overlay::is_intact(&template_value(old), record))
    };
    if is_current && !changes_template && !is_marked && old.is_some_and(is_repeat) {
        return Decision::routine();
    }
    let takes_wanted = !is_current
        && match old {
            None => record.is_none() || instance.takes_overlay(write.kind, writer),
            // A Job's template cannot change, and old caches may want an overlay that has been replaced since.
            Some(_) => {
                write.kind != WorkloadKind::Job
                    && !context.is_unchecked
                    && instance.takes_overlay(write.kind, writer)
            }
        };

    let incoming = Parts::of(new, None);
    let before = old.map(|old| Parts::of(old, Some(&incoming)));
    let mut decision = Decision::default();
    let choices = takes_wanted.then_some(&wanted).into_iter().chain([&kept]);
    let rendered = render(write, &incoming, before.as_ref(), choices, context, &mut decision);
    let is_as_stored = before.as_ref().is_some_and(|before| *before.template == rendered.template);
    if !is_as_stored || !is_current {
        decision.warnings.extend(rendered.skipped.iter().map(|entry| format!("{}: {entry}", write.name)));
    }

    let mut serving = None;
    if let Some(before) = before.as_ref().filter(|_| write.kind == WorkloadKind::Deployment)
        && (!is_as_stored || is_marked)
        && !instance.is_gate_open()
        && let Effect::Restart { serving: digest } = write.effect(&rendered.template, &before.template, context)
        // Under `reject` the validating pass refuses it instead.
        && (instance.settings.pin() == Pin::Defer || write.paused_from().is_some())
    {
        if !is_as_stored || !is_paused(new) {
            decision.warnings.push(message::paused(write, is_as_stored));
            decision.is_held = true;
        }
        serving = Some(digest);
    }

    decision.patch_differences("/spec/template", &incoming.template, &rendered.template);
    let marks = Marks { record: rendered.record, serving, is_marked };
    marks.patch(new, &mut decision);
    if let Some(old) = old.filter(|old| is_as_stored && marks.leave_as_stored(new, old)) {
        restore_managed_fields(new, old, &mut decision);
    }
    decision.is_routine = is_as_stored && is_current && !is_marked;
    decision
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

/// The first of `choices` that gives a valid pod, else no overlay at all. The write itself must never fail
/// for an overlay's sake: the operator would answer that by scaling AWX to zero.
fn render<'l>(
    write: &WorkloadWrite,
    incoming: &Parts,
    before: Option<&Parts>,
    choices: impl Iterator<Item = &'l Layers>,
    context: &Context,
    decision: &mut Decision,
) -> Rendered {
    let is_operators = write.writer(context) == Writer::Operator;
    let render = |layers: &Layers| {
        let render = if is_operators { overlay::render_for_operator } else { overlay::render };
        render(&write.instance.name, incoming.overlaid(), before.map(Parts::overlaid), layers)
    };
    for layers in choices {
        let errors = match render(layers) {
            Ok(rendered) if layers.is_empty() || before.is_some_and(|b| *b.template == rendered.template) => {
                return rendered;
            }
            Ok(rendered) => {
                let claims =
                    write.new.as_ref().and_then(|new| new.get("spec").get("volumeClaimTemplates").parse());
                let claims = claims.unwrap_or_default();
                match templates::dry_run(
                    &write.instance,
                    &rendered.template,
                    &claims,
                    context.fleet,
                    decision,
                ) {
                    [] => return rendered,
                    errors => errors.to_vec(),
                }
            }
            Err(errors) => errors.iter().map(ToString::to_string).collect(),
        };
        let text =
            format!("{} {} does not get its pod template: {}", write.kind, write.name, errors.join("; "));
        decision.notices.push(NoticeReason::OverlayRejected.saying(&text));
        decision.warnings.push(text);
    }
    render(&Layers::default()).unwrap_or_else(|_| Rendered {
        template: Value::clone(&incoming.template),
        record: None,
        skipped: Vec::new(),
    })
}

/// What the guard keeps on a workload outside its pod template.
struct Marks {
    record: Option<String>,
    /// Set if the Deployment is to be paused.
    serving: Option<Digest>,
    /// Whether the guard has paused it before.
    is_marked: bool,
}

impl Marks {
    fn annotations(&self) -> [(&'static str, Option<&str>); 2] {
        [
            (annotation::OVERLAY, self.record.as_deref()),
            (annotation::PAUSED, self.serving.as_ref().map(Digest::as_str)),
        ]
    }

    /// A pause that is not the guard's is left alone.
    fn is_paused(&self, new: &Json) -> bool {
        self.serving.is_some() || !self.is_marked && is_paused(new)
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
        if self.is_paused(new) != is_paused(new) {
            decision.set(&["spec", "paused"], self.is_paused(new).then_some(true.into()));
        }
    }

    /// Whether the patched object is the stored one, leaving aside its template and managed fields.
    fn leave_as_stored(&self, new: &Json, old: &Json) -> bool {
        let (metadata, old_metadata) = (new.get("metadata"), old.get("metadata"));
        let ours = self.annotations();
        ours.iter().all(|(name, wanted)| old.annotation(name).text().as_deref() == *wanted)
            && self.is_paused(new) == is_paused(old)
            && new.get("spec").is_same_except(old.get("spec"), &["template", "paused"])
            && metadata.is_same_except(old_metadata, &["annotations", "managedFields"])
            && metadata
                .get("annotations")
                .is_same_except(old_metadata.get("annotations"), &ours.map(|(name, _)| name))
    }
}

/// The operator has taken over fields that the overlay now changes back. Its newer entry alone would store the
/// object again, and when the StatefulSet is stored again the operator scales AWX to zero.
fn restore_managed_fields(new: &Json, old: &Json, decision: &mut Decision) {
    let (written, stored) =
        (new.get("metadata").get("managedFields"), old.get("metadata").get("managedFields"));
    if !decision.patch.is_empty()
        && !written.is_same(stored)
        && let Ok(value) = stored.to_value()
    {
        decision.managed_fields = stored.parse().filter(|_| !value.is_null());
        decision.set(&["metadata", "managedFields"], Some(value).filter(|value| !value.is_null()));
    }
}
