//! Every web and task pod mounts the claim, and only one node can. Pods that land on another node hang.

use serde_json::Value;

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject},
};

pub const RULE: Rule = Rule {
    id: "projects-rwo",
    level: Level::Warn,
    summary: "Several replicas share a ReadWriteOnce projects claim.",
    check,
};

const FIELD: &str = "projects_storage_access_mode";

fn check(subject: &Subject) -> Vec<Mistake> {
    let has_several = |role: &str| {
        let replicas = subject.get(&format!("{role}_replicas")).or_else(|| subject.get("replicas"));
        replicas.and_then(Value::as_i64) > Some(1)
            && subject.awx.flag(&format!("{role}_manage_replicas")) != Some(false)
    };
    let is_shared = subject.is(FIELD, "ReadWriteOnce") && (has_several("web") || has_several("task"));
    let message = "only one node can mount this claim, so replicas on other nodes will hang; use ReadWriteMany, or one replica";
    Vec::from_iter(is_shared.then(|| Mistake::new(FIELD, message)))
}
