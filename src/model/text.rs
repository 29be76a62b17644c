//! Users' text: what Ansible makes of it, what it was meant to be, and how it is shown.

use std::borrow::Cow;

/// In a table, so that a program can count the columns.
pub const EMPTY_CELL: &str = "-";

/// Whether Ansible expands a string before the operator uses it.
pub fn is_templated(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|opening| text.contains(opening))
}

/// Escapes control and direction-changing characters, so that text cannot move the cursor or forge a line.
pub fn printable(text: &str) -> Cow<'_, str> {
    escaped(text, is_unsafe, |c| c.escape_default().to_string())
}

/// The same for output whose lines and colours are the guard's own. JSON keeps its meaning: its writer has escaped the
/// ASCII controls, and the others can only be in its strings.
pub fn printable_output(text: &str) -> Cow<'_, str> {
    escaped(text, |c| c > ' ' && is_unsafe(c), |c| format!("\\u{:04x}", u32::from(c)))
}

/// Controls, line separators, and the characters that Unicode lists as `Bidi_Control`.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, needs_it: fn(char) -> bool, escape: fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(needs_it) {
        return Cow::Borrowed(text);
    }
    text.chars().map(|c| if needs_it(c) { escape(c) } else { c.to_string() }).collect()
}

/// The name that a mistyped one was meant to be, if any is like it.
///
/// Edit distance finds typos; shared letter pairs find names with a word more, or their words in another order.
pub fn nearest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    const MAX_CHARS: usize = 64;
    /// Of 2. Names that only share a prefix such as `postgres_` mostly stay below it.
    const ALIKE: f64 = 1.3;
    let letters = |name: &str| -> String {
        name.chars().filter(|c| c.is_alphanumeric()).take(MAX_CHARS).map(|c| c.to_ascii_lowercase()).collect()
    };
    let name = letters(name);
    let likeness = |other: &str| {
        let likeness = strsim::normalized_levenshtein(&name, other) + strsim::sorensen_dice(&name, other);
        if strsim::osa_distance(&name, other) <= 1 { likeness + ALIKE } else { likeness }
    };
    let scored = candidates.map(|candidate| (likeness(&letters(candidate)), candidate));
    scored.filter(|(score, _)| *score >= ALIKE).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, nearest)| nearest)
}
