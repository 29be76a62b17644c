//! `awx-guard uninstall`

use super::{Outcome, connection::Connection, instances::conclude};
use crate::ops::uninstall::Uninstall;

#[derive(clap::Args)]
#[command(mut_arg("namespace", |arg| arg.hide(true).value_parser(no_namespace)))]
pub struct Args {
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,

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

pub async fn run(Args { dry_run, force, connection }: Args) -> anyhow::Result<Outcome> {
    let cluster = connection.connect().await?;
    conclude(Uninstall { cluster: &cluster, dry_run, force }.run().await)
}
