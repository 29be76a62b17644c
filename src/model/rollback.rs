//! A rollback: its request, how far it has come, and what it leaves. Doc comments here become the `AWXRollout` CRD's
//! descriptions.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Awx, Change, Deployed, Digest, Drain, Dump, LONGEST_REASON, Object, ReleasedBy, RolloutId, Signature,
    StepStatus, Stored, awx_policy::any_object, backup::prefix,
};

/// The verb on `awxrollouts` without which nobody may ask for one.
pub const ROLLBACK_VERB: &str = "rollback";

/// The request to undo an upgrade.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RollbackRequest {
    /// The upgrade, from `status.wayBack.id`.
    pub id: RolloutId,
    /// The uid of this AWXRollout, so that a copy which is restored from a cluster backup asks for nothing.
    pub uid: String,
    /// Why, for the record.
    #[schemars(length(max = LONGEST_REASON))]
    pub reason: Option<String>,
    /// Who has asked. The webhook sets it.
    pub by: Option<String>,
    /// When. Each request is acted on once, and another time makes it a new one.
    pub requested_at: Option<Timestamp>,
    /// Decline rather than restore the database. It is set when the person was told that nothing would be lost.
    #[serde(default)]
    pub no_restore: bool,
}

impl RollbackRequest {
    /// The id of the rollback that it starts.
    pub fn rollout_id(&self) -> RolloutId {
        RolloutId::new(&Digest::of(&(&self.id, &self.uid, self.requested_at, self.no_restore)))
    }

    pub fn signature(&self) -> Signature {
        Signature::new(ReleasedBy::Cli, self.by.as_deref(), self.reason.as_deref())
    }
}

/// A rollback that is under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollback {
    /// Its own id.
    pub id: RolloutId,
    /// What has asked for it.
    pub request: RollbackRequest,
    /// Whether it was read back from the copy on the AWX.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restored: bool,
    /// When it started.
    pub started_at: Timestamp,
    /// What it does.
    pub plan: RollbackPlan,
    /// How far it has come, in a format that is the guard's own.
    #[schemars(schema_with = "any_object")]
    pub stage: RollbackStage,
    /// When it came that far.
    pub since: Timestamp,
    /// Whether it needs a person, or has made no progress for the stall timeout.
    #[serde(default)]
    pub stalled: bool,
    /// Why the guard's last request for it failed.
    pub problem: Option<String>,
    /// Its wait for running jobs.
    pub drain: Option<Drain>,
    /// The replicas of each Deployment before it stopped them.
    #[serde(default)]
    pub replicas: BTreeMap<String, i64>,
    /// The steps of the rollout that it has interrupted, which goes on if it is given up.
    #[serde(default)]
    pub interrupted_steps: Vec<StepStatus>,
    /// Its own, until the operator is released. They are stored as `status.steps`.
    #[serde(skip)]
    pub steps: Vec<StepStatus>,
}

/// What a rollback does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RollbackPlan {
    /// What it returns to.
    pub to: Deployed,
    /// The tag or digest of the AWX image that it leaves, if that is another.
    pub leaves: Option<String>,
    /// The fields that it sets in the AWX's spec.
    #[schemars(schema_with = "any_object")]
    pub fields: Object,
    /// The values that those fields had before, as far as they were set.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub replaced: Option<Object>,
    /// Absent if the database stays as it is.
    pub restore: Option<Restore>,
}

/// What the Job that restores the database is given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Restore {
    /// The backup.
    pub backup: Dump,
    /// The image with PostgreSQL's programs.
    pub image: String,
    /// The name of the database's Secret.
    pub database_secret: String,
    /// The name of the Secret with the `secret_key`.
    pub key_secret: String,
}

