//! The operator pastes the value into a block of its ConfigMap and indents only the first line. A later line
//! with fewer than four spaces ends the block and breaks the YAML.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject},
};

pub const RULE: Rule = Rule {
    id: "settings-multiline",
    level: Level::Deny,
    summary: "A later line of a setting is indented by fewer than four spaces.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let broken = subject.extra_settings().iter().filter(|setting| setting.leaves_block);
    broken
        .map(|setting| {
            let fix = "write it on one line, or indent every later line by four more spaces than the first";
            setting.mistake(
                "value",
                format!("{} breaks the operator's ConfigMap, so its run will fail; {fix}", setting.label()),
            )
        })
        .collect()
}
