//! Its pin and its other settings then protect nothing. Labels are often added on the way to a cluster, so in files a
//! selector is judged only if some AWX there has labels, and a namespace selector only if some AWX's Namespace has.

use crate::{
    model::{Level, has_variable, selects},
    rules::{
        Mistake, Rule,
        policies::Instances,
        policies::{PolicyRule, PolicySubject},
    },
};

pub const RULE: PolicyRule = Rule {
    id: "selector-matches-nothing",
    level: Level::Warn,
    summary: "A policy selects no instance.",
    check,
};

fn check(subject: &PolicySubject) -> Vec<Mistake> {
    let (policy, instances) = (&subject.policy, subject.input.instances);
    let members = instances.seen();
    if members.iter().any(|(awx, namespace)| policy.selects(awx, namespace)) {
        return Vec::new();
    }
    let by_namespace = policy.spec.namespace_selector.as_ref();
    let has_namespace =
        by_namespace.is_none() || members.iter().any(|(_, labels)| selects(by_namespace, labels));
    let field = if has_namespace { "selector" } else { "namespaceSelector" };
    let is_sure = match instances {
        Instances::All(_) => !policy.is_general(),
        Instances::Written(_) if has_variable(&subject.input.object["spec"][field]) => false,
        Instances::Written(_) if has_namespace => {
            members.iter().any(|(awx, _)| !awx.metadata.labels.is_empty())
        }
        // Every namespace has its name as a label.
        Instances::Written(_) => members.iter().any(|(_, labels)| labels.len() > 1),
        Instances::Unseen => false,
    };
    let message = "this matches no AWX, so the policy has no effect; check the labels";
    Vec::from_iter(is_sure.then(|| Mistake::new(field, message)))
}
