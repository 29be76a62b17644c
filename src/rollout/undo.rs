//! What a rollout has changed for its own sake, and is changed back after it.

use crate::model::{BackupName, Drain, DrainStage, Pruning};

#[derive(Clone, Debug, PartialEq)]
pub enum Undo {
    /// Let the nodes of a drain that is over take jobs again.
    PutBackNodes(Drain),
    /// Set `auto_upgrade` back to false, once no run is wanted.
    RestoreAutoUpgrade,
    /// Delete a backup that was given up, unless it is complete.
    DeleteBackup(BackupName),
    PruneBackups(Pruning),
}

impl Undo {
    /// What is left of a drain that no rollout has any more.
    pub fn after_drain(drain: Drain) -> Option<Self> {
        match drain.stage {
            _ if drain.nodes.is_empty() => None,
            DrainStage::Restoring => Some(Self::PutBackNodes(drain)),
            _ => {
                Some(Self::PutBackNodes(Drain { stage: DrainStage::Restoring, ..drain.without_last_look() }))
            }
        }
    }

    /// Whether it takes the controller more than one patch.
    pub fn needs_errand(&self) -> bool {
        match self {
            Self::PutBackNodes(_) | Self::DeleteBackup(_) | Self::PruneBackups(_) => true,
            Self::RestoreAutoUpgrade => false,
        }
    }

    pub fn drain(&self) -> Option<&Drain> {
        if let Self::PutBackNodes(drain) = self { Some(drain) } else { None }
    }

    pub fn abandoned_backup(&self) -> Option<&BackupName> {
        if let Self::DeleteBackup(name) = self { Some(name) } else { None }
    }

    pub fn pruning(&self) -> Option<&Pruning> {
        if let Self::PruneBackups(pruning) = self { Some(pruning) } else { None }
    }
}
