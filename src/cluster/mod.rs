//! The Kubernetes API, in the model's terms.

mod api;
mod cache;
mod contact;
pub mod lease;
mod own_crds;
mod read;
mod restores;
mod store;
mod survey;
mod write;

use std::time::Duration;

use anyhow::Context;
pub use api::{Error, FIELD_MANAGER, Kind, Result};
pub use cache::{Cache, Changed};
pub use contact::Contact;
use kube::{Client, Config};
pub use own_crds::OwnCrds;

/// A connection to one cluster. Cheap to clone.
#[derive(Clone)]
pub struct Cluster {
    client: Client,
}

impl Cluster {
    pub fn new(mut config: Config) -> anyhow::Result<Self> {
        config.connect_timeout = Some(Duration::from_secs(10));
        Ok(Self { client: Client::try_from(config).context("cannot set up the cluster's client")? })
    }

    /// Connects with `KUBECONFIG`, `~/.kube/config` or the pod's account.
    pub async fn infer(namespace: Option<&str>) -> anyhow::Result<Self> {
        let mut config = Config::infer().await.map_err(|error| {
            anyhow::anyhow!("found no cluster: set KUBECONFIG to a kubeconfig file ({error})")
        })?;
        if let Some(namespace) = namespace {
            namespace.clone_into(&mut config.default_namespace);
        }
        Self::new(config)
    }

    pub fn api<'a>(&'a self, kind: Kind, namespace: Option<&'a str>) -> api::Collection<'a> {
        api::Collection { client: &self.client, kind, namespace }
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }
}
