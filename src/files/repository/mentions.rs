//! Finds an AWX where it cannot be audited, so that none is skipped in silence.

use std::ptr;

use super::{helm, text::Text};
use crate::{
    files::{Document, Kind, Place},
    model::{
        is_templated, masked, operator,
        yaml::{Entry, Node},
    },
    rules::Skipped,
};

const KINDS: [&str; 3] = ["AWX", "AWXRestore", "AWXPolicy"];

#[derive(Clone, Debug)]
pub struct Unaudited {
    pub file: String,
    pub line: usize,
    pub reason: Skipped,
}

impl Unaudited {
    pub(super) fn of(Place { file, line, .. }: Place, reason: Skipped) -> Self {
        Self { file: file.to_owned(), line, reason }
    }
}

/// The first AWX in a document that the audit of that document does not cover.
pub fn unaudited_in(document: &Document) -> Option<Unaudited> {
    if !document.may_hold_awx()
        || matches!(document.kind(), Some(Kind::Awx | Kind::Restore | Kind::Policy | Kind::Crd))
    {
        return None;
    }
    let values = helm::values_in(document).into_iter().map(|values| values.node).collect();
    Search { document, values, is_text: false }.below(&document.root)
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
        let is_values = self.values.iter().any(|values| ptr::eq(*values, node));
        let Ok(documents) = self.document.inside(node) else {
            let (source, line) = (self.document.text_of(node), Text::of(text.as_bytes()).definition?);
            let (file, line) = (source.name.clone(), source.in_file(line));
            return (!is_values).then_some(Unaudited { file, line, reason: Skipped::Embedded });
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
