//! Writes to an AWX: the operator's door, and people's edits.

use serde_json::Value;

use super::{
    Context, Decision, is_rolling, message,
    request::AwxWrite,
    rollback,
    templates::{Candidate, Changed},
};
use crate::{
    defaults,
    model::{FieldError, OperatorVersion, Pin, Release, RolloutId, Stored, annotation, operator},
    policy::Settings,
    rollout::{self, Verdict, Writer},
    rules,
};

pub(super) fn mutate(write: &AwxWrite, context: &Context) -> Decision {
    let fleet = context.fleet;
    let Some(stored) = fleet.stored.as_ref().filter(|_| write.changes_spec()) else {
        return Decision::routine();
    };
    let mut decision = Decision::default();
    let mut object = write.objects.new.clone();
    let filled = defaults::fill(&defaults::Write {
        object: &write.objects.new,
        old: write.old.as_deref(),
        settings: &Settings::new(&write.new, &fleet.policies, &stored.namespace_labels),
        ipv6_disabled: context.options.ipv6_disabled,
    });
    if let Some(filled) = filled {
        object["spec"] = Value::Object(filled.spec);
        decision.warnings = filled.warnings;
    }
    decision
        .warnings
        .extend(object.get_mut("spec").and_then(|spec| rollback::overrule(write, spec, context)));
    // Git still says false, and a sync would put that back under a run that has yet to read it.
    if let Some(mark) = write.old.as_ref().and_then(|old| old.annotation(annotation::AUTO_UPGRADE_LIFTED))
        && object["spec"][operator::AUTO_UPGRADE] == false
        && let Some(Value::Object(metadata)) = object.get_mut("metadata")
        && let Value::Object(annotations) = metadata.entry("annotations").or_insert(serde_json::json!({}))
    {
        let after = write.after(&stored.awx);
        if rollout::needs_auto_upgrade(&rollout::after_write(stored, &after, &fleet.policies, fleet.now)) {
            annotations.insert(annotation::AUTO_UPGRADE_LIFTED.to_owned(), mark.into());
            object["spec"][operator::AUTO_UPGRADE] = true.into();
            decision.warnings.push(
                "spec.auto_upgrade stays true for the approved rollout, and is then set to false".into(),
            );
        } else {
            annotations.remove(annotation::AUTO_UPGRADE_LIFTED);
        }
    }
    decision.patch_differences("", &write.objects.new, &object);
    decision
}

pub(super) fn validate(write: &AwxWrite, context: &Context) -> Decision {
    let fleet = context.fleet;
    let Some(stored) = &fleet.stored else { return Decision::routine() };
    if context.is_door(write) {
        return door(write, stored, context);
    }
    let after = write.after(&stored.awx);
    let instance = rollout::after_write(stored, &after, &fleet.policies, fleet.now);
    let writer = if context.is_operator(false) { Writer::Operator } else { Writer::Other };
    let mut checked = Decision::default();
    let mut errors = mistakes(write, &instance.settings, context, &mut checked);
    // The mutating pass has given these the values of the rollback.
    errors.retain(|error| !instance.rollback().is_some_and(|rollback| rollback.plan.sets(&error.field)));
    match writer {
        Writer::Other if !errors.is_empty() => return checked.refusing(errors),
        // It restores a backup, which no rule may stand in the way of.
        _ => checked.warnings.extend(errors.iter().map(ToString::to_string)),
    }
    if write.old.is_none() {
        return Decision { needs_samples: false, ..checked };
    }
    let before = rollout::current(stored, &fleet.policies, fleet.now);
    let mut decision = message::for_edit(rollout::edit(&instance, &before, writer), &instance);
    decision.warnings.extend(checked.warnings);
    decision.untried = checked.untried;
    decision.waived = checked.waived;
    decision.needs_samples = checked.needs_samples && writer == Writer::Other;
    decision.is_routine = write.only_copies_state() && decision.record.is_none();
    decision
}

fn door(write: &AwxWrite, stored: &Stored, context: &Context) -> Decision {
    let (fleet, after) = (context.fleet, write.after_door(&stored.awx));
    let mut instance = rollout::after_write(stored, &after, &fleet.policies, fleet.now);
    let version =
        after.operator_version().or_else(|| instance.running_version().cloned()).unwrap_or_default();
    if !fleet.has_controller {
        instance = rollout::release_if_approved(instance, Some(&version));
    }
    let ruling = rollout::door(&instance, &version, &context.request.uid);
    let awaits_release = matches!(ruling.verdict, Verdict::Refuse(_))
        && instance.is_pinned()
        && stored.status().is_some_and(|status| status.running.is_some() && !is_rolling(stored));
    Decision { awaits_release, ..message::at_the_door(ruling, &instance) }
}

