//! Who has decided something about a rollout, and why. Doc comments here become the `AWXRollout` CRD's descriptions.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In characters.
pub const LONGEST_REASON: usize = 500;

/// An approval or a cancellation, as it stays on the record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Signature {
    /// The Kubernetes user. Absent if no webhook saw the write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Where it was written: Cli for the AWXRollout, Annotation or Policy.
    pub via: ReleasedBy,
    /// The name of that policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// What it skips or accepts, as the flags of `awx-guard approve`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
    /// Why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ReleasedBy {
    Cli,
    Annotation,
    Policy,
    Unpinned,
    // From another release, and kept as it is.
    #[serde(untagged)]
    #[schemars(skip)]
    Other(String),
}

impl Signature {
    pub fn new(via: ReleasedBy, by: Option<&str>, reason: Option<&str>) -> Self {
        let [by, reason] = [by, reason].map(|text| text.filter(|text| !text.is_empty()).map(str::to_owned));
        Self { by, via, policy: None, flags: Vec::new(), reason }
    }

    pub fn user(&self) -> &str {
        self.by.as_deref().unwrap_or("an unknown user")
    }
}

/// It completes "approved by".
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.user())?;
        match (&self.via, &self.policy) {
            (_, Some(policy)) => write!(f, " in the policy {policy}")?,
            (ReleasedBy::Annotation, None) => f.write_str(" in the annotation")?,
            _ => {}
        }
        if !self.flags.is_empty() {
            write!(f, " with {}", self.flags.join(" "))?;
        }
        self.reason.as_ref().map_or(Ok(()), |reason| write!(f, " ({reason})"))
    }
}

/// The annotation that says who has written the value of an `approve` annotation or setting.
pub struct Credit;

impl Credit {
    /// No id or version is longer, and a copy of any other value could take all the room for annotations.
    const LONGEST_VALUE: usize = 64;

    pub fn write(value: &str, user: &str) -> Option<String> {
        (1..=Self::LONGEST_VALUE).contains(&value.len()).then(|| format!("{value} by {user}"))
    }

    /// It names the value, so that a value which no webhook saw is not credited to whoever wrote the last.
    pub fn read<'a>(annotation: &'a str, value: &str) -> Option<&'a str> {
        annotation.strip_prefix(value)?.strip_prefix(" by ")
    }
}
