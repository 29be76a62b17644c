//! The `AWXBackup`s that the guard makes. Doc comments here become the `AWXRollout` CRD's descriptions.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::RolloutId;

/// On each of them, with the id of its rollout.
pub const ROLLOUT_LABEL: &str = "awx-guard.dev/rollout";

/// The instance, the rollout's id and the number of the try.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct BackupName(String);

impl BackupName {
    pub fn new(instance: &str, id: &RolloutId, attempt: u32) -> Self {
        Self(format!("{}-{id}-{attempt}", prefix(instance)))
    }

    /// `None` for a name that the guard would not give.
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self(text.to_owned())).filter(|name| name.parts().is_some())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Instances whose names begin alike can share a backup's prefix.
    pub fn may_be_of(&self, instance: &str) -> bool {
        self.parts().is_some_and(|(start, ..)| start == prefix(instance))
    }

    /// Which try of this rollout it is.
    pub fn attempt_of(&self, rollout: &RolloutId) -> Option<u32> {
        self.parts().filter(|(_, id, _)| id == rollout).map(|(.., attempt)| attempt)
    }

    fn parts(&self) -> Option<(&str, RolloutId, u32)> {
        let (rest, attempt) = self.0.rsplit_once('-')?;
        let (start, id) = rest.rsplit_once('-')?;
        Some((start, id.parse().ok()?, attempt.parse().ok()?))
    }
}

/// The claim that the operator makes for an instance's backups, unless it is given one.
pub fn backup_claim(instance: &str) -> String {
    format!("{instance}-backup-claim")
}

/// The operator names a container after the backup, which leaves it 49 characters and no dot.
pub(super) fn prefix(instance: &str) -> String {
    instance.replace('.', "-").chars().take(32).collect()
}

impl fmt::Display for BackupName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A backup that is complete.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dump {
    /// The AWXBackup.
    pub name: BackupName,
    /// The PersistentVolumeClaim that has its files.
    pub claim: String,
    /// Their folder on that volume.
    pub directory: String,
}

/// What the guard has yet to do about its backups, and how far it has counted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Backups {
    /// The last AWXBackup that it has named.
    pub last: Option<BackupName>,
    /// Those that it has given up on. They are deleted unless they are complete.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub abandoned: Vec<BackupName>,
    /// Set from the end of an upgrade until the old ones are deleted.
    pub pruning: Option<Pruning>,
}

/// The deletion of old backups.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pruning {
    /// The one from before the upgrade first began, which stays however old it is.
    pub keep: BackupName,
}

/// One of the guard's own, as the operator has left it.
#[derive(Clone, Debug, PartialEq)]
pub struct OwnBackup {
    pub name: BackupName,
    pub created_at: Timestamp,
    pub state: BackupState,
}

#[derive(Clone, Debug, PartialEq)]
pub enum BackupState {
    Running,
    /// The operator tries again for ever.
    Failed,
    Complete(Dump),
    /// Since then. The operator keeps it until its run for it has ended.
    BeingDeleted(Timestamp),
}

impl OwnBackup {
    /// `None` for another instance's, and for a person's, even if that was copied from one of the guard's.
    pub fn read(object: &Value, instance: &str) -> Option<Self> {
        let (metadata, status) = (&object["metadata"], &object["status"]);
        let name = BackupName::parse(metadata["name"].as_str()?).filter(|name| name.may_be_of(instance))?;
        name.attempt_of(&metadata["labels"][ROLLOUT_LABEL].as_str()?.parse().ok()?)?;
        if object["spec"]["deployment_name"] != instance {
            return None;
        }
        let text = |field: &str| status[field].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let time = |field: &str| metadata[field].as_str()?.parse().ok();
        // During a retry the condition is false, and keeps its reason. `Successful` flips too.
        let has_failed = (status["conditions"].as_array().into_iter().flatten())
            .any(|it| it["type"] == "Failure" && (it["status"] == "True" || it["reason"] == "Failed"));
        let state = match text("backupClaim").zip(text("backupDirectory")) {
            _ if let Some(since) = time("deletionTimestamp") => BackupState::BeingDeleted(since),
            Some((claim, directory)) => BackupState::Complete(Dump { name: name.clone(), claim, directory }),
            None if has_failed => BackupState::Failed,
            None => BackupState::Running,
        };
        Some(Self { name, created_at: time("creationTimestamp")?, state })
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self.state, BackupState::Running | BackupState::Failed)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::shared::shared;

    const ID: &str = "r0123456789a";

    #[test]
    fn a_name_fits_the_operators_container_whatever_the_instance() {
        let (instance, id) = ("a.b".repeat(20), ID.parse().unwrap());
        let name = BackupName::new(&instance, &id, 999);
        assert!(name.as_str().len() <= 49 && !name.as_str().contains('.'), "{name}");
        assert!(name.may_be_of(&instance) && !name.may_be_of("a.b"));
        assert_eq!(name.attempt_of(&id), Some(999));
    }

    #[test]
    #[cfg_attr(not(shared), ignore = "needs ../shared")]
    fn what_the_real_operator_leaves_is_read_as_complete_or_failed() {
        let state = |file: &str| {
            let text = std::fs::read_to_string(shared(&format!("data/backup/{file}.yaml"))).unwrap();
            let mut backup: Value = serde_saphyr::from_str(&text).unwrap();
            assert_eq!(OwnBackup::read(&backup, "a"), None);
            let ours = json!({"metadata": {"name": format!("a-{ID}-1"), "labels": {ROLLOUT_LABEL: ID}}});
            json_patch::merge(&mut backup, &ours);
            OwnBackup::read(&backup, "a").unwrap().state
        };
        assert_eq!(["failed", "failed-retrying"].map(state), [BackupState::Failed, BackupState::Failed]);
        for state in ["succeeded", "succeeded-smallest"].map(state) {
            assert!(matches!(state, BackupState::Complete(dump) if dump.claim == "a-backup-claim"));
        }
    }
}
