//! AWX's own REST API, as far as a drain needs it.
//!
//! Requests go to the instance's Service and nowhere else. No URL is taken from a user or from an answer.

mod client;
mod credentials;
mod error;
mod pods;
mod service;
#[cfg(test)]
mod tests;
mod transport;

use std::time::Duration;

pub use client::{Client, Node};
use credentials::Credentials;
pub use error::{Error, Result};
pub use pods::Pods;
use service::Service;
use transport::{Route, Transport};

use crate::{
    cluster::Cluster,
    model::{Awx, ControlNode},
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

/// Whether a drain could use the instance's credentials. Changes nothing.
pub async fn check_credentials(cluster: &Cluster, awx: &Awx) -> Result<()> {
    Instance::find(cluster, awx, Caller::Anywhere).await?.client().await?.preflight().await
}

/// Enables the nodes that a drain has stored, unless their pods have gone.
pub async fn enable_nodes(cluster: &Cluster, awx: &Awx, nodes: &[ControlNode]) -> Result<()> {
    Instance::find(cluster, awx, Caller::Anywhere).await?.restore(&mut nodes.to_vec()).await
}

impl<'a> Instance<'a> {
    pub async fn find(cluster: &'a Cluster, awx: &'a Awx, caller: Caller) -> Result<Self> {
        Ok(Self { cluster, awx, caller, pods: Pods::of(cluster, &awx.key()).await? })
    }

    pub async fn client(&self) -> Result<Client> {
        let credentials = Credentials::of(self.cluster, self.awx).await?;
        let service = Service::of(self.cluster, &self.awx.key()).await?;
        let tls = service.has_tls.then(|| credentials.tls(self.awx)).transpose()?;
        // The spec's value may be part of the very change that is held.
        let prefix = self.pods.mount_path().or(self.awx.text("ingress_path")).unwrap_or_default();
        let client = |route| {
            let transport = Transport { route, address: service.address, tls: tls.clone() };
            Client::new(transport, prefix, credentials.authorization.clone())
        };
        let direct = client(Route::ClusterIp)?;
        if self.caller == Caller::InCluster {
            return Ok(direct);
        }
        // Outside the cluster that address may be anyone's, so it gets no credentials before it answers as AWX.
        let direct_error = match tokio::time::timeout(PROBE_TIMEOUT, direct.ping()).await {
            Ok(Ok(())) => return Ok(direct),
            Ok(Err(error)) => error,
            Err(_) => Error::Timeout,
        };
        let forwarded = client(Route::PortForward {
            cluster: self.cluster.clone(),
            namespace: self.awx.metadata.namespace.clone(),
            pod: self.pods.ready_web_pod().ok_or(Error::NoWebPod)?.to_owned(),
            port: service.pod_port,
        })?;
        match forwarded.ping().await {
            Err(Error::PortForward(cause)) => Err(Error::NoRoute { direct: direct_error.into(), cause }),
            answer => answer.map(|()| forwarded),
        }
    }

    /// Enables `nodes`, and leaves in the list those that may still be disabled.
    pub async fn restore(&self, nodes: &mut Vec<ControlNode>) -> Result<()> {
        // AWX would give jobs to an enabled node for two minutes after its pod has gone.
        nodes.retain(|node| node.elsewhere || self.pods.stays(&node.hostname));
        if nodes.is_empty() {
            return Ok(());
        }
        self.client().await?.restore(nodes).await
    }
}
