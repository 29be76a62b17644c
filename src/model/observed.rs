//! The webhook's part of an `AWXRollout`'s status. Doc comments here become the CRD's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Digest, OperatorVersion, Revision, RolloutId, SuccessMark};

/// What the webhook has seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Observed {
    /// What was running when the webhook had something to record before the controller had.
    pub baseline: Option<Revision>,
    /// The version of the operator that last tried a run.
    pub operator_version: Option<OperatorVersion>,
    /// The last run that passed the door with something new.
    #[serde(rename = "entry")]
    pub door_pass: Option<DoorPass>,
    /// The operator's refused writes to Deployments: a hash of each, by name.
    pub refused: BTreeMap<String, Digest>,
    /// A run that read the spec before this generation may be on its way: the next door is refused.
    pub stale_before: Option<i64>,
    /// The generation at which a run was refused for that reason alone. The operator is woken for another.
    #[serde(rename = "turnedBack")]
    pub stale_run_generation: Option<i64>,
    /// A hash of the operator's conditions during that run, by which it is known if it comes again.
    #[serde(rename = "turnedBackRun")]
    pub stale_run: Option<Digest>,
    /// An approved version that the operator turned out not to have, while `auto_upgrade: false` hid it.
    pub not_installed: Option<OperatorVersion>,
    /// The edits that were waiting when an edit followed the approval of an operator version.
    #[serde(rename = "covered")]
    pub approved_edits: Option<ApprovedEdits>,
    /// The upgrade during which a migration Job was last created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub migration_for: Option<RolloutId>,
    /// The workloads that did not get their pod templates, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub rejected_templates: BTreeMap<String, RejectedTemplates>,
}

/// A run that passed the door.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DoorPass {
    /// The uid of the admission request.
    pub request: String,
    /// The revision that the run applies.
    pub revision: Revision,
    /// The operator's Successful condition at that moment.
    pub success_mark: Option<SuccessMark>,
}

/// Ties the approval of an operator version to the edits that were waiting then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovedEdits {
    /// The approved version.
    pub operator_version: OperatorVersion,
    /// The hash of the fields and paused pod templates that the approval includes.
    pub fields: Digest,
}

/// Pod templates that a workload did not get.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RejectedTemplates {
    /// A hash of the templates.
    pub templates: Digest,
    /// The rollout that tried them.
    pub rollout: Option<RolloutId>,
    /// Whether they are invalid. Otherwise they could not be checked, and are tried again.
    pub invalid: bool,
    /// What is wrong.
    pub message: String,
}
