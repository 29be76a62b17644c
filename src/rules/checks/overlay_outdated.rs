//! Cluster audits only. A workload gets a changed pod template when its rollout is released, and keeps the previous
//! one if the new one cannot be merged.

use crate::{
    model::Level,
    overlay::{self, Layers},
    rules::{Mistake, Rule, Subject, subject::Occasion},
};

pub const RULE: Rule = Rule {
    id: "overlay-outdated",
    level: Level::Warn,
    summary: "A workload does not carry the pod templates that apply to it.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let Occasion::Stored(workloads) = subject.occasion else { return Vec::new() };
    let outdated = workloads.iter().filter(|workload| {
        !overlay::is_current(workload.overlay.as_deref(), &Layers::of(subject.settings, workload.role))
    });
    outdated
        .map(|workload| {
            let message = format!(
                "{}/{} does not have the current pod templates or mirrors; `awx-guard status` shows what it waits for",
                workload.kind, workload.name
            );
            Mistake::new(workload.role.template_field(), message)
        })
        .collect()
}
