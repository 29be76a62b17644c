//! Kubernetes makes it an empty directory. Usually the source's keys are indented too little, or the line
//! that names its kind is missing.

use crate::{
    model::{
        Level,
        yaml::{Content, Node},
    },
    rules::{Mistake, Rule, Subject, quoted, reading::pasted::Holds},
};

pub const RULE: Rule = Rule {
    id: "volume-without-source",
    level: Level::Warn,
    summary: "An extra volume has no source.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for extra in subject.pasted_with(Holds::Volumes) {
        for (name, volume) in extra.named().filter(|(_, volume)| !has_source(volume)) {
            let fix = "indent its details under a key such as configMap, secret or persistentVolumeClaim";
            mistakes.push(
                extra.mistake(
                    volume,
                    format!("the volume {} will be an empty directory; {fix}", quoted(name)),
                ),
            );
        }
    }
    mistakes
}

fn has_source(volume: &Node) -> bool {
    volume
        .entries()
        .iter()
        .any(|entry| entry.key == "emptyDir" || matches!(entry.value.content, Content::Map(_)))
}
