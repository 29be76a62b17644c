//! What a rollout has changed for its own sake, and is changed back after it.

use crate::model::{Drain, DrainStage};

/// The name of the step that leaves [`Undo::EnableNodes`].
pub const DRAIN: &str = "Drain";

#[derive(Clone, Debug, PartialEq)]
pub enum Undo {
    /// Enable the nodes of a drain that is over, and see that AWX has them ready.
    EnableNodes(Drain),
    /// Set `auto_upgrade` back to false, once no run is wanted.
    RestoreAutoUpgrade,
}

impl Undo {
    /// What is left of a drain that no rollout has any more.
    pub fn after_drain(drain: Drain) -> Option<Self> {
        match drain.stage {
            DrainStage::Restoring => Some(Self::EnableNodes(drain)),
            _ if drain.nodes.is_empty() => None,
            _ => Some(Self::EnableNodes(Drain { stage: DrainStage::Restoring, ..drain.without_last_look() })),
        }
    }

    /// Whether the controller must go outside the cluster for it.
    pub fn needs_errand(&self) -> bool {
        match self {
            Self::EnableNodes(_) => true,
            Self::RestoreAutoUpgrade => false,
        }
    }

    /// The step whose changes are undone already, so that all that is left is to see that AWX is well.
    pub fn only_checks_on(&self) -> Option<&'static str> {
        match self {
            Self::EnableNodes(drain) => drain.nodes.is_empty().then_some(DRAIN),
            Self::RestoreAutoUpgrade => None,
        }
    }

    pub fn drain(&self) -> Option<&Drain> {
        match self {
            Self::EnableNodes(drain) => Some(drain),
            Self::RestoreAutoUpgrade => None,
        }
    }
}
