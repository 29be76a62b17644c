//! What a step has at hand during one errand.

use jiff::Timestamp;

use crate::{
    awx_api::{Caller, Client, Error, Instance, Result},
    cluster::Cluster,
    model::{RefusedLogin, Stored},
    policy::Settings,
};

pub struct Visit<'a> {
    pub cluster: &'a Cluster,
    pub stored: &'a Stored,
    pub settings: Settings<'a>,
    pub now: Timestamp,
    pub promise: Promise,
    /// One for all steps, as they share the account.
    pub refused_login: &'a mut Option<RefusedLogin>,
}

/// For what must not happen twice. A step notes that it will do it, and answers `Progress::Promised`. The task that
/// stores that note visits again at once, and no other may act on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Promise {
    /// Any such note is an earlier task's, which may or may not have acted.
    Found,
    JustStored,
}

impl<'a> Visit<'a> {
    pub async fn awx(&self) -> Result<Instance<'a>> {
        Instance::find(self.cluster, &self.stored.awx, Caller::InCluster).await
    }

    pub async fn log_in(&mut self, awx: &Instance<'_>) -> Result<Client> {
        match (awx.log_in(self.refused_login, self.now).await, &self.refused_login) {
            (Err(Error::Unauthorized), Some(refused)) => Err(Error::LoginPaused(refused.retry_at)),
            (client, _) => client,
        }
    }
}
