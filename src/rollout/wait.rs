//! Why a rollout does not go on yet.

use crate::model::WaitReason;

#[derive(Debug)]
pub struct Wait {
    /// What is shown. The list of reasons cannot grow, so a new one is stored as the nearest.
    pub waits_for: String,
    pub reason: WaitReason,
    pub message: String,
}

impl Wait {
    pub(super) fn shown_as(self, waits_for: &str) -> Self {
        Self { waits_for: waits_for.to_owned(), ..self }
    }
}

impl WaitReason {
    pub(super) fn saying(self, message: impl Into<String>) -> Wait {
        Wait { waits_for: self.to_string(), reason: self, message: message.into() }
    }
}
