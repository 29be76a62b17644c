//! What an unknown field was probably meant to be.

use std::collections::BTreeMap;

use super::shape::Shape;
use crate::model::{Object, nearest};

/// `written` is the map that holds the field, `known` what that may hold, and `outer` the maps around it.
pub fn hint(
    name: &str,
    written: &Object,
    known: &BTreeMap<String, Shape>,
    outer: &[&Shape],
) -> Option<String> {
    let mut parents: Vec<_> = known
        .iter()
        .filter(|(field, shape)| written.contains_key(*field) && shape.has_field(name))
        .map(|(field, _)| field.as_str())
        .collect();
    // A parent that has lost all its fields is left empty.
    if parents.iter().any(|parent| written[*parent].is_null()) {
        parents.retain(|parent| written[*parent].is_null());
    }
    let is_outer = outer.iter().any(|shape| shape.has_field(name));
    if !parents.is_empty() {
        Some(format!("it is one level too shallow: indent it under {}", parents.join(" or ")))
    } else if is_outer || outer.is_empty() && ["spec", "metadata"].contains(&name) {
        Some("it is indented too deep: move it out".to_owned())
    } else {
        nearest(name, known.keys().map(String::as_str)).map(|nearest| format!("the nearest is {nearest}"))
    }
}
