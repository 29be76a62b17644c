//! Whether a partial pod template is usable for its role, as far as that shows without the instance's pods.

use serde_json::Value;

use super::{
    bare::BarePod,
    validate::{Variables, errors_in},
};
use crate::model::{FieldError, Role};

/// What makes it unusable. `path` is where it stands in its AWX or policy.
pub fn validate(template: &Value, role: Role, path: &str) -> Vec<FieldError> {
    check(template, role, path, Variables::FilledIn)
}

/// The same for one in a file.
pub fn validate_with_variables(template: &Value, role: Role, path: &str) -> Vec<FieldError> {
    check(template, role, path, Variables::Masked)
}

fn check(template: &Value, role: Role, path: &str, variables: Variables) -> Vec<FieldError> {
    let errors = errors_in(template, role, path, variables);
    match BarePod::of(role) {
        Some(bare) if errors.is_empty() && template.is_object() => bare.check(template, path, variables),
        _ => errors,
    }
}
