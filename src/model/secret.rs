//! Secrets, as far as the rules can see into them.

use std::{collections::BTreeMap, fmt};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

/// A namespace's Secrets by name. A name without an entry could not be looked up.
pub type Secrets = BTreeMap<String, Secret>;

pub type SecretKeys = BTreeMap<String, SecretValue>;

#[derive(Clone, Debug)]
pub enum Secret {
    Missing,
    /// It exists, but something else makes it, so its keys are unknown.
    Generated,
    Visible(SecretKeys),
}

/// It has no `PartialEq`, as an unknown value equals no other, and no way into a log.
#[derive(Clone)]
pub enum SecretValue {
    /// Encrypted, or yet to be filled in.
    Unknown,
    Known(Vec<u8>),
}

impl Secret {
    /// From an object of the API server's.
    pub fn stored(object: &Value) -> Self {
        let data = object["data"].as_object().into_iter().flatten();
        let decoded = |value: &Value| SecretValue::from_base64(value.as_str().unwrap_or_default());
        Self::Visible(data.map(|(key, value)| (key.clone(), decoded(value))).collect())
    }

    pub fn keys(&self) -> Option<&SecretKeys> {
        if let Self::Visible(keys) = self { Some(keys) } else { None }
    }

    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Missing)
    }
}

impl SecretValue {
    /// Kubernetes ignores line breaks in base64.
    pub fn from_base64(text: &str) -> Self {
        BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).map_or(Self::Unknown, Self::Known)
    }

    pub fn known(&self) -> Option<&[u8]> {
        if let Self::Known(bytes) = self { Some(bytes) } else { None }
    }
}

impl fmt::Debug for SecretValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("…")
    }
}
