//! Where a finding is, and as much of its line as is safe to show. An audit's output ends up in CI logs, and a
//! spec can hold passwords.

use std::ops::Range;

use crate::{
    files::Place,
    model::{operator, printable},
};

const HIDDEN: &str = "…";
/// Of each part of a line. A JSON file can be one line.
const MAX_BYTES: usize = 120;

#[derive(Debug)]
pub struct Location {
    pub file: String,
    pub line: usize,
    /// Empty if nothing of the line is shown.
    pub(super) excerpt: String,
    /// The bytes of the excerpt that are the field.
    pub(super) underline: Range<usize>,
}

impl Location {
    pub fn of_line(file: &str, line: usize) -> Self {
        Self { file: file.to_owned(), line, excerpt: String::new(), underline: 0..0 }
    }

    pub fn of(Place { file, line, before, key, value, is_exact }: Place, field: &str) -> Self {
        let is_short = |text: &str| text.len() <= MAX_BYTES;
        let is_indent = is_short(before) && before.chars().all(|c| matches!(c, ' ' | '\t' | '-'));
        let mut excerpt = if is_indent { before.replace('\t', " ") } else { format!("{HIDDEN} ") };
        let start = excerpt.len();
        excerpt += &printable(if is_short(key) { key } else { HIDDEN });
        if is_short(value) && (is_mere_syntax(value) || is_exact && is_harmless(field, value)) {
            excerpt += &printable(&value.replace('\t', " "));
        } else {
            excerpt.extend([if key.is_empty() { "" } else { ": " }, HIDDEN]);
        }
        Self { file: file.to_owned(), line, underline: start..excerpt.len(), excerpt }
    }
}

/// Whether all that follows a key is a boolean, or the opening of a block.
fn is_mere_syntax(value: &str) -> bool {
    matches!(value.trim_matches([':', ' ', '|', '>', '-', '+', '{', '}', '[', ']']), "" | "true" | "false")
}

/// Whether a field holds an image, an amount, a choice or a public name.
fn is_harmless(field: &str, value: &str) -> bool {
    const ENDINGS: [&str; 12] = [
        "_requirements",
        "_size",
        "_type",
        "_port",
        "_protocol",
        "_policy",
        "_mode",
        "_class",
        "_class_name",
        "_mechanism",
        "_claim",
        "replicas",
    ];
    let Some(name) = field.strip_prefix("spec.").and_then(|path| path.split(['.', '[']).next()) else {
        return field == "metadata.name";
    };
    match name {
        // A URL that was written for a host can hold a login or a token.
        "hostname" | "ingress_hosts" | "route_host" | "loadbalancer_ip" => !value.contains(['@', '?']),
        "extra_settings_files" | "ingress_path" => true,
        _ => operator::is_image_field(name) || ENDINGS.iter().any(|ending| name.ends_with(ending)),
    }
}
