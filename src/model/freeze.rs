//! Times in which no held rollout starts. Doc comments here become the CRDs' descriptions.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LONGEST_REASON;

pub const MAX_FREEZES: usize = 100;

/// A time in which no held rollout starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Freeze {
    /// Its first day, such as "2027-12-20", or a time such as "2027-12-20T18:00+01:00".
    pub from: String,
    /// Its last day, which is frozen too, or the time at which it ends.
    pub until: String,
    /// The IANA time zone of a day, and of a time without an offset. Default: UTC.
    pub time_zone: Option<String>,
    /// Why, for whoever it holds up.
    #[schemars(length(max = LONGEST_REASON))]
    pub reason: Option<String>,
}

/// The freeze that an instance is in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Frozen {
    /// When it ends, and with it any that follows without a gap.
    pub until: Timestamp,
    /// The policy that has it.
    pub policy: String,
    /// Its reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Frozen {
    /// For a sentence.
    pub fn title(&self) -> String {
        let reason = self.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        format!("the freeze of the policy {}{reason}", self.policy)
    }
}
