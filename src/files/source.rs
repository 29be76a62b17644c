//! A file's text, and its lines.

use std::{fmt, ops::Range};

use super::FileError;

pub struct Source {
    pub name: String,
    /// Whether the word AWX is anywhere in it.
    pub has_awx: bool,
    text: String,
    line_starts: Vec<usize>,
    lines: Lines,
}

/// Where a text's lines are in its file.
#[derive(Clone, Copy)]
enum Lines {
    /// One after another, below so many others.
    After(usize),
    /// It is quoted or folded, so only the line on which it starts is known.
    At(usize),
}

impl Source {
    /// UTF-8, or UTF-16 with a byte order mark.
    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self, FileError> {
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        // Files that were joined keep a mark each.
        let source = Self::new(name, text.replace("\n\u{feff}", "\n"));
        let flaw = if is_malformed { char::REPLACEMENT_CHARACTER } else { '\0' };
        match source.text.find(flaw) {
            Some(at) => {
                Err(source.error_at(at, "not UTF-8, nor UTF-16 with a byte order mark; save it as UTF-8"))
            }
            None => Ok(source),
        }
    }

    fn new(name: &str, text: String) -> Self {
        let breaks = text.match_indices(['\n', '\r']).map(|(at, _)| at);
        let ends = breaks.filter(|&at| text.as_bytes().get(at..at + 2) != Some(b"\r\n"));
        let line_starts = std::iter::once(0).chain(ends.map(|at| at + 1)).collect();
        Self {
            name: name.to_owned(),
            has_awx: text.contains("AWX"),
            text,
            line_starts,
            lines: Lines::After(0),
        }
    }

    /// A string of this file that is YAML in turn. A block starts at its first line that is not empty.
    pub fn inner(&self, text: &str, start: usize) -> Self {
        let inner = Self::new(&self.name, text.to_owned());
        let empty = text.lines().take_while(|line| line.trim().is_empty()).count();
        let first = self.line_index(start).saturating_sub(empty);
        let is_block = (empty..text.lines().count()).all(|index| {
            self.text[self.line_at(first + index)].trim() == inner.text[inner.line_at(index)].trim()
        });
        let lines = match self.lines {
            Lines::After(above) if is_block => Lines::After(above + first),
            _ => Lines::At(self.line_number(start)),
        };
        Self { lines, ..inner }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The number of the file's line that holds a byte, from 1.
    pub fn line_number(&self, offset: usize) -> usize {
        self.in_file(self.line_index(offset) + 1)
    }

    /// The number that a line of this text has in the file.
    pub fn in_file(&self, line: usize) -> usize {
        match self.lines {
            Lines::After(above) => above + line,
            Lines::At(line) => line,
        }
    }

    /// The bytes of the line that holds a byte, with its line break.
    pub fn line_around(&self, offset: usize) -> Range<usize> {
        self.line_at(self.line_index(offset))
    }

    fn line_index(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset).saturating_sub(1)
    }

    fn line_at(&self, index: usize) -> Range<usize> {
        let start_of = |index| self.line_starts.get(index).copied().unwrap_or(self.text.len());
        start_of(index)..start_of(index + 1)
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
