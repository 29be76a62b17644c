//! Everything about an instance that decides what its pods run, and the names of moves between revisions.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Digest, OperatorVersion, StringMap,
    image::{read_image, read_images},
};

/// An operator version, and the settings that restart pods when they change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Revision {
    /// The version of awx-operator.
    pub operator_version: OperatorVersion,
    /// A hash of the operator version and all fields.
    pub revision: Option<Digest>,
    /// A hash per field that is set to something other than its default.
    pub fields: BTreeMap<String, Digest>,
    /// The values of the image and version fields.
    #[serde(deserialize_with = "read_images")]
    pub images: StringMap,
}

/// Names one rollout of one instance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct RolloutId(String);

impl RolloutId {
    /// The letter in front keeps YAML from reading an id as a number, and a reader from taking it for a version.
    pub fn new(digest: &Digest) -> Self {
        Self(std::iter::once('r').chain(digest.as_str().chars().take(11)).collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::str::FromStr for RolloutId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.strip_prefix('r') {
            Some(hex) if hex.len() == 11 && hex.bytes().all(|b| b.is_ascii_hexdigit()) => {
                Ok(Self(text.to_owned()))
            }
            _ => Err("a rollout id is the letter r and 11 hex digits"),
        }
    }
}

impl fmt::Display for RolloutId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One thing that a rollout changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// `operator`, a field such as `spec.image_version`, or a workload such as `Deployment/awx-task`.
    pub field: String,
    /// The old value. Only images and versions are shown.
    #[serde(default, deserialize_with = "read_image", skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The new value. Only images and versions are shown.
    #[serde(default, deserialize_with = "read_image", skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.field)?;
        match (self.from.as_deref(), self.to.as_deref()) {
            (None, None) => Ok(()),
            (from, to) => write!(f, " {} -> {}", from.unwrap_or("(default)"), to.unwrap_or("(default)")),
        }
    }
}

/// The first few changes, on one line.
pub fn summarize(changes: &[Change]) -> String {
    const SHOWN: usize = 6;
    let mut parts: Vec<_> = changes.iter().take(SHOWN).map(Change::to_string).collect();
    if changes.len() > SHOWN {
        parts.push(format!("{} more", changes.len() - SHOWN));
    }
    parts.join(", ")
}
