//! What rules report.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a rule's finding does to a write.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Off,
    Warn,
    Deny,
}

/// One mistake in one field of an AWX resource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The rule's id.
    pub rule: String,
    /// Whether a write with this mistake is refused.
    pub level: Level,
    /// The field's path, such as `spec.extra_settings[0].value`.
    pub field: String,
    /// What will happen, and how to fix it.
    pub message: String,
}

/// A mistake in one field of any object. The message never holds a value that could be secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct FieldError {
    pub field: String,
    pub message: String,
}

impl FieldError {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }
}
