//! A request that has failed, and what it asked.

use kube::core::Status;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub struct Error {
    pub(super) action: String,
    pub(super) cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("{}", .0.message)]
    Answer(Box<Status>),
    #[error("{0}")]
    NoAnswer(String),
}

impl Error {
    /// The API server's answer, if there was one.
    pub fn status(&self) -> Option<&Status> {
        match &self.cause {
            Cause::Answer(status) => Some(status),
            Cause::NoAnswer(_) => None,
        }
    }

    /// What was asked, such as `list pods in awx`.
    pub fn action(&self) -> &str {
        &self.action
    }

    /// Whether the same request would get the same answer.
    pub fn is_refusal(&self) -> bool {
        self.status().is_some_and(|status| matches!(status.code, 400 | 403 | 422))
    }

    pub fn is_not_found(&self) -> bool {
        self.status().is_some_and(|status| status.code == 404)
    }

    /// Whether RBAC or a webhook refused.
    pub fn is_forbidden(&self) -> bool {
        self.status().is_some_and(|status| status.code == 403)
    }

    /// Whether another writer came first.
    pub fn is_conflict(&self) -> bool {
        self.status().is_some_and(|status| status.code == 409)
    }
}

impl From<kube::Error> for Cause {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Answer(status),
            other => Self::NoAnswer(anyhow::Error::from(other).root_cause().to_string()),
        }
    }
}
