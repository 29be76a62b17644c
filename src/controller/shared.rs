//! What the controller's tasks share.

use std::{sync::Arc, time::Duration};

use tokio::sync::{Mutex, Semaphore};

use super::{clock::Clock, ledger::Ledger};
use crate::{
    admission::Mode,
    cluster::{Cache, Cluster},
    model::{Finding, Stored},
    policy::{Policies, Settings},
    rollout::{self, Move, Waves},
    rules,
    telemetry::Metrics,
};

/// How many instances are read or written at once.
const PARALLEL: usize = 8;

pub struct Controller {
    pub(super) cluster: Cluster,
    pub(super) cache: Arc<Cache>,
    pub(super) clock: Clock,
    pub(super) metrics: Arc<Metrics>,
    pub(super) mode: Mode,
    pub(super) drain_poll: Duration,
    pub(super) turns: Semaphore,
    /// Held from counting the free slots until taking one is stored.
    pub(super) slots: Mutex<()>,
    pub(super) ledger: Ledger,
}

impl Controller {
    pub fn new(
        cluster: Cluster,
        cache: Arc<Cache>,
        clock: Clock,
        metrics: Arc<Metrics>,
        mode: Mode,
        drain_poll: Duration,
    ) -> Arc<Self> {
        let (turns, slots) = (Semaphore::new(PARALLEL), Mutex::default());
        let ledger = Ledger::new(cache.clone());
        Arc::new(Self { cluster, cache, clock, metrics, mode, drain_poll, turns, slots, ledger })
    }

    pub(super) fn next_move(
        &self,
        stored: &Stored,
        policies: &Policies,
        waves: &Waves,
        findings: Vec<Finding>,
    ) -> Move {
        let instance = rollout::current(stored, policies, self.clock.now());
        match self.mode {
            Mode::Enforce => rollout::next_move(instance, waves, findings),
            Mode::Warn => rollout::next_move_unenforced(instance, findings),
        }
    }

    /// Rules that need Secrets are left to the webhook and `audit`: nothing here would hear of a change to one.
    pub(super) fn findings(&self, stored: &Stored, policies: &Policies) -> Vec<Finding> {
        const KEPT: usize = 50;
        let settings = Settings::new(&stored.awx, policies, &stored.namespace_labels);
        let schema = self.cache.schema();
        let input = rules::Input { settings: &settings, old: None, secrets: None, schema: schema.as_deref() };
        rules::audit_stored(&input, &stored.workloads).into_iter().take(KEPT).collect()
    }
}

/// The `AWXRollout` of an earlier instance of the same name is the garbage collector's.
pub(super) fn is_ours(stored: &Stored) -> bool {
    !stored.awx.is_being_deleted() && stored.rollout.is_some() == stored.own_rollout().is_some()
}