/// In order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all_fields = "camelCase")]
pub enum RollbackStage {
    /// A Job that changes nothing looks at the dump and the database.
    Checking {
        job: JobState,
    },
    Draining,
    /// A run that was through the door before it was shut may finish.
    AwaitingOperator,
    Stopping {
        pods_left: Option<usize>,
    },
    /// Stored before the Job is created, so there is no way out but through.
    Restoring {
        attempt: u32,
        last_attempt: u32,
        job: JobState,
    },
    SettingImages,
    /// It is released, and goes on as any rollout does.
    Applying,
    /// It is given up with the database unchanged, and AWX gets its replicas back.
    Restarting,
}

/// Each with a sentence for `status.steps`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", content = "message")]
pub enum JobState {
    Wanted,
    NotStarted(String),
    Running,
    Succeeded(String),
    /// It has ended with the database as it was.
    Declined(String),
    /// It has ended, and nothing is known of the database.
    CutOff(String),
}

/// The two Jobs of a rollback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum RestoreTask {
    Check,
    Restore,
}

/// What a rollback has left, until the instance has moved on from the image that it returned to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolledBack {
    /// The rollback's id.
    pub id: RolloutId,
    /// What it did.
    #[serde(flatten)]
    pub plan: RollbackPlan,
}

impl Rollback {
    pub fn is_released(&self) -> bool {
        self.stage == RollbackStage::Applying
    }

    /// Whether it is neither released nor given up.
    pub fn awaits_release(&self) -> bool {
        !self.is_released() && self.stage != RollbackStage::Restarting
    }

    /// Whether its request still stands.
    pub fn is_wanted(&self, stored: &Stored) -> bool {
        stored.rollback_request().is_some_and(|request| request.rollout_id() == self.request.rollout_id())
    }

    /// Whether the database is sure to be as the rollback found it, and the spec too.
    pub fn can_be_withdrawn(&self) -> bool {
        !matches!(self.stage, RollbackStage::Restoring { .. }) && !self.is_past_the_restore()
    }

    pub fn is_past_the_restore(&self) -> bool {
        matches!(self.stage, RollbackStage::SettingImages | RollbackStage::Applying)
    }

    /// Whether the restore has given up, and takes a new request to go on.
    pub fn needs_new_request(&self) -> bool {
        self.stalled
            && matches!(
                self.stage,
                RollbackStage::Restoring { job: JobState::Wanted | JobState::CutOff(_), .. }
            )
    }

    /// The Job of its stage.
    pub fn job(&self, instance: &str) -> Option<(RestoreTask, String)> {
        let (task, attempt) = match self.stage {
            RollbackStage::Checking { .. } => (RestoreTask::Check, 1),
            RollbackStage::Restoring { attempt, .. } => (RestoreTask::Restore, attempt),
            _ => return None,
        };
        Some((task, format!("{}-{task}-{}-{attempt}", prefix(instance), self.id)))
    }

    /// Without what each look changes.
    pub fn without_last_look(self) -> Self {
        let drain = self.drain.map(Drain::without_last_look);
        Self { drain, problem: None, interrupted_steps: Vec::new(), ..self }
    }
}

impl RollbackPlan {
    pub fn is_set_in(&self, awx: &Awx) -> bool {
        self.fields.iter().all(|(name, value)| awx.field(name) == Some(value))
    }

    /// Whether a path such as `spec.image_version` is one of its fields, or lies in one.
    pub fn sets(&self, path: &str) -> bool {
        let name = path.strip_prefix("spec.").and_then(|rest| rest.split(['.', '[']).next());
        name.is_some_and(|name| self.fields.contains_key(name))
    }

    pub fn change(&self) -> Change {
        Change {
            field: "rollback".to_owned(),
            from: self.leaves.clone(),
            to: Some(self.to.title().to_owned()),
        }
    }
}

/// The folder on the backup's claim that gets the dump of the newer database. Pruning never takes it.
pub fn newer_dump_folder(rollback: &RolloutId) -> String {
    format!("/backups/awx-guard-rollback-{rollback}")
}
