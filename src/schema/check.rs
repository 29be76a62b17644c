//! Unknown fields and wrong types.

use serde_json::Value;

use super::{Schema, shape::Shape, stock::STOCK};
use crate::model::{FieldError, Object};

/// Finding the nearest name is the costly part, so hostile input gets only so many.
const MAX_ERRORS: usize = 100;
const MAX_NAME_CHARS: usize = 64;

/// Checks an AWX's spec against a CRD, or else against the fields of awx-operator 2.19.1.
pub fn check_spec(spec: &Object, schema: Option<&Schema>) -> Vec<FieldError> {
    check(spec, "spec", schema)
}

/// The same for a policy's `spec.defaults`.
pub fn check_defaults(defaults: &Object, schema: Option<&Schema>) -> Vec<FieldError> {
    check(defaults, "spec.defaults", schema)
}

fn check(spec: &Object, path: &str, schema: Option<&Schema>) -> Vec<FieldError> {
    let authority = if schema.is_some() { "the AWX CRD" } else { "awx-operator 2.19.1" };
    let mut walk = Walk { authority, path: path.to_owned(), errors: Vec::new() };
    walk.map(spec, &schema.unwrap_or_else(|| &STOCK).spec);
    walk.errors
}

struct Walk {
    authority: &'static str,
    path: String,
    errors: Vec<FieldError>,
}

impl Walk {
    fn value(&mut self, value: &Value, shape: &Shape) {
        match (shape, value) {
            // A null is dropped before the object is validated.
            (Shape::Any, _)
            | (_, Value::Null)
            | (Shape::Text, Value::String(_))
            | (Shape::Boolean, Value::Bool(_))
            | (Shape::Number, Value::Number(_)) => {}
            (Shape::Integer, Value::Number(number)) if number.as_f64().is_some_and(|n| n.fract() == 0.0) => {}
            (Shape::OneOf(choices), Value::String(text)) if choices.contains(text) => {}
            (Shape::Map { .. }, Value::Object(map)) => self.map(map, shape),
            (Shape::List(shape), Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    self.inside(["[", &index.to_string(), "]"], |walk| walk.value(item, shape));
                }
            }
            _ => self.report(format!(
                "{} wants {}, so the API server refuses this",
                self.authority,
                wanted(shape, value)
            )),
        }
    }

    fn map(&mut self, map: &Object, shape: &Shape) {
        let Shape::Map { fields, others } = shape else { return };
        for (name, value) in map {
            self.inside([".", name], |walk| match fields.get(name).or(others.as_deref()) {
                Some(shape) => walk.value(value, shape),
                None => {
                    let hint = nearest(name, fields.keys()).map(|name| format!("; the nearest is {name}"));
                    walk.report(format!(
                        "{} has no such field, so it is refused or dropped{}",
                        walk.authority,
                        hint.unwrap_or_default()
                    ));
                }
            });
        }
    }

    fn inside<const N: usize>(&mut self, step: [&str; N], visit: impl FnOnce(&mut Self)) {
        if self.errors.len() < MAX_ERRORS {
            let length = self.path.len();
            self.path.extend(step);
            visit(self);
            self.path.truncate(length);
        }
    }

    fn report(&mut self, message: String) {
        self.errors.push(FieldError::new(&self.path, message));
    }
}

fn wanted(shape: &Shape, found: &Value) -> String {
    match (shape, found) {
        (Shape::OneOf(choices), _) => return format!("one of {}", choices.join(", ")),
        (Shape::Text, Value::Bool(_) | Value::Number(_)) => "a string (put the value in quotes)",
        (Shape::Text, _) => "a string (for YAML, put `|` after the colon)",
        (Shape::Boolean, _) => "true or false, without quotes",
        (Shape::Integer, _) => "a whole number, without quotes",
        (Shape::Number, _) => "a number, without quotes",
        (Shape::List(_), _) => "a list",
        (Shape::Map { .. } | Shape::Any, _) => "a map",
    }
    .to_owned()
}

/// Edit distance finds typos; shared letter pairs find names with a word more, or their words in another order.
fn nearest<'a>(name: &str, candidates: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let letters = |name: &str| -> String {
        name.chars()
            .filter(|c| c.is_alphanumeric())
            .take(MAX_NAME_CHARS)
            .map(|c| c.to_ascii_lowercase())
            .collect()
    };
    let name = letters(name);
    let likeness =
        |other: &str| strsim::normalized_levenshtein(&name, other) + strsim::sorensen_dice(&name, other);
    let scored = candidates.map(|candidate| (likeness(&letters(candidate)), candidate));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}
