//! Every string of the spec is an Ansible template once something reads it. The operator never reads a pod template, so a
//! template for the Vault agent works there, until a restore expands the whole saved spec and fails. It does read the
//! annotation fields, where a Go template fails every run. A policy's `podTemplates` never enter the spec, and are safe.

use serde_json::Value;

use crate::{
    model::{Level, Role},
    rules::{
        Mistake, Rule, Subject,
        policies::{PolicyRule, PolicySubject},
        shortened,
    },
};

pub const RULE: Rule = Rule {
    id: "pod-template-braces",
    level: Level::Warn,
    summary: "Braces that are meant for another program are expanded by Ansible.",
    check,
};
pub const ON_POLICY: PolicyRule = RULE.with(check_policy);

const ANNOTATIONS: [&str; 3] = ["annotations", "web_annotations", "task_annotations"];

fn check(subject: &Subject) -> Vec<Mistake> {
    in_spec(|field| subject.get(field), "spec")
}

fn check_policy(subject: &PolicySubject) -> Vec<Mistake> {
    in_spec(|field| subject.policy.spec.defaults.as_ref()?.get(field), "spec.defaults")
}

fn in_spec<'a>(get: impl Fn(&str) -> Option<&'a Value>, path: &str) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for field in Role::ALL.map(Role::template_field) {
        in_template(get(field).unwrap_or(&Value::Null), &|| format!("{path}.{field}"), &mut mistakes);
    }
    let message = "Ansible cannot expand this Go template, so every run will fail; move it to a policy's podTemplates, or \
        put it between {% raw %} and {% endraw %}";
    let with_actions =
        ANNOTATIONS.iter().filter(|field| get(field).and_then(Value::as_str).is_some_and(has_go_action));
    mistakes.extend(with_actions.map(|field| Mistake::at(format!("{path}.{field}"), message)));
    mistakes
}

fn in_template(value: &Value, path: &dyn Fn() -> String, mistakes: &mut Vec<Mistake>) {
    match value {
        Value::String(text) if text.contains("{{") || text.contains("{%") => mistakes.push(Mistake::at(
            path(),
            "a restore from a backup will fail on these braces; move this to a policy's podTemplates",
        )),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                in_template(item, &|| format!("{}[{index}]", path()), mistakes);
            }
        }
        Value::Object(map) => {
            for (key, value) in map {
                in_template(value, &|| format!("{}.{}", path(), shortened(key, 200)), mistakes);
            }
        }
        _ => {}
    }
}

fn has_go_action(text: &str) -> bool {
    let mut is_raw = false;
    text.match_indices('{').any(|(at, _)| {
        let Some((opening, inside)) = text[at..].split_at_checked(2) else { return false };
        let inside = inside.strip_prefix(['-', '+']).unwrap_or(inside).trim_start();
        let is_word = |word| {
            // Jinja calls its own `range` with no space before the bracket.
            let goes_on = |c: char| c.is_alphanumeric() || c == '_' || c == '(';
            inside.strip_prefix(word).is_some_and(|rest| !rest.starts_with(goes_on))
        };
        match opening {
            "{%" if is_word("raw") => is_raw = true,
            "{%" if is_word("endraw") => is_raw = false,
            "{{" if !is_raw => {
                return inside.starts_with('.') || ["with", "range", "end"].into_iter().any(is_word);
            }
            _ => {}
        }
        false
    })
}
