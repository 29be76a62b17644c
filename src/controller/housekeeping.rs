//! The leader's work that concerns no single instance.

use std::time::Duration;

use serde_json::json;
use tokio::{sync::broadcast::error::TryRecvError, time::sleep};

use super::shared::Controller;
use crate::{
    admission::Mode,
    cluster::Kind,
    model::{DrainStage, PolicyStatus, Stored, operator},
    policy::{Policies, Settings},
    rollout::{Waves, backup},
    telemetry::InstanceMetrics,
};

const INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// A CRD that was there before the guard has not been through the webhook. An empty patch sends it there.
pub async fn keep_crd_extended(controller: &Controller) {
    let mut pause = INTERVAL;
    loop {
        if controller.mode == Mode::Warn || controller.cache.is_crd_extended() {
            pause = INTERVAL;
        } else {
            if let Err(error) =
                controller.cluster.api(Kind::Crd, None).patch(operator::CRD_NAME, &json!({})).await
            {
                tracing::warn!(%error, "the AWX CRD is not extended yet");
            }
            pause = (pause + INTERVAL).min(LONGEST_BACKOFF);
        }
        sleep(pause).await;
    }
}

/// The fleet's gauges and the policies' statuses.
pub async fn keep_summaries(controller: &Controller) {
    let (mut changes, mut is_due) = (controller.cache.subscribe(), true);
    loop {
        while !matches!(changes.try_recv(), Err(TryRecvError::Empty | TryRecvError::Closed)) {
            is_due = true;
        }
        if is_due {
            let (policies, fleet) = (controller.cache.policies(), controller.cache.members());
            let gauges: Vec<_> = fleet.iter().filter_map(|stored| gauges(stored, &policies)).collect();
            controller.metrics.set_fleet(&gauges);
            is_due = !store_policy_statuses(controller, &controller.ledger.cached_waves()).await;
        }
        sleep(INTERVAL).await;
    }
}

/// False if one has to be tried again.
async fn store_policy_statuses(controller: &Controller, waves: &Waves) -> bool {
    let mut are_stored = true;
    for policy in waves.policies().iter() {
        let error = policy.error(controller.clock.now()).map(|error| error.to_string());
        let status = PolicyStatus { instances: waves.size(&policy.name), error };
        if policy.status.as_ref() != Some(&status)
            && let Err(error) = controller.cluster.store_policy_status(&policy.name, &status).await
        {
            tracing::warn!(%error, "a policy's status was not written");
            are_stored = false;
        }
    }
    are_stored
}

fn gauges(stored: &Stored, policies: &Policies) -> Option<InstanceMetrics> {
    let status = stored.status()?;
    let drain = status.drain.as_ref();
    Some(InstanceMetrics {
        key: stored.awx.key(),
        phase: status.phase?,
        pin: status.pin.unwrap_or_default(),
        held: status.pending.as_ref().map(|pending| (pending.since, pending.reason)),
        unprotected: Settings::new(&stored.awx, policies, &stored.namespace_labels).is_unprotected(),
        drain_jobs: drain.and_then(|drain| drain.jobs),
        nodes_disabled: drain.map_or(0, |drain| drain.nodes.len()),
        nodes_needed: drain
            .is_some_and(|drain| matches!(drain.stage, DrainStage::Waiting | DrainStage::Finished)),
        has_failed_backup: status.setback.as_ref().is_some_and(|setback| setback.step == backup::NAME),
        failed_checks: status.plan.iter().flat_map(|it| it.plan.denied_by()).map(str::to_owned).collect(),
        findings: status.findings.iter().map(|finding| (finding.rule.clone(), finding.level)).collect(),
    })
}
