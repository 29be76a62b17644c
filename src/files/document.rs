//! One object in a file, and where its fields are.

use std::{fmt, ops::Range, sync::Arc};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{FileError, Source};
use crate::model::{
    Awx, WorkloadKind, operator,
    yaml::{Content, Node},
};

const DEFAULT_NAMESPACE: &str = "default";

#[derive(Clone, Debug)]
pub struct Document {
    pub value: Value,
    source: Arc<Source>,
    root: Node,
}

/// The kinds that the guard reads from files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Awx,
    Policy,
    Rollout,
    Workload(WorkloadKind),
    Namespace,
    Secret,
    /// The AWX CRD, and no other.
    Crd,
}

/// Where a field is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place<'a> {
    /// From 1.
    pub line: usize,
    /// What stands on the line before the field.
    pub before: &'a str,
    /// The field's key as it is written. Empty for a list item or a whole document.
    pub key: &'a str,
    /// What follows the key on that line, up to the end of the value.
    pub value: &'a str,
    /// Whether this is the field itself, rather than the nearest one around a field that is not written.
    pub is_exact: bool,
}

impl Document {
    /// Adds a node's objects. The items of a typed list, as the API server sends it, take their type from `list`.
    pub(super) fn flatten(source: &Arc<Source>, node: &Node, list: Option<&Node>, documents: &mut Vec<Self>) {
        let items = node.get("items").filter(|_| item_kind(node).is_some());
        if let Some(items) = items.or(matches!(node.content, Content::List(_)).then_some(node)) {
            return items.items().iter().for_each(|item| Self::flatten(source, item, Some(node), documents));
        }
        let mut value = node.to_value();
        if let (Some(object), Some(list)) = (value.as_object_mut(), list)
            && let Some(kind) = item_kind(list).filter(|kind| !kind.is_empty())
        {
            object.entry("kind").or_insert(kind.into());
            object.entry("apiVersion").or_insert(list.get("apiVersion").and_then(Node::as_str).into());
        }
        if !value.is_null() {
            documents.push(Self { value, source: Arc::clone(source), root: node.clone() });
        }
    }

    pub fn file(&self) -> &str {
        &self.source.name
    }

    /// Whether both come from one reading of one file.
    pub fn is_beside(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source)
    }

    /// `None` for a kind that the guard does not read.
    pub fn kind(&self) -> Option<Kind> {
        let group = self.value["apiVersion"].as_str()?.rsplit_once('/').map_or("", |(group, _)| group);
        Some(match (group, self.value["kind"].as_str()?) {
            (operator::GROUP, "AWX") => Kind::Awx,
            ("awx-guard.dev", "AWXPolicy") => Kind::Policy,
            ("awx-guard.dev", "AWXRollout") => Kind::Rollout,
            ("apps" | "batch", kind) => Kind::Workload(kind.parse().ok()?),
            ("", "Namespace") => Kind::Namespace,
            ("", "Secret") => Kind::Secret,
            ("apiextensions.k8s.io", "CustomResourceDefinition") if self.name() == operator::CRD_NAME => {
                Kind::Crd
            }
            _ => return None,
        })
    }

    /// Refuses what was meant to be an AWX, and would be skipped as another kind.
    pub fn check_spelling(&self) -> Result<(), FileError> {
        let Some(kind) = self.value["kind"].as_str().filter(|_| self.kind().is_none()) else { return Ok(()) };
        match self.value["apiVersion"].as_str().unwrap_or_default() {
            version
                if kind == "AWX" && (version.is_empty() || version.to_lowercase().contains("ansible")) =>
            {
                Err(self.error(
                    "apiVersion",
                    format_args!("must be {}/{}", operator::GROUP, operator::API_VERSION),
                ))
            }
            version if version.starts_with(operator::GROUP) && !is_sibling_kind(kind) => {
                Err(self.error("kind", "awx-operator has no such kind; write AWX"))
            }
            _ => Ok(()),
        }
    }

    pub fn name(&self) -> &str {
        self.value["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.value["metadata"]["namespace"]
            .as_str()
            .filter(|name| !name.is_empty())
            .unwrap_or(DEFAULT_NAMESPACE)
    }

    pub fn awx(&self) -> Result<Awx, FileError> {
        if !matches!(self.value["spec"], Value::Object(_) | Value::Null) {
            return Err(self.error("spec", "must be a map"));
        }
        let mut awx: Awx = self.deserialize()?;
        awx.metadata.namespace = self.namespace().to_owned();
        Ok(awx)
    }

    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, FileError> {
        serde_path_to_error::deserialize(&self.value)
            .map_err(|error| self.error(&error.path().to_string(), error.inner()))
    }

    /// An error that names the field and its line.
    pub fn error(&self, field: &str, cause: impl fmt::Display) -> FileError {
        FileError {
            line: Some(self.place(field).line),
            ..FileError::new(self.file(), format!("{field}: {cause}"))
        }
    }

    /// Finds a path such as `spec.extra_settings[0].value`, or else as much of it as is written.
    pub fn place(&self, field: &str) -> Place<'_> {
        let (mut node, mut rest) = (&self.root, field);
        let mut key = node.span.start..node.span.start;
        while let Some(found) = step(node, rest) {
            (key, node, rest) = found;
        }
        let line = self.source.line_number(key.start);
        let Range { start, end } = self.source.line(line);
        let text = |from: usize, to: usize| self.source.text().get(from..to.min(end)).unwrap_or_default();
        Place {
            line,
            before: text(start, key.start),
            key: text(key.start, key.end),
            value: text(key.end, node.span.end).trim_end(),
            is_exact: rest.is_empty(),
        }
    }
}

/// Such as `AWXBackup`.
fn is_sibling_kind(kind: &str) -> bool {
    kind.strip_prefix("AWX").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
}

/// `AWX` for an `AWXList`, and nothing for a `List`.
fn item_kind(list: &Node) -> Option<&str> {
    list.get("kind")?.as_str()?.strip_suffix("List")
}

/// Follows the first part of a path. Returns the key's bytes, the value and the rest of the path.
fn step<'n, 'p>(node: &'n Node, path: &'p str) -> Option<(Range<usize>, &'n Node, &'p str)> {
    if let Some((index, rest)) = path.strip_prefix('[').and_then(|path| path.split_once(']')) {
        let item = node.items().get(index.parse::<usize>().ok()?)?;
        return Some((item.span.start..item.span.start, item, rest));
    }
    let path = path.strip_prefix('.').unwrap_or(path);
    // Keys can hold dots, so the longest that fits is taken; of equal ones the last, which is the one that counts.
    let fitting = node.entries().iter().filter(|entry| !entry.key.is_empty()).filter_map(|entry| {
        let rest =
            path.strip_prefix(&entry.key).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?;
        Some((entry, rest))
    });
    fitting
        .max_by_key(|(entry, _)| entry.key.len())
        .map(|(entry, rest)| (entry.key_span.clone(), &entry.value, rest))
}
