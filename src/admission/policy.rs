//! Refuses a policy that could not be carried out.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;

use super::{
    Decision, Fleet,
    request::Write,
    templates::{self, Changed},
};
use crate::{
    model::{FieldError, OperatorVersion, Role, RolloutPolicy},
    policy::{Policies, Policy, Settings},
    rollout::{AUTOMATIC, Schedule},
    rules, schema,
};

pub(super) fn validate(write: &Write, fleet: &Fleet) -> Decision {
    if write.new["spec"] == write.old["spec"] {
        return Decision::routine();
    }
    let (policy, mut decision) = (Policy::read(&write.new), Decision::default());
    let spec = &policy.spec;
    let mut errors = Vec::from_iter(policy.error.clone());
    errors.extend(check_selector("spec.namespaceSelector", spec.namespace_selector.as_ref()));
    errors.extend(check_selector("spec.selector", spec.selector.as_ref()));
    errors.extend(Schedule::parse(policy.windows(), fleet.now).err());
    errors.extend(spec.rollout.iter().flat_map(check_rollout));
    if let Some(defaults) = &spec.defaults {
        errors.extend(schema::check_defaults(defaults, fleet.schema.as_deref()));
        for role in Role::ALL {
            let Some(template) = defaults.get(role.template_field()).filter(|t| !t.is_null()) else {
                continue;
            };
            let path = format!("spec.defaults.{}", role.template_field());
            errors.extend(templates::check(&Changed { role, path, template }, &mut decision));
        }
    }
    let unknown = spec.rules.iter().flat_map(|rules| rules.keys()).filter(|id| !rules::is_rule(id));
    errors.extend(unknown.map(|id| FieldError::new(format!("spec.rules.{id}"), "there is no such rule")));
    errors.extend(check_templates(&policy, &Policy::read(&write.old), fleet, &mut decision));
    if errors.is_empty() { decision } else { decision.refusing(errors) }
}

fn check_selector(path: &str, selector: Option<&LabelSelector>) -> Option<FieldError> {
    Selector::try_from(selector?.clone()).err().map(|error| FieldError::new(path, error.to_string()))
}

fn check_rollout(rollout: &RolloutPolicy) -> impl Iterator<Item = FieldError> {
    let is_approval =
        |text: &str| text.is_empty() || text == AUTOMATIC || OperatorVersion::new(text).semver().is_some();
    let approve = rollout.approve.as_deref().filter(|text| !is_approval(text));
    [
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
    let mut errors = Vec::new();
    for role in Role::ALL {
        let Some(template) = policy.template(role).filter(|new| old.template(role) != Some(new)) else {
            continue;
        };
        let changed = Changed { role, path: format!("spec.podTemplates.{role}"), template };
        let mut found = templates::check(&changed, decision);
        for sample in &fleet.samples {
            if found.is_empty() {
                let settings = Settings::new(&sample.stored.awx, &policies, &sample.stored.namespace_labels);
                found = templates::try_on(&changed, sample, &settings, fleet, decision);
            }
        }
        errors.extend(found);
    }
    errors
}
