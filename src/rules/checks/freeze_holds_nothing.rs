//! A freeze keeps a held rollout from starting. Without a pin, a drain, a backup or `verifyJobTemplate` nothing is held, so a
//! new operator upgrades the instance at once. Only a pin also holds its edits.

use crate::{
    model::Level,
    policy::{Freezes, Policies, Settings},
    rules::{
        Mistake, Rule,
        policies::{PolicyRule, PolicySubject},
        quoted,
    },
};

pub const RULE: PolicyRule = Rule {
    id: "freeze-holds-nothing",
    level: Level::Warn,
    summary: "A policy's freezes do not apply to an instance that it selects.",
    check,
};

fn check(subject: &PolicySubject) -> Vec<Mistake> {
    let policy = &subject.policy;
    if !Freezes::any_ends_after(policy, subject.input.now) {
        return Vec::new();
    }
    let policies: Policies = subject.others().chain([policy]).cloned().collect();
    let mut free = subject.input.instances.seen().iter().filter(|(awx, labels)| {
        policy.selects(awx, labels) && !Settings::new(awx, &policies, labels).holds_upgrades()
    });
    let Some((first, _)) = free.next() else { return Vec::new() };
    let (first, others) = (quoted(&first.key().to_string()), free.count());
    let who = if others == 0 { format!("{first} is") } else { format!("{first} and {others} more are") };
    let message = format!("{who} not frozen, having no pin, drain or backup; set `rollout.pin: defer`");
    vec![Mistake::new("rollout.freezes", message)]
}
