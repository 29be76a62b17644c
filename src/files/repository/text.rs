//! Whether a text has to do with an AWX, for when it cannot be parsed.

use std::sync::LazyLock;

use regex_lite::Regex;

/// Under these keys a kind is only referred to.
const REFERENCES: [&str; 6] =
    ["names", "ownerReferences", "target", "targets", "ignoreDifferences", "sourceRef"];

#[derive(Default)]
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
                r#"(^|[^\w-])kind["']?\s*:\s*["']?AWX(Restore|Policy)?($|[^\w-])|^\s*["']?AWX["']?\s*:"#,
            )
            .ok()
        });
        // The nulls are those of UTF-16 without a byte order mark.
        let text = encoding_rs::UTF_8.decode(bytes).0.replace('\0', "").replace("\r\n", "\n");
        let mut found = Self::default();
        if !text.contains("AWX") {
            return found;
        }
        // The keys above the line at hand, each with its column.
        let mut parents: Vec<(usize, &str)> = Vec::new();
        for (index, line) in text.split(['\n', '\r']).enumerate() {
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
