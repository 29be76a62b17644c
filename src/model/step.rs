//! One line of a rollout's checklist. Doc comments here become the `AWXRollout` CRD's descriptions.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RolloutId;

/// One step of a rollout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepStatus {
    /// Checks, Drain, Backup, Apply or Verify, and in a rollback Stop and Restore. Later releases add steps.
    pub name: String,
    /// Pending, Running, Passed, Failed or Skipped.
    pub state: StepState,
    /// What it waits for, or how it ended.
    #[serde(default)]
    pub message: String,
    /// When it started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum StepState {
    Pending,
    Running,
    Passed,
    Failed,
    Skipped,
    // From another release, and kept as it is.
    #[serde(untagged)]
    #[schemars(skip)]
    #[strum(transparent)]
    Other(String),
}

/// A step that has failed before the door.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setback {
    /// The rollout's id.
    pub id: RolloutId,
    /// The step's name.
    pub step: String,
    /// How it failed.
    pub message: String,
    /// When.
    pub at: Timestamp,
    /// The generation of the AWXRollout then. A later one has a new approval.
    pub generation: Option<i64>,
}

impl StepStatus {
    /// For a step that has failed.
    pub fn failure(&self) -> String {
        format!("{} failed: {}", self.name, self.message)
    }
}

impl StepState {
    pub fn is_over(&self) -> bool {
        matches!(self, Self::Passed | Self::Failed | Self::Skipped)
    }
}
