//! `awx-guard cancel`

use super::{
    Outcome,
    instances::{Changed, for_each},
    reason::Reason,
};
use crate::ops::cancel::cancel;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    why: Reason,

    #[command(flatten)]
    changed: Changed,
}

pub async fn run(Args { why, changed }: Args) -> anyhow::Result<Outcome> {
    let (cluster, targets) = changed.find().await?;
    for_each(&targets, async |target| match cancel(&cluster, target, why.reason.as_deref()).await? {
        true => Ok(()),
        false => changed.skip(target, "has nothing to cancel"),
    })
    .await
}
