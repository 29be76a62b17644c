//! Each entry becomes the line `setting = value` in AWX's settings. A string is pasted as it is, so text
//! needs inner quotes: `value: "'INFO'"`. A syntax error, or a name that is not defined, such as a bare word
//! or `true`, keeps AWX from starting. Upper-case names, Python's builtins, earlier settings and the modules
//! that AWX's settings import count as defined.

use std::{collections::HashSet, sync::LazyLock};

use crate::{
    model::Level,
    rules::{
        Mistake, Rule, Subject,
        reading::{
            python::{MAX_BYTES, MAX_DEPTH, Refusal},
            settings::Line,
        },
    },
};

pub const RULE: Rule = Rule {
    id: "settings-python",
    level: Level::Deny,
    summary: "An entry of `extra_settings` is not Python that can run.",
    check,
};

const QUOTE: &str = r#"if it is text, give it inner quotes: "'text'""#;

/// What AWX's own settings files import, then Python's builtins other than exceptions.
static DEFINED: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "os socket ldap logging pprint re sys base64 tempfile copy timedelta get_secret errno traceback include optional
    abs aiter all anext any ascii bin bool breakpoint bytearray bytes callable chr classmethod compile complex
    copyright credits delattr dict dir divmod enumerate eval exec exit filter float format frozenset getattr globals
    hasattr hash help hex id input int isinstance issubclass iter len license list locals map max memoryview min
    next object oct open ord pow print property quit range repr reversed round set setattr slice sorted
    staticmethod str sum super tuple type vars zip Ellipsis NotImplemented"
        .split_whitespace()
        .collect()
});

fn check(subject: &Subject) -> Vec<Mistake> {
    let (mut mistakes, mut bound, mut anything_is_bound) = (Vec::new(), HashSet::new(), false);
    for setting in subject.extra_settings() {
        // A broken entry is reported once, and not again for those that read it.
        bound.extend(setting.root());
        let (key, problem) = match &setting.line {
            Line::Lacks("value") => {
                ("value", r#"has no value; for empty text write "''", for nothing None"#.to_owned())
            }
            Line::Lacks(key) => (*key, "has no name; add `setting`".to_owned()),
            Line::Refused(Refusal::Syntax) => ("value", format!("is not valid Python; {QUOTE}")),
            Line::Refused(refusal) => {
                mistakes.push(setting.mistake("value", over_limit(*refusal)));
                continue;
            }
            Line::Unknown => {
                anything_is_bound = true;
                continue;
            }
            Line::Parsed(names) => {
                bound.extend(names.bound.iter().map(String::as_str));
                anything_is_bound |= names.binds_unknown;
                let unknown = names
                    .read
                    .iter()
                    .find(|name| !anything_is_bound && !bound.contains(name.as_str()) && !is_defined(name));
                let Some(name) = unknown else { continue };
                ("value", undefined(name))
            }
        };
        mistakes.push(setting.mistake(key, format!("AWX will not start, as {} {problem}", setting.label())));
    }
    mistakes
}

fn is_defined(name: &str) -> bool {
    DEFINED.contains(name)
        || !name.contains(char::is_lowercase)
        || name.contains("LDAP")
        || name.starts_with("__")
        || ["Type", "Error", "Exception", "Warning"].iter().any(|end| name.ends_with(end))
}

/// Only JSON's words are repeated: any other can be a password that lost its quotes.
fn undefined(name: &str) -> String {
    match name {
        "true" | "false" | "null" => {
            format!("holds `{name}`, which Python does not know; write True, False or None")
        }
        _ => format!("reads a name that is not defined; {QUOTE}"),
    }
}

fn over_limit(refusal: Refusal) -> String {
    let limit = match refusal {
        Refusal::TooLarge => format!("larger than {} KiB", MAX_BYTES >> 10),
        _ => format!("nested more than {MAX_DEPTH} levels deep"),
    };
    format!("the value is {limit} and cannot be checked; move it to extra_settings_files")
}
