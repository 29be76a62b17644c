//! The address of an instance's API.

use std::net::SocketAddr;

use serde_json::Value;

use super::{Error, Result};
use crate::{
    cluster::{Cluster, Kind},
    model::InstanceKey,
};

/// The ports of the web pod's nginx. While it has the second, the first only redirects.
const PLAIN_PORT: u16 = 8052;
const TLS_PORT: u16 = 8053;

#[derive(Debug, PartialEq)]
pub struct Service {
    pub address: SocketAddr,
    pub pod_port: u16,
    pub has_tls: bool,
}

pub fn name(instance: &InstanceKey) -> String {
    format!("{}-service", instance.name)
}

impl Service {
    pub async fn of(cluster: &Cluster, instance: &InstanceKey) -> Result<Self> {
        let name = name(instance);
        let service = cluster.api(Kind::Service, Some(&instance.namespace)).get(&name).await?;
        let service = service.ok_or("does not exist").and_then(|service| Self::read(&service["spec"]));
        service.map_err(|problem| Error::Service { name, problem })
    }

    pub(super) fn read(spec: &Value) -> std::result::Result<Self, &'static str> {
        let ip = spec["clusterIP"].as_str().filter(|_| spec["type"] != "ExternalName");
        let ip = ip.and_then(|ip| ip.parse().ok()).ok_or("has no cluster IP")?;
        let number = |value: &Value| u16::try_from(value.as_u64()?).ok();
        let ports = spec["ports"].as_array().into_iter().flatten().filter_map(|port| {
            let address = SocketAddr::new(ip, number(&port["port"])?);
            let target = number(&port["targetPort"]);
            // A load balancer's port `https` ends TLS outside the cluster, and leads to the plain port.
            let has_tls = target == Some(TLS_PORT) || (port["name"] == "https" && target != Some(PLAIN_PORT));
            let pod_port = target.unwrap_or(if has_tls { TLS_PORT } else { PLAIN_PORT });
            Some(Self { address, pod_port, has_tls })
        });
        ports.min_by_key(|port| (!port.has_tls, port.pod_port != PLAIN_PORT)).ok_or("has no port")
    }
}
