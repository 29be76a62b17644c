//! A unified diff of two pod templates as YAML. Each hunk is headed by where in the pod it is.

use anstyle::{AnsiColor, Style};
use serde_json::Value;
use similar::{Algorithm, ChangeTag};

use crate::model::printable;

const CONTEXT_LINES: usize = 3;

pub fn unified(title: &str, before: &Value, after: &Value) -> String {
    let (before, after) = (lines(before), lines(after));
    let operations = similar::capture_diff_slices(Algorithm::Myers, &before, &after);
    let mut text = String::new();
    for hunk in similar::group_diff_ops(operations, CONTEXT_LINES) {
        let changes: Vec<_> =
            hunk.iter().flat_map(|operation| operation.iter_changes(&before, &after)).collect();
        let Some(first) = changes.iter().find(|change| change.tag() != ChangeTag::Equal) else { continue };
        if text.is_empty() {
            text += &styled(Style::new().bold(), title);
        }
        text += &styled(AnsiColor::Cyan.on_default(), &format!("@@ {} @@", first.value().path));
        for change in &changes {
            let style = match change.tag() {
                ChangeTag::Equal => Style::new(),
                ChangeTag::Delete => AnsiColor::Red.on_default(),
                ChangeTag::Insert => AnsiColor::Green.on_default(),
            };
            text += &styled(style, &format!("{} {}", change.tag(), change.value().text));
        }
    }
    text
}

fn styled(style: Style, line: &str) -> String {
    format!("{style}{}{style:#}\n", printable(line))
}

/// Lines are equal only at the same path, so a diff never pairs those of different containers.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Line {
    path: String,
    text: String,
}

fn lines(template: &Value) -> Vec<Line> {
    let mut lines = Vec::new();
    write_contents(template, "", "", &mut lines);
    lines
}

fn write_contents(value: &Value, path: &str, indent: &str, lines: &mut Vec<Line>) {
    let mut fields: Vec<_> = value.as_object().into_iter().flatten().collect();
    fields.sort_by_key(|(name, _)| *name != "name");
    for (name, value) in fields {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        let inline = inline(value).map(|text| format!(" {text}"));
        let text = format!("{indent}{}:{}", scalar(name), inline.unwrap_or_default());
        lines.push(Line { path: path.clone(), text });
        write_contents(value, &path, &format!("{indent}  "), lines);
    }
    for entry in value.as_array().into_iter().flatten() {
        let path = entry["name"].as_str().map_or_else(|| path.to_owned(), |name| format!("{path}[{name}]"));
        if let Some(text) = inline(entry) {
            lines.push(Line { path, text: format!("{indent}- {text}") });
            continue;
        }
        let (first, inner) = (lines.len(), format!("{indent}  "));
        write_contents(entry, &path, &inner, lines);
        if let Some(line) = lines.get_mut(first) {
            *line = Line { path, text: line.text.replacen(&inner, &format!("{indent}- "), 1) };
        }
    }
}

/// A value that takes no lines of its own.
fn inline(value: &Value) -> Option<String> {
    match value {
        Value::Object(fields) if !fields.is_empty() => None,
        Value::Array(entries) if !entries.is_empty() => None,
        Value::String(text) => Some(scalar(text)),
        other => Some(other.to_string()),
    }
}

/// Quotes text that would read as anything else.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_alphanumeric() || c == '/')
        && !text.ends_with(':')
        && text.chars().all(|c| c.is_alphanumeric() || "-_./:=@".contains(c))
        && text.parse::<f64>().is_err()
        && !["true", "false", "yes", "no", "y", "n", "on", "off", "null"]
            .contains(&text.to_lowercase().as_str());
    if is_plain { text.to_owned() } else { Value::from(text).to_string() }
}
