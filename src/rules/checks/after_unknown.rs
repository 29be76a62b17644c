//! The policy's instances then start no rollout, until one of that name exists. It only warns, as that may be applied next.

use crate::{
    model::{Level, nearest},
    rules::{
        MAX_FINDINGS_PER_RULE, Mistake, Rule,
        policies::{PolicyRule, PolicySubject},
        quoted,
    },
};

pub const RULE: PolicyRule =
    Rule { id: "after-unknown", level: Level::Warn, summary: "`after` names no policy.", check };

fn check(subject: &PolicySubject) -> Vec<Mistake> {
    let after = subject.policy.spec.rollout.iter().flat_map(|rollout| rollout.after.iter().flatten());
    let others = || subject.others().map(|other| other.name.as_str());
    let unknown = after
        .enumerate()
        .filter(|(_, name)| **name != subject.policy.name && !others().any(|other| other == *name));
    unknown
        .take(MAX_FINDINGS_PER_RULE)
        .map(|(index, name)| {
            let hint = nearest(name, others()).map(|name| format!("; the nearest is {}", quoted(name)));
            let message = format!(
                "there is no policy {}, so no rollout of these instances will start{}",
                quoted(name),
                hint.unwrap_or_default()
            );
            Mistake::new(format!("rollout.after[{index}]"), message)
        })
        .collect()
}
