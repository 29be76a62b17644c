//! Kubernetes objects from files, folders and stdin, read as kubectl reads them.

mod document;
mod json;
mod objects;
mod patch;
pub mod repository;
mod secrets;
mod source;
#[cfg(test)]
mod tests;
mod walk;

use std::{fmt, path::PathBuf, sync::Arc};

use serde::de::IgnoredAny;

pub use document::{Document, Kind, Place};
pub use json::json_values;
pub use objects::{Objects, name_label};
use source::Source;

use crate::model::yaml::{self, Dialect, Node};

/// Why a file cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct FileError {
    pub file: String,
    pub line: Option<usize>,
    pub cause: String,
}

impl FileError {
    fn new(file: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { file: file.to_string(), line: None, cause: cause.to_string() }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

/// The documents of files, folders and `-` (stdin), a file at a time. A bad file gives one error, and the next follows.
pub fn read(paths: &[PathBuf]) -> impl Iterator<Item = Result<Document, FileError>> {
    paths.iter().flat_map(|path| walk::files(path, walk::is_manifest)).flat_map(|file| {
        match file.and_then(|file| walk::contents(&file)).and_then(|(name, bytes)| parse(&name, &bytes)) {
            Ok(documents) => documents.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }
    })
}

/// The documents of one file of YAML or JSON. Lists are flattened and empty documents dropped.
pub fn parse(name: &str, bytes: &[u8]) -> Result<Vec<Document>, FileError> {
    documents(Source::decode(name, bytes)?)
}

fn documents(source: Source) -> Result<Vec<Document>, FileError> {
    let source = Arc::new(source);
    let mut documents = Vec::new();
    for root in roots(&source)? {
        Document::flatten(&source, &root, None, &mut documents);
    }
    Ok(documents)
}

/// JSON is YAML, except that one value may follow another with no `---` between them.
fn roots(source: &Source) -> Result<Vec<Node>, FileError> {
    let text = source.text();
    let located = |error: yaml::Error| source.error_at(error.offset, error.cause);
    let mut reader = yaml::Reader::new(text, Dialect::Kubernetes);
    let mut json = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let is_object_at =
        |offset| text.get(offset..).is_some_and(|rest: &str| rest.trim_start().starts_with('{'));
    let (mut roots, mut start) = (Vec::new(), 0);
    while is_object_at(start) && matches!(json.next(), Some(Ok(_))) && is_object_at(json.byte_offset()) {
        roots.extend(reader.part(start..json.byte_offset()).map_err(located)?);
        start = json.byte_offset();
    }
    roots.extend(reader.part(start..text.len()).map_err(located)?);
    Ok(roots)
}
