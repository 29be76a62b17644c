//! The Kubernetes API, in the model's terms.

mod api;
mod batch;
mod cache;
pub mod config;
mod contact;
mod dry_run;
mod error;
mod kind;
pub mod lease;
pub mod own_crds;
mod read;
mod restores;
mod store;
mod survey;
mod write;

use std::{sync::Arc, time::Duration};

use anyhow::Context;
pub use api::{FIELD_MANAGER, Seen, Tried};
pub use cache::{Cache, Changed};
pub use contact::Contact;
pub use dry_run::DryRun;
pub use error::{Error, Result};
pub use kind::Kind;
use kube::{Client, Config};
pub use own_crds::OwnCrds;

/// A pool of connections to one cluster, which its clones share.
#[derive(Clone)]
pub struct Cluster {
    client: Client,
    reads: Arc<read::SharedReads>,
    dry_run: DryRun,
}

impl Cluster {
    pub fn new(mut config: Config) -> anyhow::Result<Self> {
        config.connect_timeout = Some(Duration::from_secs(10));
        let client = Client::try_from(config).context("cannot set up the cluster's client")?;
        Ok(Self { client, reads: Arc::default(), dry_run: DryRun::None })
    }

    /// It applies to every write, so that no command can overlook one.
    pub fn with_dry_run(self, dry_run: DryRun) -> Self {
        Self { dry_run, ..self }
    }

    pub fn dry_run(&self) -> DryRun {
        self.dry_run
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }
}
