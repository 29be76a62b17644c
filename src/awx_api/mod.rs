//! AWX's own REST API, as far as the steps of a rollout need it.
//!
//! Requests go to the instance's Service and nowhere else. No URL is taken from a user or from an answer.

mod client;
mod connection;
mod control_plane;
mod credentials;
mod error;
mod nodes;
mod pods;
mod service;
mod templates;
#[cfg(test)]
mod tests;
mod transport;

use std::time::Duration;

pub use client::Client;
pub use connection::Connection;
use credentials::Credentials;
pub use error::{Error, Result};
use jiff::Timestamp;
pub use pods::Pods;
use service::Service;
use transport::{Route, Transport};

use crate::{
    cluster::Cluster,
    model::{Awx, ControlNode, RefusedLogin},
};

/// How long a command waits to learn whether cluster IPs can be reached from where it runs.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

/// Where this program runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    InCluster,
    /// It may need a port-forward.
    Anywhere,
}

/// One AWX instance, with its pods as they were a moment ago.
pub struct Instance<'a> {
    cluster: &'a Cluster,
    awx: &'a Awx,
    caller: Caller,
    pub pods: Pods,
}

impl<'a> Instance<'a> {
    pub async fn find(cluster: &'a Cluster, awx: &'a Awx, caller: Caller) -> Result<Self> {
        Ok(Self { cluster, awx, caller, pods: Pods::of(cluster, &awx.key()).await? })
    }

    /// Needs no credentials, unless their Secret is what vouches for AWX's certificate.
    pub async fn connect(&self) -> Result<Connection> {
        let service = Service::of(self.cluster, &self.awx.key()).await?;
        let tls = match service.has_tls {
            true => Some(Credentials::of(self.cluster, self.awx).await?.tls(self.awx)?),
            false => None,
        };
        // The spec's value may be part of the very change that is held.
        let prefix = self.pods.mount_path().or(self.awx.text("ingress_path")).unwrap_or_default();
        let by =
            |route| Connection::new(Transport { route, address: service.address, tls: tls.clone() }, prefix);
        let direct = by(Route::ClusterIp)?;
        if self.caller == Caller::InCluster {
            return Ok(direct);
        }
        // Outside the cluster that address may be anyone's, so it gets no credentials before it answers as AWX.
        let direct_error = match tokio::time::timeout(PROBE_TIMEOUT, direct.ping()).await {
            Ok(Ok(_)) => return Ok(direct),
            Ok(Err(error)) => error,
            Err(_) => Error::Timeout,
        };
        let forwarded = by(Route::PortForward {
            cluster: self.cluster.clone(),
            namespace: self.awx.metadata.namespace.clone(),
            pod: self.pods.ready_web_pod().ok_or(Error::NoWebPod)?.to_owned(),
            port: service.pod_port,
        })?;
        match forwarded.ping().await {
            Err(Error::PortForward(cause)) => Err(Error::NoRoute { direct: direct_error.into(), cause }),
            answer => answer.map(|_| forwarded),
        }
    }

    /// Sends nothing while `refused` forbids it, and keeps that up to date.
    pub async fn log_in(&self, refused: &mut Option<RefusedLogin>, now: Timestamp) -> Result<Client> {
        let Credentials { authorization, version, .. } = Credentials::of(self.cluster, self.awx).await?;
        if let Some(refused) = refused.as_ref().filter(|refused| refused.forbids(&version, now)) {
            return Err(Error::LoginPaused(refused.retry_at));
        }
        let client = Client::log_in(self.connect().await?, authorization).await;
        match client {
            Err(Error::Unauthorized) => *refused = Some(RefusedLogin::after(refused.as_ref(), version, now)),
            Ok(_) | Err(Error::NotSuperuser) => *refused = None,
            Err(_) => {}
        }
        client
    }

    /// Drops the nodes whose pods have gone: back in the group, AWX would give them jobs for two more minutes.
    pub fn forget_gone(&self, nodes: &mut Vec<ControlNode>) {
        nodes.retain(|node| node.elsewhere || self.pods.stays(&node.hostname));
    }
}

/// Puts back the nodes that a drain has stored, and waits until AWX shows that. For a command.
pub async fn put_back(cluster: &Cluster, awx: &Awx, mut nodes: Vec<ControlNode>) -> Result<()> {
    /// AWX takes under a second, unless it has lost the task.
    const LOOKS: usize = 10;
    let instance = Instance::find(cluster, awx, Caller::Anywhere).await?;
    instance.forget_gone(&mut nodes);
    if nodes.is_empty() {
        return Ok(());
    }
    let (client, mut obstacle) = (instance.log_in(&mut None, Timestamp::now()).await?, None);
    for _ in 0..LOOKS {
        let plan = client.control_plane().await?.put_back(&mut nodes);
        if nodes.is_empty() {
            return Ok(());
        }
        client.write_all(plan.writes).await?;
        obstacle = plan.obstacle;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Err(obstacle.unwrap_or(Error::Timeout))
}
