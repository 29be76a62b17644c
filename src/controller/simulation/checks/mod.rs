//! What must hold. The checks know the manual, the objects as JSON and the world, and none of the guard's code.
//!
//! | when | what |
//! |---|---|
//! | after every turn | no pod of a pinned instance restarts without an approval: [`approvals`] |
//! | after every turn | a rollout starts in its turn, and never more than `maxConcurrent` at a time: [`starts`] |
//! | at rest | nothing is left to undo: [`rest`] |

mod approvals;
pub mod rest;
mod starts;

pub use approvals::{Approvals, Content};
pub use starts::Starts;
