//! The paths of fields, as messages show them.

use crate::model::printable;

/// A user's key or name, fit for a message.
pub fn shown(name: &str) -> String {
    const MAX_CHARS: usize = 80;
    let start: String = name.chars().take(MAX_CHARS).collect();
    format!("{}{}", printable(&start), if start.len() < name.len() { "..." } else { "" })
}

pub fn join(path: &str, field: &str) -> String {
    if path.is_empty() { shown(field) } else { format!("{path}.{}", shown(field)) }
}
