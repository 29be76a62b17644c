//! What a rollout has changed for its own sake, and is changed back after it.

use crate::model::Drain;

#[derive(Clone, Debug, PartialEq)]
pub enum Undo {
    /// Enable the nodes of a drain that is over, and see that AWX has them ready.
    EnableNodes(Drain),
    /// Set `auto_upgrade` back to false, once no run is wanted.
    RestoreAutoUpgrade,
}

impl Undo {
    pub fn drain(&self) -> Option<&Drain> {
        match self {
            Self::EnableNodes(drain) => Some(drain),
            Self::RestoreAutoUpgrade => None,
        }
    }
}
