//! The leader's work: carries out `rollout::next_move` for every instance.
//!
//! A sweep over the caches finds the instances with something to do. Each of them gets a task of its own, which
//! reads the instance live before it moves it on. So an idle fleet causes no request, and a slow instance delays no other.

mod actions;
mod census;
mod clock;
mod housekeeping;
mod ledger;
mod progress;
mod reconcile;
mod shared;
#[cfg(test)]
mod simulation;
mod steps;
mod sweep;

use std::sync::Arc;

pub use clock::Clock;
pub use shared::Controller;

/// Runs until it is dropped, which ends its tasks too.
pub async fn run(controller: Arc<Controller>) {
    let _leading = controller.metrics.leading();
    let _term = controller.ledger.begin_term();
    tokio::join!(
        sweep::run(&controller),
        housekeeping::keep_crd_extended(&controller),
        housekeeping::keep_summaries(&controller),
    );
}
