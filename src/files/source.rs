//! A file's text, and its lines.

use std::{fmt, ops::Range};

use super::FileError;

pub struct Source {
    pub name: String,
    text: String,
    line_starts: Vec<usize>,
}

impl Source {
    /// UTF-8, or UTF-16 with a byte order mark.
    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self, FileError> {
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        // Files that were joined keep a mark each.
        let text = text.replace("\n\u{feff}", "\n");
        let breaks = text.match_indices(['\n', '\r']).map(|(at, _)| at);
        let ends = breaks.filter(|&at| text.as_bytes().get(at..at + 2) != Some(b"\r\n"));
        let line_starts = std::iter::once(0).chain(ends.map(|at| at + 1)).collect();
        let source = Self { name: name.to_owned(), text, line_starts };
        let flaw = if is_malformed { char::REPLACEMENT_CHARACTER } else { '\0' };
        match source.text.find(flaw) {
            Some(at) => {
                Err(source.error_at(at, "not UTF-8, nor UTF-16 with a byte order mark; save it as UTF-8"))
            }
            None => Ok(source),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The number of the line that holds a byte, from 1.
    pub fn line_number(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    /// The bytes of a line, with its line break.
    pub fn line(&self, number: usize) -> Range<usize> {
        let start_of = |index| self.line_starts.get(index).copied().unwrap_or(self.text.len());
        start_of(number.saturating_sub(1))..start_of(number)
    }

    pub fn error_at(&self, offset: usize, cause: impl fmt::Display) -> FileError {
        FileError { line: Some(self.line_number(offset)), ..FileError::new(&self.name, cause) }
    }
}

/// Leaves out the text, which can hold Secrets.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
