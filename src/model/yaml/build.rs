//! From the parser's events to trees, without recursion.

use std::{collections::HashMap, ops::Range};

use serde_json::Value;
use serde_saphyr::granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, Tag};

use super::{Cause, Content, Dialect, Entry, Error, Node, scalar};

pub const MAX_DEPTH: usize = 100;
pub const MAX_VALUES: usize = 5_000_000;
/// What a copied value counts for, beside its text.
const VALUE_BYTES: usize = 4;

/// Reads one text, whole or in parts. The limits hold for all parts together.
pub struct Reader<'a> {
    text: &'a str,
    dialect: Dialect,
    values: usize,
    alias_bytes: usize,
    anchors: HashMap<usize, Measured>,
    open: Vec<Collection>,
}

/// A node, with its size and depth once its aliases are expanded.
#[derive(Clone)]
struct Measured {
    node: Node,
    bytes: usize,
    depth: usize,
}

/// A list or map whose end has not been read.
#[derive(Default)]
struct Collection {
    anchor: usize,
    span: Range<usize>,
    bytes: usize,
    depth: usize,
    /// For a map: keys and values in turn.
    children: Vec<Node>,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, dialect: Dialect) -> Self {
        Self { text, dialect, values: 0, alias_bytes: 0, anchors: HashMap::new(), open: Vec::new() }
    }

    /// Every document of the text, empty ones too.
    pub fn all(mut self) -> Result<Vec<Node>, Error> {
        self.part(0..self.text.len())
    }

    /// The documents in a part of the text. Their spans count from the start of the whole.
    pub fn part(&mut self, part: Range<usize>) -> Result<Vec<Node>, Error> {
        let mut options = Options::default();
        options.emit_comments = false;
        options.block_scalar_eof_without_line_feed = true;
        options.bom_inside_document_as_content = self.dialect == Dialect::Ansible;
        let mut documents = Vec::new();
        let text = self.text.get(part.clone()).unwrap_or_default();
        for step in Parser::new_from_str_with_options(text, options) {
            let (event, span) = step.map_err(|error| Error {
                offset: part.start + error.marker().byte_offset().unwrap_or_default(),
                cause: cause(&error),
            })?;
            let [start, end] =
                [span.start, span.end].map(|at| part.start + at.byte_offset().unwrap_or_default());
            documents
                .extend(self.take(event, start..end).map_err(|(offset, cause)| Error { offset, cause })?);
        }
        Ok(documents)
    }

    /// Returns a document when the event ends one.
    fn take(&mut self, event: Event, span: Range<usize>) -> Result<Option<Node>, (usize, Cause)> {
        let at = span.start;
        let (anchor, done) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let content = Content::Scalar(self.scalar(&text, style, tag.as_deref()));
                (anchor, Measured { node: Node { content, span }, bytes: text.len() + VALUE_BYTES, depth: 0 })
            }
            Event::Alias(anchor) => (0, self.alias(anchor, span).map_err(|cause| (at, cause))?),
            Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                self.open.push(Collection { anchor, span, bytes: VALUE_BYTES, ..Collection::default() });
                return if self.open.len() > MAX_DEPTH { Err((at, Cause::TooDeep)) } else { Ok(None) };
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Collection { anchor, span, bytes, depth, children } = self.open.pop().unwrap_or_default();
                let content = match event {
                    Event::SequenceEnd => Content::List(children.into()),
                    _ => Content::Map(self.entries(children)?.into()),
                };
                (anchor, Measured { node: Node { content, span }, bytes, depth: depth + 1 })
            }
            Event::DocumentEnd => {
                self.anchors = HashMap::new();
                return Ok(None);
            }
            _ => return Ok(None),
        };
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err((at, Cause::TooManyValues));
        }
        if anchor != 0 {
            self.anchors.insert(anchor, done.clone());
        }
        let Some(parent) = self.open.last_mut() else { return Ok(Some(done.node)) };
        parent.bytes += done.bytes;
        parent.depth = parent.depth.max(done.depth);
        parent.span.end = parent.span.end.max(done.node.span.end);
        parent.children.push(done.node);
        Ok(None)
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
        let is_typed = match tag {
            Some(tag) => matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null")),
            None => style == ScalarStyle::Plain,
        };
        is_typed.then(|| scalar::resolve(text, self.dialect)).flatten().unwrap_or_else(|| text.into())
    }

    fn alias(&mut self, anchor: usize, span: Range<usize>) -> Result<Measured, Cause> {
        let target = self.anchors.get(&anchor).ok_or_else(|| syntax("an alias is inside its own anchor"))?;
        self.alias_bytes += target.bytes;
        if self.alias_bytes > self.dialect.alias_allowance() + span.end {
            return Err(Cause::TooManyAliases(self.dialect));
        }
        if self.open.len() + target.depth > MAX_DEPTH {
            return Err(Cause::TooDeep);
        }
        Ok(Measured { node: Node { content: target.node.content.clone(), span }, ..*target })
    }

    fn entries(&self, children: Vec<Node>) -> Result<Vec<Entry>, (usize, Cause)> {
        let (mut merged, mut entries) = (Vec::new(), Vec::with_capacity(children.len() / 2));
        let mut children = children.into_iter();
        while let (Some(Node { content, span: key_span }), Some(value)) = (children.next(), children.next()) {
            let key = match content {
                Content::Scalar(Value::String(key)) => key,
                Content::Scalar(other) => other.to_string(),
                _ => {
                    return Err((
                        key_span.start,
                        syntax("a key is a list or a map, as in an unrendered template"),
                    ));
                }
            };
            if self.text.get(key_span.clone()) != Some("<<") {
                entries.push(Entry { key, key_span, value });
                continue;
            }
            let sources = match &value.content {
                Content::List(sources) => sources,
                _ => std::slice::from_ref(&value),
            };
            if !sources.iter().all(|source| matches!(source.content, Content::Map(_))) {
                return Err((key_span.start, syntax("`<<` takes a map or a list of maps")));
            }
            // kubectl lets a merge override the keys above it, against the specification.
            let target = if self.dialect == Dialect::Kubernetes { &mut entries } else { &mut merged };
            target.extend(sources.iter().rev().flat_map(Node::entries).cloned());
        }
        entries.splice(..0, merged);
        Ok(entries)
    }
}

fn syntax(message: &str) -> Cause {
    Cause::Syntax(message.to_owned())
}

fn cause(error: &ScanError) -> Cause {
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => Cause::TooDeep,
        ErrorKind::CommentNotSeparated | ErrorKind::PlainScalarStartsWithDashFlowIndicator => {
            Cause::Disputed(error.info())
        }
        _ => Cause::Syntax(error.info()),
    }
}
