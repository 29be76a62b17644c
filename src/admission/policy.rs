//! Refuses a policy that could not be carried out.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;

use super::{Decision, Fleet, request::Write, templates::Changed};
use crate::{
    model::{FieldError, OperatorVersion, Release, Role, RolloutPolicy},
    overlay::Conflict,
    policy::{Policies, Policy, Settings},
    rollout::{AUTOMATIC, Schedule},
    rules, schema,
};

pub(super) fn validate(write: &Write, fleet: &Fleet) -> Decision {
    if !write.too_large.is_empty() {
        return Decision::default().refusing(write.too_large.clone());
    }
    if write.new["spec"] == write.old["spec"] {
        return Decision::routine();
    }
    if let Some(field) = write.unchecked().next() {
        let warnings = vec![format!("spec.{field}: is too large, so the policy is not checked")];
        return Decision { warnings, ..Decision::default() };
    }
    let (policy, old, mut decision) =
        (Policy::read(&write.new), Policy::read(&write.old), Decision::default());
    let spec = &policy.spec;
    let mut errors = Vec::from_iter(policy.error.clone());
    errors.extend(check_selector("spec.namespaceSelector", spec.namespace_selector.as_ref()));
    errors.extend(check_selector("spec.selector", spec.selector.as_ref()));
    errors.extend(Schedule::parse(policy.windows(), fleet.now).err());
    errors.extend(spec.rollout.iter().flat_map(check_rollout));
    let mix_up = spec.rollout.as_ref().and_then(|rollout| Release::mix_up(rollout.approve.as_deref()?));
    decision.warnings.extend(mix_up.map(|hint| format!("spec.rollout.approve: {hint}")));
    if let Some(defaults) = &spec.defaults {
        errors.extend(schema::check_defaults(defaults, fleet.schema.as_deref()));
        for role in Role::ALL {
            let Some(template) = defaults.get(role.template_field()).filter(|t| !t.is_null()) else {
                continue;
            };
            let path = format!("spec.defaults.{}", role.template_field());
            let before = old.spec.defaults.as_ref().and_then(|old| old.get(role.template_field()));
            let changed = Changed { role, path, template, before };
            errors.extend(changed.check(&[], fleet, &mut decision));
            errors.extend(check_conflicts(&changed, &mut decision));
        }
    }
    let unknown = spec.rules.iter().flat_map(|rules| rules.keys()).filter(|id| !rules::is_rule(id));
    errors.extend(unknown.map(|id| FieldError::new(format!("spec.rules.{id}"), "there is no such rule")));
    errors.extend(check_templates(&policy, &old, fleet, &mut decision));
    if errors.is_empty() { decision } else { decision.refusing(errors) }
}

fn check_selector(path: &str, selector: Option<&LabelSelector>) -> Option<FieldError> {
    Selector::try_from(selector?.clone()).err().map(|error| FieldError::new(path, error.to_string()))
}

fn check_rollout(rollout: &RolloutPolicy) -> impl Iterator<Item = FieldError> {
    let is_approval =
        |text: &str| text.is_empty() || text == AUTOMATIC || OperatorVersion::new(text).semver().is_some();
    let approve = rollout.approve.as_deref().filter(|text| !is_approval(text));
    let backup = rollout.backup.clone().unwrap_or_default();
    [
        backup.timeout.filter(|timeout| timeout.is_zero()).map(|_| ("backup.timeout", "must be above zero")),
        backup.keep.filter(|keep| *keep == 0).map(|_| ("backup.keep", "must be at least 1")),
        (backup.spec.is_some_and(|spec| spec.contains_key("deployment_name")))
            .then_some(("backup.spec.deployment_name", "is set by the guard, for each instance")),
        approve.map(|_| ("approve", "must be an operator version such as 2.19.1, or automatic")),
        rollout.max_concurrent.filter(|limit| *limit == 0).map(|_| ("maxConcurrent", "must be at least 1")),
        rollout
            .stall_timeout
            .filter(|timeout| timeout.is_zero())
            .map(|_| ("stallTimeout", "must be above zero")),
    ]
    .into_iter()
    .flatten()
    .map(|(field, message)| FieldError::new(format!("spec.rollout.{field}"), message))
}

fn check_templates(policy: &Policy, old: &Policy, fleet: &Fleet, decision: &mut Decision) -> Vec<FieldError> {
    let others = fleet.policies.iter().filter(|other| other.name != policy.name);
    let policies: Policies = others.chain([policy]).cloned().collect();
    let samples: Vec<_> = (fleet.samples.iter())
        .map(|sample| (sample, Settings::new(&sample.stored.awx, &policies, &sample.stored.namespace_labels)))
        .collect();
    let mut errors = Vec::new();
    for role in Role::ALL {
        let Some(template) = policy.template(role) else { continue };
        let changed =
            Changed { role, path: format!("spec.podTemplates.{role}"), template, before: old.template(role) };
        let mut found = check_conflicts(&changed, decision);
        if found.is_empty() && changed.before != Some(template) {
            decision.needs_samples |= changed.needs_samples();
            found = changed.check(&samples, fleet, decision);
        }
        errors.extend(found);
    }
    errors
}

/// What a rule does for an AWX: refuses a new conflict in the Postgres pod, and warns of a stored one.
fn check_conflicts(changed: &Changed, decision: &mut Decision) -> Vec<FieldError> {
    if changed.role != Role::Postgres {
        return Vec::new();
    }
    let [now, before] =
        [Some(changed.template), changed.before].map(|t| Conflict::in_stock_postgres(t, &[], None));
    decision
        .warnings
        .extend(now.intersection(&before).map(|stored| changed.error(stored.explain()).to_string()));
    now.difference(&before).map(|conflict| changed.error(conflict.explain())).collect()
}
