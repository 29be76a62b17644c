//! `awx-guard cancel`

use super::{
    Outcome,
    instances::{Changed, for_each},
};
use crate::ops::cancel::cancel;

pub async fn run(changed: Changed) -> anyhow::Result<Outcome> {
    let (cluster, targets) = changed.find().await?;
    for_each(&targets, async |target| match cancel(&cluster, target, changed.dry_run).await? {
        true => Ok(()),
        false => changed.skip(target, "has nothing to cancel"),
    })
    .await
}
