//! What rules read beside the AWX, and what they report.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Digest;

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

/// A Secret's keys, each with the digest of its value as base64 text: enough to compare, and nothing to leak.
pub type SecretKeys = BTreeMap<String, Digest>;

/// What is known of a namespace's Secrets, by name: `None` for one that does not exist.
/// A name without an entry could not be looked up.
pub type Secrets = BTreeMap<String, Option<SecretKeys>>;
