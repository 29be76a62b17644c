//! The `AWXPolicy` resource. Doc comments here become the CRD's descriptions.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Duration, Freeze, ImageMirror, Level, MAX_FREEZES, MAX_MIRRORS, Object, Role};

/// The value of a policy's `approve` that approves everything but a downgrade, or the undoing of a rollback.
pub const AUTOMATIC: &str = "automatic";

/// Pins, defaults, pod templates and rule levels for a group of AWX instances.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "awx-guard.dev",
    version = "v1alpha1",
    kind = "AWXPolicy",
    root = "AwxPolicy",
    plural = "awxpolicies",
    status = "PolicyStatus",
    doc = "Pins, defaults, pod templates and rule levels for a group of AWX instances.",
    printcolumn = r#"{"name": "Priority", "type": "integer", "jsonPath": ".spec.priority"}"#,
    printcolumn = r#"{"name": "Pin", "type": "string", "jsonPath": ".spec.rollout.pin"}"#,
    printcolumn = r#"{"name": "Approve", "type": "string", "jsonPath": ".spec.rollout.approve"}"#,
    printcolumn = r#"{"name": "Instances", "type": "integer", "jsonPath": ".status.instances"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct PolicySpec {
    /// Selects namespaces by their labels. Absent selects all.
    pub namespace_selector: Option<LabelSelector>,
    /// Selects AWX resources by their labels, which their owners can change. Absent selects all.
    pub selector: Option<LabelSelector>,
    /// The higher priority wins, setting by setting; then the name that sorts first. The instance wins last.
    pub priority: Option<i32>,
    /// If false, an instance cannot loosen the pin, drain or backup, waive rules or approve itself. Default: true.
    pub allow_overrides: Option<bool>,
    /// Values for AWX spec fields that a user leaves out.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub defaults: Option<Object>,
    /// Partial pod templates, merged into the operator's before the instance's own.
    pub pod_templates: Option<PodTemplates>,
    /// Where the pods' images are pulled from. The longest matching prefix wins, among those of all policies.
    #[schemars(length(max = MAX_MIRRORS))]
    pub image_mirrors: Option<Vec<ImageMirror>>,
    /// Levels for rules, by rule id: deny, warn or "off".
    pub rules: Option<BTreeMap<String, Level>>,
    /// When and how restarts are let through.
    pub rollout: Option<RolloutPolicy>,
}

/// Partial pod templates, by the pods they apply to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PodTemplates {
    /// For the task pods.
    #[schemars(schema_with = "any_object")]
    pub task: Option<Value>,
    /// For the web pods.
    #[schemars(schema_with = "any_object")]
    pub web: Option<Value>,
    /// For the managed database.
    #[schemars(schema_with = "any_object")]
    pub postgres: Option<Value>,
    /// For the schema migration Job.
    #[schemars(schema_with = "any_object")]
    pub migration: Option<Value>,
    /// For the CronJobs of metrics-utility.
    #[schemars(schema_with = "any_object")]
    pub metrics: Option<Value>,
    /// For the pods that run AWX's jobs.
    #[schemars(schema_with = "any_object")]
    pub job: Option<Value>,
    /// For the pods of backups, restores and rollbacks.
    #[schemars(schema_with = "any_object")]
    pub backup: Option<Value>,
}

impl PodTemplates {
    pub fn get(&self, role: Role) -> Option<&Value> {
        match role {
            Role::Task => self.task.as_ref(),
            Role::Web => self.web.as_ref(),
            Role::Postgres => self.postgres.as_ref(),
            Role::Migration => self.migration.as_ref(),
            Role::Metrics => self.metrics.as_ref(),
            Role::Job => self.job.as_ref(),
            Role::Backup => self.backup.as_ref(),
        }
    }
}

/// When and how restarts are let through.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutPolicy {
    /// What happens to a change that would restart pods: defer, reject or "off".
    pub pin: Option<Pin>,
    /// An operator version that every selected instance may move up to, or `automatic` to approve everything.
    pub approve: Option<String>,
    /// How long to wait for running jobs before an upgrade, where the instance sets no upgrade_drain_timeout.
    pub drain_timeout: Option<Duration>,
    /// What waits for running jobs: an upgrade, or any restart of the task pods. Default: upgrade.
    pub drain_on: Option<DrainOn>,
    /// If present, even empty, an AWXBackup is made before each upgrade.
    pub backup: Option<BackupPolicy>,
    /// A rollout starts only while one of these is open. Absent or empty: at any time.
    pub windows: Option<Vec<Window>>,
    /// No held rollout starts during these. Those of every policy that selects an instance count.
    #[schemars(length(max = MAX_FREEZES))]
    pub freezes: Option<Vec<Freeze>>,
    /// How many of the selected instances may drain, roll or be stalled at once.
    #[schemars(range(min = 1))]
    pub max_concurrent: Option<u32>,
    /// Other policies, whose instances must be on the operator version first.
    pub after: Option<Vec<String>>,
    /// How long the instances of the `after` policies must have been healthy.
    pub soak: Option<Duration>,
    /// How long a rollout may make no progress before it is Stalled. Default: 30m.
    pub stall_timeout: Option<Duration>,
    /// The name of a job template in AWX that must succeed after an upgrade. Empty: none.
    #[schemars(length(max = 512))]
    pub verify_job_template: Option<String>,
}

/// The backup before an upgrade.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BackupPolicy {
    /// How long it may take. Default: 1h.
    pub timeout: Option<Duration>,
    /// How many of the guard's own backups of an instance are kept. Default: 3.
    #[schemars(range(min = 1))]
    pub keep: Option<u32>,
    /// More fields for the AWXBackup's spec, such as backup_storage_class.
    #[schemars(schema_with = "any_object")]
    pub spec: Option<Object>,
}

/// What happens to a change that would restart pods, from the loosest to the strictest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Pin {
    #[default]
    Off,
    Defer,
    Reject,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DrainOn {
    #[default]
    Upgrade,
    Restart,
}

/// A recurring maintenance window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// When it opens, as five cron fields, such as "0 2 * * SAT".
    pub schedule: String,
    /// How long it stays open, such as 4h.
    pub duration: Duration,
    /// The schedule's IANA time zone, such as Europe/Berlin. Default: UTC.
    pub time_zone: Option<String>,
}

/// What the policy applies to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PolicyStatus {
    /// How many AWX instances it selects.
    pub instances: u32,
    /// Why the stored policy cannot be used. Its instances start no rollout until it is fixed.
    pub error: Option<String>,
}

pub(super) fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "nullable": true, "x-kubernetes-preserve-unknown-fields": true})
}
