//! `extra_settings`. Each entry becomes the Python line `setting = value`, pasted into a block of a YAML ConfigMap.

use serde_json::Value;

use super::python::{self, Names, Refusal};
use crate::{
    model::is_templated,
    rules::{Mistake, quoted},
};

/// How far the ConfigMap's block is indented. The template adds that to an entry's first line only.
pub const INDENT: &str = "    ";

pub struct Setting {
    index: usize,
    /// What is assigned to, if that is set and known.
    pub target: Option<String>,
    /// The value, if it is a string whose text is known.
    pub text: Option<String>,
    /// Whether the value is a template, which may read anything.
    pub is_templated: bool,
    /// Whether a later line is indented too little to stay in the block.
    pub leaves_block: bool,
    pub line: Line,
}

pub enum Line {
    /// The entry lacks this key.
    Lacks(&'static str),
    /// The setting's name is a template, or has the wrong type.
    Unknown,
    Refused(Refusal),
    Parsed(Names),
}

pub fn read(entries: &[Value]) -> Vec<Setting> {
    entries.iter().enumerate().map(|(index, entry)| Setting::new(index, entry)).collect()
}

impl Setting {
    fn new(index: usize, entry: &Value) -> Self {
        let known = |key: &str| entry[key].as_str().filter(|text| !is_templated(text));
        let (target, text) = (known("setting"), known("value"));
        let lacking = ["setting", "value"].into_iter().find(|key| entry[key].is_null() || entry[key] == "");
        let in_block = text.map(inside_block);
        let line = match (lacking, target) {
            _ if !entry.is_object() => Line::Unknown,
            (Some(key), _) => Line::Lacks(key),
            (None, None) => Line::Unknown,
            // A value that leaves the block is read as it will be once it is indented. Anything but a string is
            // written as a Python literal.
            (None, Some(target)) => {
                Line::new(target, in_block.as_ref().and_then(Option::as_deref).or(text).unwrap_or("0"))
            }
        };
        Self {
            index,
            target: target.map(str::trim).filter(|target| !target.is_empty()).map(str::to_owned),
            text: text.map(str::to_owned),
            is_templated: text.is_none() && entry["value"].is_string(),
            leaves_block: in_block == Some(None),
            line,
        }
    }

    /// The setting's name without any subscript, for a message: what follows it is not always a name.
    pub fn label(&self) -> String {
        self.root().map_or_else(|| "this setting".to_owned(), quoted)
    }

    /// `A` for `A['key']`.
    pub fn root(&self) -> Option<&str> {
        self.target
            .as_deref()?
            .split(|c: char| !(c.is_alphanumeric() || c == '_'))
            .next()
            .filter(|root| !root.is_empty())
    }

    pub fn mistake(&self, key: &str, message: String) -> Mistake {
        Mistake::new(format!("extra_settings[{}].{key}", self.index), message)
    }
}

impl Line {
    fn new(target: &str, value: &str) -> Self {
        python::names(&format!("{target} = {value}\n"), target.len()).map_or_else(Self::Refused, Self::Parsed)
    }
}

/// What is left of a value once YAML has taken the block's indentation off its later lines. `None` if one lacks it.
fn inside_block(value: &str) -> Option<String> {
    let mut lines = value.lines();
    let first = lines.next();
    let later = lines.map(|line| {
        line.strip_prefix(INDENT)
            .or((line.trim().is_empty() || line.trim_start().starts_with('#')).then_some(""))
    });
    Some(first.map(Some).into_iter().chain(later).collect::<Option<Vec<_>>>()?.join("\n"))
}
