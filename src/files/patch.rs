//! Patches a document as kustomize patches a custom resource. Each field remembers the place that set it.

use std::collections::{BTreeMap, HashSet};

use json_patch::jsonptr::{Pointer, Token};

use super::Document;
use crate::model::yaml::{Content, Entry, MAX_DEPTH, Node};

const DIRECTIVE: &str = "$patch";

impl Document {
    /// Maps merge, `null` removes, and anything else replaces. `None` if the patch deletes the whole object.
    pub(super) fn merged_with(&self, patch: &Self) -> Option<Self> {
        let patch_root = self.beside(&patch.root);
        // A patch that has a target may call itself anything.
        let metadata = patch_root.entry("metadata").map(|metadata| Entry {
            value: without(&metadata.value, &["name", "namespace"]),
            ..metadata.clone()
        });
        let rest = without(&patch_root, &["apiVersion", "kind", "metadata"]);
        let entries = rest.entries().iter().cloned().chain(metadata).collect();
        let root =
            merge(Some(&self.root), &Node { content: Content::Map(entries), span: self.root.span.clone() })?;
        Some(self.patched(root, patch))
    }

    /// Applies one operation of a JSON patch. `None` if it does not fit, or is `move` or `copy`.
    pub(super) fn operated_on(&self, operation: &Self) -> Option<Self> {
        let written = self.beside(&operation.root);
        let path = Pointer::parse(written.get("path")?.as_str()?).ok()?;
        let tokens: Vec<_> = path.tokens().take(MAX_DEPTH + 1).collect();
        let change = match written.get("op")?.as_str()? {
            "add" => Change::Add(written.entry("value")?),
            "replace" => Change::Replace(written.entry("value")?),
            "remove" => Change::Remove,
            "test" => return Some(self.clone()),
            _ => return None,
        };
        let root = operate(&self.root, &tokens, change).filter(|root| depth(root) <= MAX_DEPTH)?;
        Some(self.patched(root, operation))
    }

    pub(super) fn without(&self, fields: &[&str]) -> Self {
        self.with_root(without(&self.root, fields))
    }

    fn patched(&self, root: Node, patch: &Self) -> Self {
        let mut patched = self.with_root(root);
        patched.sources.extend(patch.sources.iter().cloned());
        patched
    }

    /// A node of another text, with the spans that it has once that text follows this document's.
    fn beside(&self, node: &Node) -> Node {
        moved(node, self.sources.iter().map(|source| source.text().len()).sum())
    }
}

fn moved(node: &Node, by: usize) -> Node {
    let entry = |Entry { key, key_span, value }: &Entry| Entry {
        key: key.clone(),
        key_span: key_span.start + by..key_span.end + by,
        value: moved(value, by),
    };
    let content = match &node.content {
        Content::Scalar(value) => Content::Scalar(value.clone()),
        Content::List(items) => Content::List(items.iter().map(|item| moved(item, by)).collect()),
        Content::Map(entries) => Content::Map(entries.iter().map(entry).collect()),
    };
    Node { content, span: node.span.start + by..node.span.end + by }
}

fn depth(node: &Node) -> usize {
    let children = node.items().iter().chain(node.entries().iter().map(|entry| &entry.value));
    children.map(|child| 1 + depth(child)).max().unwrap_or_default()
}

fn without(map: &Node, keys: &[&str]) -> Node {
    let entries = map.entries().iter().filter(|entry| !keys.contains(&entry.key.as_str()));
    Node { content: Content::Map(entries.cloned().collect()), span: map.span.clone() }
}

/// `None` for a value that is removed.
fn merge(base: Option<&Node>, patch: &Node) -> Option<Node> {
    let directive = patch.get(DIRECTIVE).and_then(Node::as_str);
    if patch.is_null() || directive == Some("delete") {
        return None;
    }
    if !patch.is_map() {
        return Some(patch.clone());
    }
    let kept = base.filter(|_| directive != Some("replace")).map_or(&[][..], Node::entries);
    let mut entries: BTreeMap<_, _> = kept.iter().map(|entry| (entry.key.as_str(), entry.clone())).collect();
    // Of two equal keys the last counts.
    let mut seen = HashSet::from([DIRECTIVE]);
    for Entry { key, key_span, value } in patch.entries().iter().rev().filter(|entry| seen.insert(&entry.key))
    {
        let before = entries.remove(key.as_str());
        if let Some(value) = merge(before.as_ref().map(|entry| &entry.value), value) {
            entries.insert(key, Entry { key: key.clone(), key_span: key_span.clone(), value });
        }
    }
    Some(Node { content: Content::Map(entries.into_values().collect()), span: patch.span.clone() })
}

/// With the operation's `value`.
#[derive(Clone, Copy)]
enum Change<'a> {
    Add(&'a Entry),
    Replace(&'a Entry),
    Remove,
}

fn operate(node: &Node, path: &[Token], change: Change) -> Option<Node> {
    let (token, rest) = path.split_first()?;
    let content = match &node.content {
        Content::Map(_) => {
            let key = token.decoded();
            let entry = match (rest, change) {
                ([], Change::Add(new) | Change::Replace(new)) => {
                    Some(Entry { key: key.to_string(), ..new.clone() })
                }
                ([], Change::Remove) => None,
                _ => {
                    let old = node.entry(&key)?;
                    Some(Entry { value: operate(&old.value, rest, change)?, ..old.clone() })
                }
            };
            Content::Map(without(node, &[&key]).entries().iter().cloned().chain(entry).collect())
        }
        Content::List(items) => {
            let mut items = items.to_vec();
            let index = token.to_index().ok()?.for_len_incl(items.len()).ok()?;
            match (rest, change) {
                ([], Change::Add(new)) => items.insert(index, new.value.clone()),
                ([], Change::Replace(new)) => *items.get_mut(index)? = new.value.clone(),
                ([], Change::Remove) => drop((index < items.len()).then(|| items.remove(index))?),
                _ => *items.get_mut(index)? = operate(items.get(index)?, rest, change)?,
            }
            Content::List(items.into())
        }
        Content::Scalar(_) => return None,
    };
    Some(Node { content, span: node.span.clone() })
}
