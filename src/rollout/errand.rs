//! Work outside the cluster, such as asking AWX for its jobs. The controller does it, and its result is stored
//! before the next decision is made from it.

use jiff::Timestamp;

use super::{
    state::{Event, Record, State, transition},
    steps::Steps,
    stored,
    undo::Undo,
};
use crate::model::{RefusedLogin, RolloutStatus, Stored};

/// Holds a part of the stored record, which the controller brings up to date.
#[derive(Clone, Debug, PartialEq)]
pub struct Errand {
    pub chore: Chore,
    pub refused_login: Option<RefusedLogin>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Chore {
    Prepare(Steps),
    Undo(Vec<Undo>),
}

impl Errand {
    /// Only what is stored is acted on, and not what the `next` record is about to give up. It is still done if
    /// that record releases the rollout, so that a step never ends on an old look.
    pub(super) fn due(stored: &Stored, next: &Record) -> Option<Self> {
        stored::own_status(stored)?;
        let record = stored::read(stored);
        let next_id =
            next.released().map(|rollout| &rollout.id).or(next.pending().map(|pending| &pending.id));
        let has_work = |record: &Record| record.undo.iter().any(Undo::needs_errand);
        let chore = match &record.state {
            State::Preparing(pending, steps) if steps.need_work() => {
                let goes_on = next_id == Some(&pending.id) && next.steps().is_some_and(Steps::is_at_work);
                goes_on.then(|| Chore::Prepare(steps.clone()))
            }
            _ => (has_work(&record) && has_work(next)).then_some(Chore::Undo(record.undo)),
        };
        Some(Self { chore: chore?, refused_login: record.refused_login })
    }

    /// The status to store once it is done.
    pub fn into_status(self, stored: &Stored, now: Timestamp) -> Option<RolloutStatus> {
        let record = stored::read(stored);
        let event = match self.chore {
            Chore::Prepare(steps) => Event::Prepares(record.pending()?.clone(), steps),
            Chore::Undo(left) => Event::LeftToUndo(left),
        };
        let record = transition(record, Event::LoginRefused(self.refused_login), now);
        Some(stored::write(&transition(record, event, now), stored.status()?))
    }
}
