//! What a rollout has changed for its own sake, and is changed back after it.

use crate::model::{Drain, DrainStage};

#[derive(Clone, Debug, PartialEq)]
pub enum Undo {
    /// Let the nodes of a drain that is over take jobs again.
    PutBackNodes(Drain),
    /// Set `auto_upgrade` back to false, once no run is wanted.
    RestoreAutoUpgrade,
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

    /// Whether the controller must go outside the cluster for it.
    pub fn needs_errand(&self) -> bool {
        match self {
            Self::PutBackNodes(_) => true,
            Self::RestoreAutoUpgrade => false,
        }
    }

    pub fn drain(&self) -> Option<&Drain> {
        match self {
            Self::PutBackNodes(drain) => Some(drain),
            Self::RestoreAutoUpgrade => None,
        }
    }
}
