//! Finds an AWX where it cannot be audited, so that none is skipped in silence.

use std::{ptr, sync::LazyLock};

use regex_lite::Regex;

use super::helm;
use crate::{
    files::{Document, Kind, Place},
    model::{
        is_templated, masked, operator,
        yaml::{Entry, Node},
    },
    rules::Skipped,
};

const KINDS: [&str; 3] = ["AWX", "AWXRestore", "AWXPolicy"];
/// Under these keys a kind is only referred to.
const REFERENCES: [&str; 6] =
    ["names", "ownerReferences", "target", "targets", "ignoreDifferences", "sourceRef"];

#[derive(Clone, Debug)]
pub struct Unaudited {
    pub file: String,
    pub line: usize,
    pub reason: Skipped,
}

impl Unaudited {
    fn of(Place { file, line, .. }: Place, reason: Skipped) -> Self {
        Self { file: file.to_owned(), line, reason }
    }
}

/// What a text shows without being parsed.
#[derive(Debug, Default, PartialEq)]
pub struct Text {
    pub names_awx: bool,
    /// The first line that names one, and is more than a reference.
    pub definition: Option<usize>,
    pub has_template_line: bool,
}

impl Text {
    pub fn of(bytes: &[u8]) -> Self {
        static NAMING: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new(
                r#"(^|[^\w-])kind["']?\s*:\s*["']?AWX(Restore|Policy)?($|[^\w-])|^\s*["']?AWX["']?\s*:|\bAWX\.enabled["']?\s*$"#,
            )
            .ok()
        });
        // The nulls are those of UTF-16 without a byte order mark.
        let text = encoding_rs::UTF_8.decode(bytes).0.replace('\0', "");
        let mut found = Self::default();
        if !text.contains("AWX") {
            return found;
        }
        // The keys above the line at hand, each with its column.
        let mut parents: Vec<(usize, &str)> = Vec::new();
        for (index, line) in text.lines().enumerate() {
            let line = line.split(" #").next().unwrap_or_default();
            let content = line.trim_start_matches([' ', '\t', '-', '\u{feff}']);
            let is_template = content.starts_with("{{") || content.starts_with("{%");
            found.has_template_line |= is_template && line.trim_start() == content;
            if content.starts_with('#') || content.trim().is_empty() {
                continue;
            }
            if !is_template {
                let column = line.len() - content.len();
                parents.truncate(parents.partition_point(|(outer, _)| *outer < column));
                parents
                    .push((column, content.split(':').next().unwrap_or_default().trim_matches(['"', '\''])));
            }
            if line.contains("AWX") && NAMING.as_ref().is_some_and(|naming| naming.is_match(line)) {
                found.names_awx = true;
                let is_reference = parents.iter().rev().take(2).any(|(_, key)| REFERENCES.contains(key));
                found.definition = found.definition.or((!is_reference).then_some(index + 1));
            }
        }
        found
    }
}

/// The first AWX in a document that the audit of that document does not cover.
pub fn unaudited_in(document: &Document) -> Option<Unaudited> {
    if matches!(document.kind(), Some(Kind::Awx | Kind::Restore | Kind::Policy | Kind::Crd)) {
        return None;
    }
    Search { document, values: helm::values_in(document), is_text: false }.below(&document.root)
}

/// For a patch that was applied to nothing.
pub fn in_patch(patch: &Document) -> Option<Unaudited> {
    if patch.value["kind"].as_str().is_some_and(|kind| KINDS.contains(&kind)) {
        return Some(Unaudited::of(patch.place("kind"), Skipped::PatchWithoutBase));
    }
    let found = Search { document: patch, values: Vec::new(), is_text: false }.below(&patch.root)?;
    Some(Unaudited { reason: Skipped::PatchWithoutBase, ..found })
}

struct Search<'a> {
    document: &'a Document,
    /// Where Helm values are audited.
    values: Vec<&'a Node>,
    /// Whether the document is a string of another. Strings in it are not opened in turn.
    is_text: bool,
}

impl Search<'_> {
    fn below(&self, node: &Node) -> Option<Unaudited> {
        // Argo CD does not read `values` beside `valuesObject`.
        let is_read =
            |entry: &&Entry| entry.key != "values" || !node.get("valuesObject").is_some_and(Node::is_map);
        let mut children =
            node.items().iter().chain(node.entries().iter().filter(is_read).map(|entry| &entry.value));
        self.resource(node)
            .or_else(|| self.values(node))
            .or_else(|| self.parameter(node))
            .or_else(|| self.text(node))
            .or_else(|| children.find_map(|child| self.below(child)))
    }

    fn resource(&self, node: &Node) -> Option<Unaudited> {
        let kind = node
            .entry("kind")
            .filter(|kind| kind.value.as_str().is_some_and(|kind| KINDS.contains(&kind)))?;
        let version = node.get("spec").and(node.get("apiVersion"))?.as_str()?;
        let is_ours = [operator::GROUP, "awx-guard.dev"].iter().any(|group| version.starts_with(group));
        let is_top = ptr::eq(node, &self.document.root) && !self.is_text;
        (is_ours || is_templated(&masked(version)))
            .then(|| self.found(kind, if is_top { Skipped::Template } else { Skipped::Embedded }))
    }

    fn values(&self, node: &Node) -> Option<Unaudited> {
        let top = node.entry("AWX")?;
        let is_audited =
            || self.values.iter().any(|values| helm::charts_in(values).any(|chart| ptr::eq(chart, node)));
        match helm::is_enabled(&top.value) {
            None => top.value.get("spec").map(|_| self.found(top, Skipped::NotEnabled)),
            Some(true) if !is_audited() => Some(self.found(top, Skipped::Embedded)),
            Some(_) => None,
        }
    }

    /// As in `helm.parameters` of Argo CD.
    fn parameter(&self, node: &Node) -> Option<Unaudited> {
        let name = node.entry("name").filter(|name| name.value.as_str() == Some("AWX.enabled"))?;
        (node.get("value")?.as_str()? != "false").then(|| self.found(name, Skipped::Embedded))
    }

    fn text(&self, node: &Node) -> Option<Unaudited> {
        let text = node.as_str().filter(|text| !self.is_text && text.contains("AWX"))?;
        Text::of(text.as_bytes()).definition?;
        let is_values = self.values.iter().any(|values| ptr::eq(*values, node));
        let Ok(documents) = self.document.inside(node) else {
            let place = self.document.place_of(node.span.start..node.span.start, node);
            return (!is_values).then(|| Unaudited::of(place, Skipped::Embedded));
        };
        documents.iter().find_map(|document| {
            let values = Vec::from_iter(is_values.then_some(&document.root));
            Search { document, values, is_text: true }.below(&document.root)
        })
    }

    fn found(&self, entry: &Entry, reason: Skipped) -> Unaudited {
        Unaudited::of(self.document.place_of(entry.key_span.clone(), &entry.value), reason)
    }
}
