//! The steps' dealings with the world outside. Each has a file here, and its decisions in `rollout/steps`.

mod drain;

use jiff::Timestamp;

use super::progress::Progress;
use crate::{
    cluster::Cluster,
    model::Stored,
    rollout::{Errand, Preparations, Undo},
};

/// Does what the errand asks for, and writes the result into it.
pub async fn work(cluster: &Cluster, stored: &Stored, errand: &mut Errand, now: Timestamp) -> Progress {
    match errand {
        Errand::Prepare(steps) => {
            let Preparations { drain } = &mut steps.preparations;
            drain::work(cluster, stored, drain, now).await
        }
        Errand::Undo(list) => {
            let mut progress = Progress::Polled;
            for mut undo in std::mem::take(list) {
                let is_done = match &mut undo {
                    Undo::EnableNodes(drain) => drain::undo(cluster, stored, drain).await,
                    // It is one patch, and so an action.
                    Undo::RestoreAutoUpgrade => false,
                };
                if is_done { progress = Progress::Made } else { list.push(undo) }
            }
            progress
        }
    }
}
