//! The flags that every cluster command shares with kubectl.

use std::path::PathBuf;

use anyhow::Context;
use kube::config::{Config, KubeConfigOptions, Kubeconfig};

use crate::cluster::Cluster;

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
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let mut config = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => {
                let file = Kubeconfig::read_from(path)
                    .with_context(|| format!("cannot read the kubeconfig {}", path.display()))?;
                Config::from_custom_kubeconfig(file, &options).await.context("cannot use the kubeconfig")?
            }
            (None, Some(_)) => {
                Config::from_kubeconfig(&options).await.context("cannot use the kubeconfig")?
            }
            (None, None) => return Cluster::infer(self.namespace.as_deref()).await,
        };
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Cluster::new(config)
    }
}
