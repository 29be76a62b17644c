//! `value: INFO` reads a Python variable named `INFO`. That is right for one of AWX's own settings, but more
//! often the inner quotes were lost.

use std::collections::HashSet;

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject, reading::settings::Line},
};

pub const RULE: Rule = Rule {
    id: "settings-bare-name",
    level: Level::Warn,
    summary: "A setting's value is one upper-case name.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let (mut mistakes, mut earlier) = (Vec::new(), HashSet::new());
    for setting in subject.extra_settings() {
        let Line::Parsed(names) = &setting.line else { continue };
        if let [name] = names.read.as_slice()
            && setting.text.as_deref().map(str::trim) == Some(name)
            && !name.contains(char::is_lowercase)
            && !earlier.contains(name)
        {
            let fix = r#"if it is text, give it inner quotes: "'TEXT'""#;
            let message = format!(
                "the value of {} is read as a variable, and AWX will not start unless that exists; {fix}",
                setting.label()
            );
            mistakes.push(setting.mistake("value", message));
        }
        earlier.extend(&names.bound);
    }
    mistakes
}
