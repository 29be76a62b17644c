//! It has a wrong type, selector, mirror, window, freeze, `approve`, `maxConcurrent` or timeout, or names no rule. Or its `defaults` have an
//! unknown field or break a rule that denies, so that every new instance is refused for a value that its owner never wrote.
//! What an instance's other fields could put right, such as an image without its version, passes. No policy or annotation
//! lowers this rule.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;

use crate::{
    model::{
        AUTOMATIC, Awx, FieldError, ImageMirror, Level, MAX_MIRRORS, Metadata, Object, OperatorVersion,
        PolicySpec, Role, RolloutPolicy, StringMap, holds_variable, masked,
    },
    policy::{Freezes, Policies, Policy, Schedule, Settings},
    rules::{
        self, Input, Mistake, Occasion, RULES, Rule, Subject,
        policies::{PolicyRule, PolicySubject},
    },
    schema,
};

pub const RULE: PolicyRule =
    Rule { id: "policy-invalid", level: Level::Deny, summary: "A policy cannot be carried out.", check };

/// Rules that an instance's own fields can satisfy, and those that are reported otherwise.
const NOT_FOR_DEFAULTS: [&str; 8] = [
    "image-without-version",
    "image-half-ignored",
    "ignored-field",
    "mount-without-volume",
    "service-without-ports",
    "route-passthrough",
    "schema",
    "postgres-template-conflict",
];

/// It takes long to find that a date never comes.
const MAX_BAD_WINDOWS: usize = 5;

fn check(subject: &PolicySubject) -> Vec<Mistake> {
    let (policy, spec) = (&subject.policy, &subject.policy.spec);
    let mut errors = policy.errors.clone();
    errors.extend(check_selector("spec.namespaceSelector", spec.namespace_selector.as_ref()));
    errors.extend(check_selector("spec.selector", spec.selector.as_ref()));
    errors.extend(Schedule::errors(policy.windows(), subject.input.now).take(MAX_BAD_WINDOWS));
    errors.extend(Freezes::errors(policy));
    errors.extend(check_mirrors(spec.image_mirrors.as_deref().unwrap_or_default()));
    errors.extend(spec.rollout.iter().flat_map(check_rollout));
    let unknown = spec.rules.iter().flat_map(|rules| rules.keys()).filter(|id| !rules::is_rule(id));
    errors.extend(unknown.map(|id| FieldError::new(format!("spec.rules.{id}"), "there is no such rule")));
    let mut mistakes: Vec<_> = errors.into_iter().map(Mistake::from).collect();
    if let Some(mut defaults) = spec.defaults.clone() {
        // The templates have a rule of their own.
        defaults.retain(|field, _| Role::ALL.iter().all(|role| role.template_field() != field));
        mistakes
            .extend(schema::check_defaults(&defaults, subject.input.schema).into_iter().map(Mistake::from));
        mistakes.extend(check_as_spec(defaults, policy));
    }
    mistakes
}

fn check_as_spec(defaults: Object, policy: &Policy) -> Vec<Mistake> {
    let metadata = Metadata { name: masked("${NAME}").into_owned(), ..Metadata::default() };
    let awx = Awx { metadata, spec: defaults, ..Awx::default() };
    let spec = PolicySpec { selector: None, namespace_selector: None, ..policy.spec.clone() };
    let policies = Policies::from_iter([Policy { spec, ..Policy::default() }]);
    let settings = &Settings::new(&awx, &policies, &StringMap::new());
    let instance =
        Subject::new(&Input { settings, old: None, secrets: None, schema: None }, None, Occasion::Write);
    let mut mistakes = Vec::new();
    for rule in RULES.iter().filter(|rule| !NOT_FOR_DEFAULTS.contains(&rule.id)) {
        for mistake in (rule.check)(&instance) {
            let is_denied = rule.level_for(&mistake, policy.rule_level(rule.id)) == Level::Deny;
            // A TLS Secret lacks only the instance's host.
            let path =
                mistake.field.strip_prefix("spec.").filter(|path| is_denied && *path != "ingress_tls_secret");
            let Some(field) = path.map(|path| format!("spec.defaults.{path}")) else { continue };
            let message = format!("new instances will be refused as {}: {}", rule.id, mistake.message);
            mistakes.push(Mistake { field, message, line: mistake.line, is_mild: false });
        }
    }
    mistakes
}

fn check_selector(path: &str, selector: Option<&LabelSelector>) -> Option<FieldError> {
    Selector::try_from(selector?.clone()).err().map(|error| FieldError::new(path, error.to_string()))
}

fn check_mirrors(mirrors: &[ImageMirror]) -> Vec<FieldError> {
    if mirrors.len() > MAX_MIRRORS {
        return vec![FieldError::new("spec.imageMirrors", format!("has more than {MAX_MIRRORS} entries"))];
    }
    let mut errors = Vec::new();
    let is_known = |(_, it): &(usize, &ImageMirror)| !holds_variable(&it.from) && !holds_variable(&it.to);
    for (index, mirror) in mirrors.iter().enumerate().filter(is_known) {
        let path = format!("spec.imageMirrors[{index}]");
        errors.extend(mirror.errors(&path));
        let cause = if let Some(first) = mirrors.iter().take(index).position(|it| it.has_source_of(mirror)) {
            format!("is the same as in entry {first}, and an image has only one mirror")
        } else if let Some(other) = mirrors.iter().position(|it| it.shadows(mirror)) {
            format!(
                "would never match: it lies in the `to` of entry {other}, and an image that is there stays there"
            )
        } else {
            continue;
        };
        errors.push(FieldError::new(format!("{path}.from"), cause));
    }
    errors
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
