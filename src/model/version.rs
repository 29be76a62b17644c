//! Versions of awx-operator.

use std::{cmp::Ordering, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The value of the operator's version label. Forks and development builds write anything, or nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct OperatorVersion(String);

/// From 2.0.0 a run deletes the single Deployment before it shows its version.
const SPLIT: &str = ">=2.0.0";

impl OperatorVersion {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// All that is known of an operator that deletes the single Deployment.
    pub fn at_least_split() -> Self {
        Self::new(SPLIT)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_exact(&self) -> bool {
        self.0 != SPLIT
    }

    /// Whether `actual` is this version, or may be.
    pub fn admits(&self, actual: &Self) -> bool {
        self == actual || !self.is_exact() && actual.compare(self) != Some(Ordering::Less)
    }

    /// `None` unless both are semantic versions, or they are the same text.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        if self == other {
            return Some(Ordering::Equal);
        }
        Some(self.semver()?.cmp_precedence(&other.semver()?))
    }

    pub fn semver(&self) -> Option<semver::Version> {
        self.0.trim_start_matches(['>', '=', 'v']).parse().ok()
    }
}

impl fmt::Display for OperatorVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_empty() { "unknown" } else { &self.0 })
    }
}
