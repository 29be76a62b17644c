//! An empty list is a setting, and means at any time. Where this policy is the stronger one, the other's instances roll out
//! outside their windows. It is reported on both policies.

use crate::{
    model::Level,
    policy::Policy,
    rules::{
        Mistake, Rule,
        policies::{PolicyRule, PolicySubject},
        quoted,
    },
};

pub const RULE: PolicyRule = Rule {
    id: "windows-cleared",
    level: Level::Warn,
    summary: "`windows: []` overrides another policy's windows.",
    check,
};

fn check(subject: &PolicySubject) -> Vec<Mistake> {
    let own = &subject.policy;
    let overlaps = |other: &Policy| {
        let mut members = subject.input.instances.seen().iter();
        let has_same_selectors = (&own.spec.selector, &own.spec.namespace_selector)
            == (&other.spec.selector, &other.spec.namespace_selector);
        own.is_general()
            || other.is_general()
            || has_same_selectors
            || members.any(|(awx, labels)| own.selects(awx, labels) && other.selects(awx, labels))
    };
    let mistake = |other: &Policy| {
        let name = quoted(&other.name);
        let message = if clears(own, other) {
            format!("this lifts the windows of the policy {name}; leave it out to keep them")
        } else if clears(other, own) {
            format!("the stronger policy {name} lifts these with `windows: []`")
        } else {
            return None;
        };
        overlaps(other).then(|| Mistake::new("rollout.windows", message))
    };
    subject.others().filter_map(mistake).collect()
}

fn clears(policy: &Policy, other: &Policy) -> bool {
    let windows = policy.spec.rollout.as_ref().and_then(|rollout| rollout.windows.as_ref());
    windows.is_some_and(Vec::is_empty) && !other.windows().is_empty() && policy.rank() < other.rank()
}
