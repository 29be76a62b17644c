//! Whether a partial pod template is usable for its role, as far as that shows without the instance's pods.

use serde_json::Value;

use super::{
    bare::BarePod,
    form::{Variables, errors_in},
};
use crate::model::{FieldError, Role, has_variable};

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
    // A variable may stand for a list's key or a directive, so what the merge would give is unknown.
    let can_be_merged = template.is_object() && !(variables == Variables::Masked && has_variable(template));
    match BarePod::of(role) {
        Some(bare) if errors.is_empty() && can_be_merged => bare.check(template, path),
        _ => errors,
    }
}
