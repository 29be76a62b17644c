//! Kubernetes refuses the workload. The operator's own mounts count, and some of those depend on other fields. Paths are
//! compared as text, so one above or below another passes. A pod template can replace a mount, as it merges by path.

use std::collections::HashSet;

use crate::{
    model::Level,
    rules::{
        Mistake, Rule, Subject, quoted,
        reading::{mounts, pasted::Holds},
    },
};

pub const RULE: Rule = Rule {
    id: "mount-path-taken",
    level: Level::Deny,
    summary: "An extra mount's path is used twice in its container.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for extra in subject.pasted_with(Holds::Mounts) {
        let container = extra.field.trim_end_matches("_extra_volume_mounts");
        let (own, mut seen) = (mounts::own(subject, container), HashSet::new());
        for mount in extra.items() {
            let Some(path) = mount.get("mountPath").and_then(|path| path.as_str()) else { continue };
            let problem = match (own.contains(path), seen.insert(path)) {
                (true, _) if path == mounts::PROJECTS => {
                    "the operator mounts it too; name your claim in projects_existing_claim, with `projects_persistence: true`"
                }
                (true, _) => {
                    "the operator mounts it too; choose another, or replace that mount with a pod template"
                }
                (false, false) => "it is listed twice; keep one",
                (false, true) => continue,
            };
            mistakes.push(
                extra.mistake(
                    mount,
                    format!("Kubernetes will refuse the path {}, as {problem}", quoted(path)),
                ),
            );
        }
    }
    mistakes
}
