//! The flags that every cluster command shares with kubectl.

use std::path::PathBuf;

use crate::cluster::{Cluster, config};

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The namespace [default: the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,

    /// The kubeconfig context to use
    #[arg(long)]
    context: Option<String>,

    /// The kubeconfig file [default: KUBECONFIG, else ~/.kube/config, else the pod's account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl Connection {
    /// The cluster's [`Cluster::default_namespace`] is the one that the flags or the context name.
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        let mut config = config::load(self.kubeconfig.as_deref(), self.context.as_deref()).await?;
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Cluster::new(config)
    }
}
