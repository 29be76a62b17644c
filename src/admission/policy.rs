//! Refuses a policy that could not be carried out.

use serde_json::Value;

use super::{
    Decision, Fleet, Sample,
    request::Write,
    templates::{Candidate, Changed},
};
use crate::{
    model::{FieldError, Release, Role},
    policy::{Policies, Policy, Settings},
    rules::{self, Instances, PolicyInput},
};

pub(super) fn validate(write: &Write, fleet: &Fleet) -> Decision {
    if !write.too_large.is_empty() {
        return Decision::default().refusing(write.too_large.clone());
    }
    let is_kept = |pointer| write.new.pointer(pointer) == write.old.pointer(pointer);
    if is_kept("/spec") && is_kept("/metadata/annotations") {
        return Decision::routine();
    }
    if let Some(field) = write.unchecked().next() {
        let warnings = vec![format!("spec.{field}: is too large, so the policy is not checked")];
        return Decision { warnings, ..Decision::default() };
    }
    let (policy, mut decision) = (Policy::read(&write.new), Decision::default());
    let members: Vec<_> =
        fleet.members.iter().flatten().map(|it| (&*it.awx, &*it.namespace_labels)).collect();
    let mut errors = decision.denials_among(rules::judge_policy(&PolicyInput {
        object: &write.new,
        old: Some(&write.old).filter(|old| !old.is_null()),
        policies: &fleet.policies,
        instances: match &fleet.members {
            // Without one, the fleet is made of files.
            Some(_) if fleet.has_controller => Instances::All(&members),
            Some(_) => Instances::Written(&members),
            None => Instances::Unseen,
        },
        schema: fleet.schema.as_deref(),
        now: fleet.now,
    }));
    let mix_up =
        policy.spec.rollout.as_ref().and_then(|rollout| Release::mix_up(rollout.approve.as_deref()?));
    decision.warnings.extend(mix_up.map(|hint| format!("spec.rollout.approve: {hint}")));
    if errors.is_empty() {
        errors = check_templates(&policy, &Policy::read(&write.old), fleet, &mut decision);
    }
    if errors.is_empty() { decision } else { decision.refusing(errors) }
}

fn check_templates(policy: &Policy, old: &Policy, fleet: &Fleet, decision: &mut Decision) -> Vec<FieldError> {
    let others = fleet.policies.iter().filter(|other| other.name != policy.name);
    let policies: Policies = others.chain([policy]).cloned().collect();
    let candidates = Vec::from_iter(fleet.samples.iter().map(|Sample { stored, workloads }| Candidate {
        settings: Settings::new(&stored.awx, &policies, &stored.namespace_labels),
        workloads,
    }));
    let mut errors = Vec::new();
    for role in Role::ALL {
        let before = default_template(old, role);
        if let Some(template) = default_template(policy, role).filter(|template| before != Some(template)) {
            let path = format!("spec.defaults.{}", role.template_field());
            errors.extend(Changed { role, path, template, before }.check(&[], fleet, decision));
        }
        let before = old.template(role);
        if let Some(template) = policy.template(role).filter(|template| before != Some(template)) {
            let changed = Changed { role, path: format!("spec.podTemplates.{role}"), template, before };
            decision.needs_samples |= changed.needs_samples();
            errors.extend(changed.check(&candidates, fleet, decision));
        }
    }
    errors
}

fn default_template(policy: &Policy, role: Role) -> Option<&Value> {
    policy.spec.defaults.as_ref()?.get(role.template_field()).filter(|template| !template.is_null())
}
