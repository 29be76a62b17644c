//! The leader's work: carries out [`next_step`] for every instance.
//!
//! A sweep over the caches finds the instances with something to do. Each of them gets a task of its own, which
//! reads the instance live before it acts. So an idle fleet causes no request, and a slow instance delays no other.

mod clock;
mod drain;
mod execute;
mod housekeeping;
#[cfg(test)]
mod simulation;
mod sweep;

use std::{sync::Arc, time::Duration};

pub use clock::Clock;
use tokio::sync::{Mutex, Semaphore};

use crate::{
    cluster::{Cache, Cluster},
    model::{Finding, Stored},
    policy::{Policies, Settings},
    rollout::{Instance, Step, Waves, next_step},
    rules,
    telemetry::Metrics,
};

/// How many instances are read or written at once.
const PARALLEL: usize = 8;

pub struct Controller {
    cluster: Cluster,
    cache: Arc<Cache>,
    clock: Clock,
    metrics: Arc<Metrics>,
    drain_poll: Duration,
    turns: Semaphore,
    /// Held from counting the free slots until taking one is stored.
    slots: Mutex<()>,
}

impl Controller {
    pub fn new(
        cluster: Cluster,
        cache: Arc<Cache>,
        clock: Clock,
        metrics: Arc<Metrics>,
        drain_poll: Duration,
    ) -> Arc<Self> {
        Arc::new(Self {
            cluster,
            cache,
            clock,
            metrics,
            drain_poll,
            turns: Semaphore::new(PARALLEL),
            slots: Mutex::default(),
        })
    }

    /// Runs until it is dropped, which ends its tasks too.
    pub async fn run(self: Arc<Self>) {
        let _leading = self.metrics.leading();
        tokio::join!(sweep::run(&self), self.keep_crd_extended(), self.keep_summaries());
    }

    fn cached_fleet(&self) -> Vec<Stored> {
        self.cache.instances().collect()
    }

    fn step(&self, stored: &Stored, policies: &Policies, waves: &Waves, findings: Vec<Finding>) -> Step {
        next_step(Instance::new(stored, policies, self.clock.now()), waves, findings)
    }

    /// Rules that need Secrets are left to the webhook and `audit`: nothing here would hear of a change to one.
    fn findings(&self, stored: &Stored, policies: &Policies) -> Vec<Finding> {
        const KEPT: usize = 50;
        let settings = Settings::new(&stored.awx, policies, &stored.namespace_labels);
        let schema = self.cache.schema();
        let input = rules::Input { settings: &settings, old: None, secrets: None, schema: schema.as_deref() };
        rules::audit_stored(&input, &stored.workloads).into_iter().take(KEPT).collect()
    }
}
