//! It has a wrong type, selector, window, `approve`, `maxConcurrent` or timeout, or names no rule. Or its `defaults` have an
//! unknown field or break a rule that denies, so that every new instance is refused for a value that its owner never wrote.
//! What an instance's other fields could put right, such as an image without its version, passes. No policy or annotation
//! lowers this rule.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;

use crate::{
    model::{
        AUTOMATIC, Awx, FieldError, Level, Metadata, Object, OperatorVersion, PolicySpec, RolloutPolicy,
        StringMap, masked,
    },
    policy::{Policies, Policy, Schedule, Settings},
    rules::{
        self, Input, Mistake, Rule,
        policies::{PolicyRule, PolicySubject},
    },
    schema,
};

pub const RULE: PolicyRule =
    Rule { id: "policy-invalid", level: Level::Deny, summary: "A policy cannot be carried out.", check };

/// Rules that an instance's own fields can satisfy, and those that are reported otherwise.
const NOT_FOR_DEFAULTS: [&str; 7] = [
    "image-without-version",
    "image-half-ignored",
    "ignored-field",
    "mount-without-volume",
    "service-without-ports",
    "route-passthrough",
    "schema",
];

fn check(subject: &PolicySubject) -> Vec<Mistake> {
    let (policy, spec) = (&subject.policy, &subject.policy.spec);
    let mut errors = policy.errors.clone();
    errors.extend(check_selector("spec.namespaceSelector", spec.namespace_selector.as_ref()));
    errors.extend(check_selector("spec.selector", spec.selector.as_ref()));
    errors.extend(Schedule::errors(policy.windows(), subject.input.now));
    errors.extend(spec.rollout.iter().flat_map(check_rollout));
    if let Some(defaults) = &spec.defaults {
        errors.extend(schema::check_defaults(defaults, subject.input.schema));
        errors.extend(check_as_spec(defaults, policy));
    }
    let unknown = spec.rules.iter().flat_map(|rules| rules.keys()).filter(|id| !rules::is_rule(id));
    errors.extend(unknown.map(|id| FieldError::new(format!("spec.rules.{id}"), "there is no such rule")));
    errors.into_iter().map(Mistake::from).collect()
}

fn check_as_spec(defaults: &Object, policy: &Policy) -> Vec<FieldError> {
    let metadata = Metadata { name: masked("${NAME}").into_owned(), ..Metadata::default() };
    let awx = Awx { metadata, spec: defaults.clone(), ..Awx::default() };
    let spec = PolicySpec { selector: None, namespace_selector: None, ..policy.spec.clone() };
    let policies = Policies::from_iter([Policy { spec, ..Policy::default() }]);
    let settings = &Settings::new(&awx, &policies, &StringMap::new());
    let findings = rules::evaluate(&Input { settings, old: None, secrets: None, schema: None }).into_iter();
    let denials = findings
        .filter(|finding| finding.level == Level::Deny && !NOT_FOR_DEFAULTS.contains(&&*finding.rule));
    denials
        .filter_map(|finding| {
            let path = finding.field.strip_prefix("spec.")?;
            let field = path.split(['.', '[']).next()?;
            // A template has a rule of its own, and a TLS Secret lacks only the instance's host.
            (!field.ends_with("_pod_template") && field != "ingress_tls_secret").then(|| {
                let message =
                    format!("new instances will be refused as {}: {}", finding.rule, finding.message);
                FieldError::new(format!("spec.defaults.{path}"), message)
            })
        })
        .collect()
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
