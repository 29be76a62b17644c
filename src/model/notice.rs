//! What the guard tells an instance's owner through Kubernetes Events.

/// An Event on an AWX. The same notice twice is one Event, unless an approval or a cancellation lies between.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub reason: NoticeReason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum NoticeReason {
    RolloutHeld,
    RolloutApproved,
    RolloutStarted,
    RolloutCompleted,
    RolloutCancelled,
    RolloutSuperseded,
    RolloutStalled,
    RollbackStarted,
    CheckFailed,
    CheckWarning,
    BackupStarted,
    BackupFailed,
    DrainStarted,
    DrainFailed,
    DrainTimedOut,
    VerifyBlocked,
    Scaled,
    CredentialsRotated,
    OverlayRejected,
    Unprotected,
    StatusUnreadable,
}

impl NoticeReason {
    pub fn saying(self, message: impl Into<String>) -> Notice {
        Notice { reason: self, message: message.into() }
    }

    pub fn is_warning(self) -> bool {
        matches!(
            self,
            Self::RolloutStalled
                | Self::CheckFailed
                | Self::CheckWarning
                | Self::BackupFailed
                | Self::DrainFailed
                | Self::DrainTimedOut
                | Self::VerifyBlocked
                | Self::OverlayRejected
                | Self::Unprotected
                | Self::StatusUnreadable
        )
    }
}
