//! What stands in files for a value of unknown content and type: Flux's `${NAME}`, or the ciphertext of SOPS.
//!
//! An audit masks each one as an Ansible comment, so that every rule that leaves a template alone leaves it alone too.

use std::borrow::Cow;

use serde_json::Value;

/// The character is one that Unicode keeps out of all text.
const MASK: &str = "{#\u{ffff}";

/// Whether a string had a variable that [`mask_variables`] has masked.
pub fn holds_variable(text: &str) -> bool {
    text.contains(MASK)
}

/// Whether a value is, or has somewhere in it, such a string.
pub fn has_variable(value: &Value) -> bool {
    match value {
        Value::String(text) => holds_variable(text),
        Value::Array(items) => items.iter().any(has_variable),
        Value::Object(map) => map.values().any(has_variable),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Masks the variables in every string. Keys stay as they are.
pub fn mask_variables(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(masked) = masked(text) {
                *text = masked;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(mask_variables),
        Value::Object(map) => map.values_mut().for_each(mask_variables),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// Puts the mask in place of each variable's `${`. `$$` is an escaped dollar sign.
pub fn masked(text: &str) -> Cow<'_, str> {
    if text.starts_with("ENC[") {
        return format!("{MASK}{text}").into();
    }
    let last_end = text.rfind('}');
    let (mut masked, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices("${").filter(|(at, _)| Some(*at) < last_end) {
        let (before, after) = (&text[..at], &text[at + 2..]);
        let is_escaped = (before.len() - before.trim_end_matches('$').len()) % 2 == 1;
        if !is_escaped && after.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            masked.extend([&text[copied..at], MASK]);
            copied = at + 2;
        }
    }
    if masked.is_empty() { text.into() } else { (masked + &text[copied..]).into() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::is_templated;

    #[test]
    fn only_braces_make_a_variable() {
        for text in ["${A}", "awx.${DOMAIN}", "${SIZE:=8Gi}", "$$${a}", "$${A} ${B}"] {
            let masked = masked(text);
            assert!(holds_variable(&masked) && is_templated(&masked), "{text}");
            assert_eq!(masked.replace(MASK, "${"), text);
        }
        for text in ["$A", "$(A)", "$${A}", "${A", "${}", "${1}", "} ${A"] {
            assert_eq!(masked(text), text);
        }
    }
}
