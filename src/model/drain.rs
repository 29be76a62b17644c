//! The stored state of a drain. Doc comments here become the `AWXRollout` CRD's descriptions.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The wait for running jobs before a rollout. It is kept until the control nodes are put back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Drain {
    /// Checking the credentials, Ready to start, Waiting for jobs, Finished waiting, or Restoring the nodes.
    pub stage: DrainStage,
    /// When the rollout goes on, with or without jobs.
    pub deadline: Timestamp,
    /// The control nodes that are taken out, each stored before it is changed.
    #[serde(default)]
    pub nodes: Vec<ControlNode>,
    /// Jobs on the control nodes at the last look. Absent while that is unknown.
    pub jobs: Option<u64>,
    /// Since when every look has found no job.
    pub idle_since: Option<Timestamp>,
    /// How many checks in a row have found no ready web pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks_without_web: Option<u32>,
    /// Why the last request to AWX failed, or why a node still takes jobs.
    pub error: Option<String>,
}

impl Drain {
    /// Without what the last look at AWX found.
    pub fn without_last_look(self) -> Self {
        Self { jobs: None, idle_since: None, checks_without_web: None, error: None, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum DrainStage {
    Checking,
    Ready,
    Waiting,
    Finished,
    Restoring,
}

/// An AWX instance row that belongs to a task pod.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ControlNode {
    /// Its id in AWX's API.
    pub id: u64,
    /// The pod's name.
    pub hostname: String,
    /// Whether it had no pod here when it was stored. It may run in another cluster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub elsewhere: bool,
    /// Its fields in AWX that the guard sets to false, and back to true afterwards. Absent means `enabled`.
    #[serde(default = "only_enabled")]
    pub turned_off: BTreeSet<NodeFlag>,
}

// Without `managed_by_policy` a node leaves `controlplane`. One that stays there must lose `enabled`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NodeFlag {
    Enabled,
    ManagedByPolicy,
}

/// Release 0.1 disabled every node.
fn only_enabled() -> BTreeSet<NodeFlag> {
    [NodeFlag::Enabled].into()
}
