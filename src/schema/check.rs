//! Unknown fields and wrong types.

use std::sync::LazyLock;

use kube::CustomResourceExt;
use serde_json::Value;

use super::{Schema, hint::hint, shape::Shape, stock::STOCK};
use crate::model::{AwxPolicy, FieldError, Object, holds_variable};

/// Finding the nearest name is the costly part, so hostile input gets only so many.
const MAX_ERRORS: usize = 100;

/// Checks an AWX's spec against a CRD, or else against the fields of awx-operator 2.19.1.
pub fn check_spec(spec: &Object, schema: Option<&Schema>) -> Vec<FieldError> {
    check(spec, "spec", schema)
}

/// The same for a policy's `spec.defaults`.
pub fn check_defaults(defaults: &Object, schema: Option<&Schema>) -> Vec<FieldError> {
    check(defaults, "spec.defaults", schema)
}

/// Checks a policy's spec against the guard's own CRD.
pub fn check_policy(spec: &Object) -> Vec<FieldError> {
    static POLICY: LazyLock<Shape> = LazyLock::new(|| {
        let crd = serde_json::to_value(AwxPolicy::crd()).unwrap_or_default();
        Shape::read(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"])
    });
    Walk::over(spec, "spec", &POLICY, "an AWXPolicy")
}

/// Whether an AWX's spec has a field of this name.
pub fn is_field(name: &str, schema: Option<&Schema>) -> bool {
    schema.unwrap_or_else(|| &STOCK).spec.has_field(name)
}

fn check(spec: &Object, path: &str, schema: Option<&Schema>) -> Vec<FieldError> {
    let authority = if schema.is_some() { "the AWX CRD" } else { "awx-operator 2.19.1" };
    Walk::over(spec, path, &schema.unwrap_or_else(|| &STOCK).spec, authority)
}

struct Walk<'a> {
    authority: &'static str,
    path: String,
    /// The maps around the one at hand.
    outer: Vec<&'a Shape>,
    errors: Vec<FieldError>,
}

impl<'a> Walk<'a> {
    fn over(spec: &Object, path: &str, shape: &'a Shape, authority: &'static str) -> Vec<FieldError> {
        let mut walk = Self { authority, path: path.to_owned(), outer: Vec::new(), errors: Vec::new() };
        walk.map(spec, shape);
        walk.errors
    }

    fn value(&mut self, value: &Value, shape: &'a Shape) {
        match (shape, value) {
            (_, Value::String(text)) if holds_variable(text) => {}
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

    fn map(&mut self, map: &Object, shape: &'a Shape) {
        let Shape::Map { fields, others } = shape else { return };
        for (name, value) in map {
            self.inside([".", name], |walk| match fields.get(name).or(others.as_deref()) {
                Some(inner) => {
                    walk.outer.push(shape);
                    walk.value(value, inner);
                    walk.outer.pop();
                }
                None => {
                    let hint = hint(name, map, fields, &walk.outer).map(|hint| format!("; {hint}"));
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
