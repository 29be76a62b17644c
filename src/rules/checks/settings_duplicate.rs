//! The last entry wins, and the earlier one has no effect unless a value in between, or the last, reads it.

use std::collections::{HashMap, HashSet};

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject, reading::settings::Line},
};

pub const RULE: Rule =
    Rule { id: "settings-duplicate", level: Level::Warn, summary: "A setting is given twice.", check };

fn check(subject: &Subject) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    // For each variable, the assignments to it or its items that nothing has read yet.
    let mut unread: HashMap<&str, HashSet<String>> = HashMap::new();
    for setting in subject.extra_settings() {
        let (Line::Parsed(names), Some(root), Some(target)) =
            (&setting.line, setting.root(), &setting.target)
        else {
            continue;
        };
        for name in names
            .read
            .iter()
            .chain(&names.maybe_read)
            .map(String::as_str)
            .chain(setting.is_templated.then_some(root))
        {
            unread.remove(name);
        }
        if !unread.entry(root).or_default().insert(target.replace('"', "'")) {
            let message =
                format!("{} is set by an earlier entry too, which has no effect; keep one", setting.label());
            mistakes.push(setting.mistake("setting", message));
        }
    }
    mistakes
}
