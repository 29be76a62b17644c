//! YAML 1.1 with the place of every value, and with limits.
//!
//! Two programs read the YAML that the guard judges: Kubernetes reads files, and Ansible reads the YAML in
//! string fields. They disagree about unquoted scalars, and no serde reader matches either or keeps places, so
//! the tree is built here from a parser's events.

mod build;
mod scalar;
#[cfg(test)]
mod tests;

use std::{ops::Range, sync::Arc};

use serde_json::Value;

pub use build::{MAX_DEPTH, MAX_VALUES, Reader};

/// Whose reading of unquoted scalars and merge keys to follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// go-yaml v2, as in kubectl.
    Kubernetes,
    /// PyYAML.
    Ansible,
}

impl Dialect {
    /// By how many bytes the copies that aliases make may exceed the text that has been read. Ansible's YAML
    /// comes in string fields, dozens to a request.
    fn alias_allowance(self) -> usize {
        match self {
            Self::Kubernetes => 4 << 20,
            Self::Ansible => 64 << 10,
        }
    }
}

/// A value, and the bytes of the text that it was read from. Aliases share their anchor's content.
#[derive(Clone, Debug)]
pub struct Node {
    pub content: Content,
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Content {
    Scalar(Value),
    List(Arc<[Node]>),
    /// Merge keys are resolved. A key can repeat: the last counts.
    Map(Arc<[Entry]>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub key_span: Range<usize>,
    pub value: Node,
}

/// Why a text cannot be read. It quotes no more than one character of the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The byte at which reading stopped.
    pub offset: usize,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("{0}")]
    Syntax(String),
    /// The specification forbids it, and so this parser does, but libyaml and its descendants let it pass.
    #[error("{0}")]
    Disputed(String),
    #[error("nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("more than {MAX_VALUES} values")]
    TooManyValues,
    #[error("aliases expand to over {} KiB more than the text's own size", .0.alias_allowance() >> 10)]
    TooManyAliases(Dialect),
}

impl Node {
    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_value).collect(),
            Content::Map(entries) => entries.iter().map(|e| (e.key.clone(), e.value.to_value())).collect(),
        }
    }

    /// A list's items. Anything else has none.
    pub fn items(&self) -> &[Self] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    /// A map's entries. Anything else has none.
    pub fn entries(&self) -> &[Entry] {
        if let Content::Map(entries) = &self.content { entries } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entry(key).map(|entry| &entry.value)
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().rfind(|entry| entry.key == key)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.content, Content::Map(_))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Scalar(Value::Null))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Content::Scalar(value) = &self.content { value.as_str() } else { None }
    }
}
