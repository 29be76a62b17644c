//! What may restart, and when. Start with `state.rs`, which has the whole life of a rollout.
//!
//! The webhook asks about a write ([`door`], [`edit`]), and the controller asks [`next_move`] what to store and
//! do. Both start from [`current`].

// The state machine, and how it is stored.
mod released;
mod state;
mod steps;
mod stored;
mod undo;

// What is true of an instance.
mod approval;
mod auto_upgrade;
mod context;
mod instance;
mod plan;
mod proposal;
mod repair;
mod revision;
mod wait;
mod waves;
mod workloads;

// Which events have happened.
mod catch_up;
mod follow;
mod release;
pub mod rollback;
mod setback;
mod turn;

// The webhook's decisions.
mod door;
mod ruling;
mod writes;

// The controller's decision.
mod actions;
mod columns;
mod conditions;
mod errand;
mod next_move;
mod notices;
mod status;

#[cfg(test)]
mod tests;

pub use actions::Action;
pub use auto_upgrade::{blind_upgrade_id, needs_auto_upgrade};
pub use catch_up::{after_write, current};
pub use conditions::{unenforced, unprotected};
pub use door::door;
pub use errand::Errand;
pub use instance::Instance;
pub use next_move::{Move, next_move, next_move_unenforced, unreadable};
pub use plan::{Forecast, Survey, forecast};
pub use proposal::Proposal;
pub use release::release_if_approved;
pub use revision::restarts_by_operator;
pub use ruling::{Hold, Ruling, Verdict};
pub use steps::{DrainStep, Notes, Step, backup, verify};
pub use stored::{history, is_verifying, may_be_rolling_back, notes};
pub use turn::FREEZE;
pub use undo::Undo;
pub use waves::Waves;
pub use workloads::{Writer, is_left_at_zero, takes_overlay};
pub use writes::{
    TemplateProblem, edit, migration_created, operator_wrote, refuse_operator, tried_templates,
};
