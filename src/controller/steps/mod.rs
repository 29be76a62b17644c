//! The steps' dealings with the world outside. Each has a file here, and its decisions in `rollout/steps`.

mod drain;
mod visit;

use jiff::Timestamp;

use self::visit::Visit;
use super::progress::Progress;
use crate::{
    cluster::Cluster,
    model::Stored,
    rollout::{Chore, Errand, Preparations, Undo},
};

/// Does what the errand asks for, and writes the result into it.
pub async fn work(cluster: &Cluster, stored: &Stored, errand: &mut Errand, now: Timestamp) -> Progress {
    let visit = &mut Visit { cluster, stored, now, refused_login: &mut errand.refused_login };
    match &mut errand.chore {
        Chore::Prepare(steps) => {
            let Preparations { drain } = &mut steps.preparations;
            drain::work(visit, drain).await
        }
        Chore::Undo(list) => {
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
    }
}
