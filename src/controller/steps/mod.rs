//! The steps' dealings with the world outside. Each has a file here, and its decisions in `rollout/steps`.

mod drain;
mod verify;
mod visit;

use jiff::Timestamp;

pub use self::visit::Promise;
use self::visit::Visit;
use super::progress::Progress;
use crate::{
    cluster::Cluster,
    model::Stored,
    rollout::{Errand, Notes, Step, Undo},
};

/// Does what the errand asks for, and writes the result into it.
pub async fn work(
    cluster: &Cluster,
    stored: &Stored,
    errand: &mut Errand,
    promise: Promise,
    now: Timestamp,
) -> Progress {
    let Errand { due, notes: Notes { drain, verify }, undo, refused_login } = errand;
    let visit = &mut Visit { cluster, stored, now, promise, refused_login };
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
    progress
}

async fn undo_all(visit: &mut Visit<'_>, list: &mut Vec<Undo>) -> Progress {
    let mut progress = Progress::Polled;
    for mut undo in std::mem::take(list) {
        let is_done = match &mut undo {
            Undo::PutBackNodes(drain) => drain::undo(visit, drain).await,
            // It is one patch, and so an action.
            Undo::RestoreAutoUpgrade => false,
        };
        if is_done { progress = Progress::Made } else { list.push(undo) }
    }
    progress
}