/// Everything at once. What the stored object has wrong already is no reason to refuse a write.
fn mistakes(
    write: &AwxWrite,
    settings: &Settings,
    context: &Context,
    decision: &mut Decision,
) -> Vec<FieldError> {
    let mut errors = write.objects.too_large.clone();
    errors.extend(check_annotations(write, settings, decision));
    let unchecked: Vec<_> = write.objects.unchecked().map(|field| format!("spec.{field}")).collect();
    decision.warnings.extend(unchecked.iter().map(|path| format!("{path}: is too large to be checked")));
    errors.extend(check_templates(write, settings, context, decision));
    let (secrets, schema) = (context.fleet.secrets.as_ref(), context.fleet.schema.as_deref());
    let stored = context.fleet.stored.as_ref().filter(|_| write.is_partly_read()).map(|stored| &stored.awx);
    let old = stored.or(write.old.as_ref()).map(|old| &**old);
    let mut findings = rules::evaluate(&rules::Input { settings, old, secrets, schema });
    findings.retain(|finding| {
        !unchecked.iter().any(|path| finding.field.starts_with(path))
            && !errors.iter().any(|said| said.field == finding.field && said.message == finding.message)
    });
    decision.note_waivers(findings.iter().map(|finding| finding.rule.as_str()), settings);
    errors.extend(decision.denials_among(findings));
    errors
}

fn check_annotations(write: &AwxWrite, settings: &Settings, decision: &mut Decision) -> Option<FieldError> {
    let changed = |name| {
        write
            .new
            .annotation(name)
            .filter(|new| write.old.as_ref().is_none_or(|old| old.annotation(name) != Some(new)))
    };
    decision.note_waivers(changed(annotation::WAIVE).unwrap_or_default().split(',').map(str::trim), settings);
    let mut warn = |name: &str, text: &str| decision.warnings.push(format!("the annotation {name} {text}"));
    let overruled = "has no effect: a policy sets allowOverrides: false";
    if let Some(value) = changed(annotation::APPROVE).filter(|value| !value.is_empty()) {
        if !settings.allows_overrides() {
            warn(annotation::APPROVE, overruled);
        } else if let Some(hint) = Release::mix_up(value) {
            warn(annotation::APPROVE, &format!("is {value}, and {hint}"));
        } else if value.parse::<RolloutId>().is_err() && OperatorVersion::new(value).semver().is_none() {
            warn(annotation::APPROVE, "is neither a rollout's id nor an operator version such as 2.19.1");
        }
    }
    if let Some(waived) = changed(annotation::WAIVE) {
        if !settings.allows_overrides() {
            warn(annotation::WAIVE, overruled);
        } else if let Some(id) =
            waived.split(',').map(str::trim).find(|id| !id.is_empty() && !rules::is_rule(id))
        {
            warn(annotation::WAIVE, &format!("names {id:?}, which is no rule"));
        }
    }
    match changed(annotation::PIN)?.parse::<Pin>() {
        Ok(pin) if pin < settings.requested_pin() => warn(annotation::PIN, overruled),
        Ok(_) => {}
        Err(_) => {
            let field = format!("metadata.annotations[{}]", annotation::PIN);
            return Some(FieldError::new(field, "must be defer, reject or \"off\""));
        }
    }
    None
}

fn check_templates(
    write: &AwxWrite,
    settings: &Settings,
    context: &Context,
    decision: &mut Decision,
) -> Vec<FieldError> {
    let changes = |field| write.old.as_ref().is_none_or(|old| old.field(field) != write.new.field(field));
    // The workloads do not have these volumes yet, and a template may rightly mount them.
    let is_trial_fair =
        !["extra_volumes", "postgres_extra_volumes", "projects_persistence"].into_iter().any(changes);
    let sample = context.fleet.samples.first().filter(|_| is_trial_fair);
    let workloads = sample.map_or(&[][..], |sample| &sample.workloads);
    let candidates = [Candidate { settings: settings.clone(), workloads }];
    let mut errors = Vec::new();
    for role in write.changed_templates() {
        let field = role.template_field();
        let is_checked = write.objects.unchecked().all(|unchecked| unchecked != field);
        let Some(template) = write.new.field(field).filter(|_| is_checked) else { continue };
        let before = write.old.as_ref().and_then(|old| old.field(field));
        let changed = Changed { role, path: format!("spec.{field}"), template, before };
        decision.needs_samples |= changed.needs_samples();
        errors.extend(changed.check(&candidates, context.fleet, decision));
    }
    errors
}
