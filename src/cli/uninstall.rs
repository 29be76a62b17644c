//! `awx-guard uninstall`

use std::io::{self, IsTerminal};

use super::{
    Outcome,
    connection::{Connection, DryRunFlag},
    instances::conclude,
    question::ask,
};
use crate::ops::uninstall::Uninstall;

#[derive(clap::Args)]
#[command(mut_arg("namespace", |arg| arg.hide(true).value_parser(no_namespace)))]
pub struct Args {
    #[command(flatten)]
    trial: DryRunFlag,

    /// Do not ask. Without a terminal it never does
    #[arg(long)]
    yes: bool,

    /// Remove the webhooks even if a pinned instance could not be secured first
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    connection: Connection,
}

/// Someone who names a namespace may expect the others to be left alone.
fn no_namespace(_: &str) -> Result<String, &'static str> {
    Err("uninstall acts on every namespace, and finds the guard's by itself")
}

pub async fn run(Args { trial, yes, force, connection }: Args) -> anyhow::Result<Outcome> {
    let cluster = connection.connect().await?.with_dry_run(trial.dry_run);
    let confirm = |question: &str| Ok(yes || !io::stdin().is_terminal() || ask(question)?);
    conclude(Uninstall::new(&cluster, force).await?.run(&confirm).await)
}
