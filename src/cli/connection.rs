//! The flags that every cluster command shares with kubectl.

use std::{ffi::OsString, path::PathBuf};

use clap::{Args, Command};

use crate::cluster::{Cluster, DryRun, config};

#[derive(Args)]
#[command(next_help_heading = "Cluster", about = None, long_about = None)]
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

    /// The user or service account to impersonate
    #[arg(long = "as", value_name = "USER")]
    as_user: Option<String>,

    /// A group to impersonate with it. May be repeated
    #[arg(long, value_name = "GROUP", requires = "as_user")]
    as_group: Vec<String>,
}

#[derive(Args)]
pub struct DryRunFlag {
    /// Say what would happen, and change nothing. Alone it means client
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "none", default_missing_value = "client", hide_default_value = true)]
    pub dry_run: DryRun,
}

impl Connection {
    /// The cluster's [`Cluster::default_namespace`] is the one that the flags or the context name.
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        let mut config = config::load(self.kubeconfig.as_deref(), self.context.as_deref()).await?;
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        if let Some(user) = &self.as_user {
            let account = &mut config.auth_info;
            (account.impersonate, account.impersonate_groups) =
                (Some(user.clone()), Some(self.as_group.clone()));
        }
        Cluster::new(config)
    }
}

impl DryRunFlag {
    pub fn check_no_wait(&self, wait: bool) -> anyhow::Result<()> {
        anyhow::ensure!(
            !wait || !self.dry_run.is_on(),
            "--wait cannot be used with --dry-run: nothing would start"
        );
        Ok(())
    }
}

/// Moves the command in front of these flags, so that it judges them as its own.
pub fn with_the_command_first(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let leading =
        Connection::augment_args(Command::new("")).allow_external_subcommands(true).args_override_self(true);
    if let Ok(matches) = leading.try_get_matches_from(&arguments)
        && let Some((_, command)) = matches.subcommand()
    {
        let position = arguments.len() - 1 - command.get_many::<OsString>("").map_or(0, |rest| rest.len());
        arguments[1..=position].rotate_right(1);
    }
    arguments
}
