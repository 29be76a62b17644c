//! What may restart, and when.
//!
//! [`Instance`] is one instance at one moment. The webhook asks it about a write (`door`, `gate`), and the controller
//! asks [`next_step`] what to store and do. Both read the same state the same way, so they cannot disagree.

mod actions;
mod approval;
mod conditions;
mod door;
mod gate;
mod instance;
mod ledger;
mod proposal;
mod release;
mod revision;
mod step;
#[cfg(test)]
mod tests;
mod waves;
mod window;

pub use actions::Action;
pub use approval::AUTOMATIC;
pub use conditions::unprotected;
pub use gate::{Ruling, Verdict, Writer};
pub use instance::Instance;
pub use proposal::Proposal;
pub use step::{Step, next_step};
pub use waves::Waves;
pub use window::Schedule;
