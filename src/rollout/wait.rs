//! Why a rollout does not go on yet.

use crate::model::WaitReason;

#[derive(Debug)]
pub struct Wait {
    pub reason: WaitReason,
    pub message: String,
}

impl WaitReason {
    pub(super) fn saying(self, message: impl Into<String>) -> Wait {
        Wait { reason: self, message: message.into() }
    }
}
