//! Tries the credentials with which the steps of a rollout would log in to AWX. That changes nothing there.

use std::fmt;

use jiff::Timestamp;

use super::Target;
use crate::{awx_api, cluster::Cluster};

pub struct Login {
    /// What needs them.
    purpose: &'static str,
    pub result: awx_api::Result<()>,
}

impl Login {
    /// `None` if no step logs in.
    pub async fn of(cluster: &Cluster, target: &Target) -> Option<Self> {
        let (status, settings) = (target.stored.status(), target.settings_for(&target.stored.awx));
        let logs_in = status.is_some_and(|status| status.drain.is_some()) || settings.logs_in();
        // A rollback may have stopped AWX.
        if !logs_in || status.is_some_and(|status| status.rollback.is_some()) {
            return None;
        }
        // A login that the guard leaves alone for now would count against the account here too.
        let mut refused = status.and_then(|status| status.refused_login.clone());
        let template = settings.verify_job_template();
        let outcome = async {
            let awx = awx_api::Instance::find(cluster, &target.stored.awx, awx_api::Caller::Anywhere).await?;
            let client = awx.log_in(&mut refused, Timestamp::now()).await?;
            client.check_may_write().await?;
            match template {
                Some(name) => client.find_template(name).await.map(drop),
                None => Ok(()),
            }
        };
        let purpose = match (settings.drain_timeout(), template) {
            (_, None) => "a drain",
            (None, Some(_)) => "verifyJobTemplate",
            (Some(_), Some(_)) => "a drain with verifyJobTemplate",
        };
        Some(Self { purpose, result: outcome.await })
    }

    /// Whether it has met the user's limits, which say nothing about the guard's.
    pub fn is_inconclusive(&self) -> bool {
        matches!(self.result, Err(awx_api::Error::Cluster(_) | awx_api::Error::NoRoute { .. }))
    }
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.result {
            Ok(()) => write!(f, "good for {}", self.purpose),
            Err(error) if self.is_inconclusive() => write!(f, "not checked: {error}"),
            Err(error @ awx_api::Error::Template { .. }) => {
                write!(f, "good, but an upgrade would not start: {error}")
            }
            Err(error) => write!(f, "{} would fail: {error}", self.purpose),
        }
    }
}
