//! One instance's task: reads it live, stores its next status, and then acts.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    actions,
    progress::Progress,
    shared::{Controller, is_ours},
    steps::{self, Promise},
};
use crate::{
    cluster::Result,
    model::{InstanceKey, Stored, printable},
    policy::{Policies, Settings},
    rollout::{Errand, Move, Waves},
};

pub async fn reconcile(controller: Arc<Controller>, key: InstanceKey, waves: Arc<Waves>) -> Progress {
    try_reconcile(&controller, &key, &waves).await.unwrap_or_else(|error| {
        if !error.is_conflict() {
            tracing::warn!(instance = %key, %error, "a step failed and will be retried");
        }
        Progress::None
    })
}

async fn try_reconcile(controller: &Controller, key: &InstanceKey, waves: &Waves) -> Result<Progress> {
    let mut turn = controller.turns.acquire().await;
    let Some((mut stored, mut policies)) = read(controller, key).await? else { return Ok(Progress::None) };
    let mut progress = Progress::None;
    if let Some(errand) = controller.next_move(&stored, &policies, waves, Vec::new()).errand {
        // An AWX that hangs must not keep other instances from their turn.
        drop(turn);
        progress = run_errand(controller, stored, &policies, errand).await?;
        turn = controller.turns.acquire().await;
        let Some(fresh) = read(controller, key).await? else { return Ok(Progress::None) };
        (stored, policies) = fresh;
    }
    survey(controller, &mut stored, &policies, waves).await;
    let next = store_next(controller, &stored, &policies, waves).await?;
    actions::carry_out(&controller.cluster, &stored.awx, &next.actions).await;
    drop(turn);
    Ok(if next.changes_status(&stored) { Progress::Made } else { progress })
}

async fn read(controller: &Controller, key: &InstanceKey) -> Result<Option<(Stored, Policies)>> {
    // The cache is consulted first: it must not know of a success that is later than the rest.
    let (cached, cluster) = (controller.cache.awx(key), &controller.cluster);
    let (stored, policies) = futures::try_join!(cluster.stored(key), cluster.policies())?;
    let Some(mut stored) = stored.filter(is_ours) else { return Ok(None) };
    Arc::make_mut(&mut stored.awx).status.remember_success(cached.as_ref().map(|awx| &awx.status));
    // After the AWX, so that no success of the operator is seen without its Job.
    stored.migrations = cluster.migrations(key).await?;
    // They only ever get an empty patch, which does no harm if the cache lags.
    stored.cron_jobs = controller.cache.cron_jobs(key);
    Ok(Some((stored, policies.under(controller.cache.schema().as_deref()))))
}

/// Reads what the checks ask for. One answer can lead to the next question.
async fn survey(controller: &Controller, stored: &mut Stored, policies: &Policies, waves: &Waves) {
    while let lookups @ [_, ..] = controller.next_move(stored, policies, waves, Vec::new()).survey.lookups() {
        if let Err(error) = controller.cluster.look_up(stored, lookups).await {
            tracing::warn!(instance = %stored.awx.key(), %error, "a check of an upgrade got no answer");
        }
    }
}

async fn run_errand(
    controller: &Controller,
    mut stored: Stored,
    policies: &Policies,
    mut errand: Errand,
) -> Result<Progress> {
    let (cluster, mut promise) = (&controller.cluster, Promise::Found);
    loop {
        let now = controller.clock.now();
        let progress = steps::work(cluster, &stored, policies, &mut errand, promise, now).await;
        let status = errand.clone().into_status(&stored, now);
        let Some(status) = status.filter(|status| stored.status() != Some(status)) else {
            return Ok(progress);
        };
        stored.rollout = Some(Arc::new(cluster.store_status(&stored, &status).await?));
        if progress != Progress::Promised {
            return Ok(progress);
        }
        promise = Promise::JustStored;
    }
}

async fn store_next(
    controller: &Controller,
    stored: &Stored,
    policies: &Policies,
    waves: &Waves,
) -> Result<Move> {
    let findings = controller.findings(stored, policies);
    let mut next = controller.next_move(stored, policies, waves, findings.clone());
    let settings = Settings::new(&stored.awx, policies, &stored.namespace_labels);
    let mut counting = None;
    if next.claims_slot(stored) && (settings.max_concurrent().is_some() || settings.after().is_some()) {
        counting = Some(controller.slots.lock().await);
        next = controller.next_move(stored, policies, &live_waves(controller, policies).await?, findings);
    }
    if next.changes_status(stored) {
        controller.cluster.store_status(stored, &next.status).await?;
    }
    drop(counting);
    for notice in &next.notices {
        let message = printable(&notice.message);
        tracing::info!(instance = %stored.awx.key(), reason = %notice.reason, "{message}");
        controller.cluster.publish(stored, notice).await;
    }
    Ok(next)
}

async fn live_waves(controller: &Controller, policies: &Policies) -> Result<Waves> {
    let mut rollouts = BTreeMap::new();
    for scope in controller.cache.scopes() {
        rollouts.extend(controller.cluster.rollouts(scope).await?);
    }
    let mut fleet = controller.cached_fleet();
    for stored in &mut fleet {
        stored.rollout = rollouts.remove(&stored.awx.key()).map(Arc::new);
    }
    Ok(Waves::new(policies, &fleet))
}
