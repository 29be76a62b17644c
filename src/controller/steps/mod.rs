//! The steps' dealings with the world outside. Each has a file here, and its decisions in `rollout/steps`.

mod backup;
mod drain;
mod rollback;
mod verify;
mod visit;

use jiff::Timestamp;

pub use self::visit::Promise;
use self::visit::Visit;
use super::progress::Progress;
use crate::{
    cluster::{self, Cluster},
    model::Stored,
    policy::{Policies, Settings},
    rollout::{Errand, Notes, Step, Undo},
};

/// Does what the errand asks for, and writes the result into it.
pub async fn work(
    cluster: &Cluster,
    stored: &Stored,
    policies: &Policies,
    errand: &mut Errand,
    promise: Promise,
    now: Timestamp,
) -> Progress {
    let Errand { due, notes: Notes { drain, backup, verify }, undo, refused_login, last_backup, rollback } =
        errand;
    let settings = Settings::new(&stored.awx, policies, &stored.namespace_labels);
    let visit = &mut Visit { cluster, stored, settings, now, promise, refused_login };
    let mut progress = Progress::Polled;
    if let Some(list) = undo {
        progress = undo_all(visit, list).await;
    }
    if due.contains(&verify.name()) {
        progress = progress.max(verify::work(visit, verify).await);
    }
    if due.contains(&drain.name()) {
        progress = progress.max(drain::work(visit, drain).await);
    }
    if due.contains(&backup.name()) {
        progress = progress.max(backup::work(visit, backup, last_backup).await);
    }
    if let Some(rollback) = rollback {
        progress = progress.max(rollback::work(visit, rollback).await);
    }
    progress
}

async fn undo_all(visit: &mut Visit<'_>, list: &mut Vec<Undo>) -> Progress {
    let mut progress = Progress::Polled;
    for mut undo in std::mem::take(list) {
        let is_over = match &mut undo {
            Undo::PutBackNodes(drain) => drain::undo(visit, drain).await,
            Undo::DeleteBackup(name) => is_done(visit, backup::delete_unfinished(visit, name).await),
            Undo::PruneBackups(pruning) => is_done(visit, backup::prune(visit, pruning).await.map(|()| true)),
            // It is one patch, and so an action.
            Undo::RestoreAutoUpgrade => false,
        };
        if is_over { progress = Progress::Made } else { list.push(undo) }
    }
    progress
}

fn is_done(visit: &Visit, outcome: cluster::Result<bool>) -> bool {
    let instance = visit.stored.awx.key();
    outcome
        .inspect_err(|error| tracing::warn!(%instance, %error, "a backup was not deleted yet"))
        .unwrap_or(false)
}
