//! How a partial pod template says "remove" and "replace".

use serde_json::Value;

pub const DIRECTIVE: &str = "$patch";

/// Whether a partial value asks for its field or entry to go.
pub fn removes(patch: &Value) -> bool {
    patch.is_null() || patch[DIRECTIVE] == "delete"
}

/// Whether a list entry is the bare `$patch: replace` that drops the operator's entries.
pub fn replaces_list(entry: &Value) -> bool {
    entry.as_object().is_some_and(|fields| fields.len() == 1) && entry[DIRECTIVE] == "replace"
}
