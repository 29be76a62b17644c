//! Who has decided something about a rollout, and why. Doc comments here become the `AWXRollout` CRD's descriptions.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Digest;

/// Of one rollout: the first, and the latest of those after it.
const APPROVALS_KEPT: usize = 5;

/// In characters.
pub const LONGEST_REASON: usize = 500;

/// An approval or a cancellation, as it stays on the record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Signature {
    /// The Kubernetes user. Absent if no webhook saw the write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// When the guard took it in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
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
        Self { by, at: None, via, policy: None, flags: Vec::new(), reason }
    }

    /// Whether it says the same as the last of `approvals`.
    pub fn repeats(&self, approvals: &[Self]) -> bool {
        approvals.last().is_some_and(|last| Self { at: last.at, ..self.clone() } == *last)
    }

    pub fn add_to(self, approvals: &mut Vec<Self>, now: Timestamp) {
        if self.repeats(approvals) {
            return;
        }
        if approvals.len() >= APPROVALS_KEPT {
            approvals.remove(1);
        }
        approvals.push(Self { at: Some(now), ..self });
    }

    fn user(&self) -> &str {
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
    pub fn write(value: &str, user: &str) -> String {
        Self::prefix(value) + user
    }

    /// It names the value, so that a value which no webhook saw is not credited to whoever wrote the last.
    pub fn read<'a>(annotation: &'a str, value: &str) -> Option<&'a str> {
        annotation.strip_prefix(&Self::prefix(value))
    }

    /// A copy of a long value could take all the room for annotations.
    fn prefix(value: &str) -> String {
        if value.len() <= 64 { format!("{value} by ") } else { format!("{} by ", Digest::of(&value)) }
    }
}
