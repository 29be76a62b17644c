//! One instance's task: reads it, stores its next status, and then acts.

use std::sync::Arc;

use tokio::sync::{AcquireError, SemaphorePermit};

use super::{
    actions,
    progress::Progress,
    shared::{Controller, is_ours},
    steps::{self, Promise},
};
use crate::{
    cluster::Result,
    model::{Answer, InstanceKey, Lookup, ObjectKind, Stored, Surroundings, printable},
    policy::{Policies, Settings},
    rollout::{Errand, Move, Waves},
};

type Turn<'a> = std::result::Result<SemaphorePermit<'a>, AcquireError>;

pub async fn reconcile(controller: Arc<Controller>, key: InstanceKey, waves: Arc<Waves>) -> Progress {
    let turn = controller.turns.acquire().await;
    // On the heap, so that a thousand tasks that wait for their turn are small.
    Box::pin(try_reconcile(&controller, &key, &waves, turn)).await.unwrap_or_else(|error| {
        if !error.is_conflict() {
            tracing::warn!(instance = %key, %error, "a step failed and will be retried");
        }
        Progress::None
    })
}

async fn try_reconcile<'a>(
    controller: &'a Controller,
    key: &InstanceKey,
    waves: &Waves,
    mut turn: Turn<'a>,
) -> Result<Progress> {
    if let Some(progress) = report_hold(controller, key, waves).await {
        return Ok(progress);
    }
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
    actions::carry_out(&controller.cluster, &stored, &next.actions).await;
    drop(turn);
    Ok(if next.changes_status(&stored) { Progress::Made } else { progress })
}

/// A new operator comes to every instance at once, and to say that each is held takes no live read. `None` if the move is
/// any other, or if the cache turns out to lag.
async fn report_hold(controller: &Controller, key: &InstanceKey, waves: &Waves) -> Option<Progress> {
    let (cache, policies) = (&controller.cache, controller.cache.policies());
    let awx = cache.awx(key).filter(|_| !controller.ledger.lags(key))?;
    let mut stored = Some(cache.stored_with(awx)).filter(is_ours)?;
    controller.next_move(&stored, &policies, waves, Vec::new()).only_reports_a_hold(&stored).then_some(())?;
    if !cache.has_restores_in(&key.namespace) {
        let none = (Lookup::All(ObjectKind::AwxRestore), Answer::Objects(Vec::new()));
        stored.surroundings = Surroundings::Cluster([none].into());
    }
    survey(controller, &mut stored, &policies, waves).await;
    let next = controller.next_move(&stored, &policies, waves, controller.findings(&stored, &policies));
    next.only_reports_a_hold(&stored).then_some(())?;
    store(controller, &stored, &policies, &next).await.ok()?;
    announce(controller, &stored, &next).await;
    actions::carry_out(&controller.cluster, &stored, &next.actions).await;
    Some(if next.changes_status(&stored) { Progress::Made } else { Progress::None })
}

async fn read(controller: &Controller, key: &InstanceKey) -> Result<Option<(Stored, Policies)>> {
    // The cache is consulted first: it must not know of a success that is later than the rest.
    let (cached, cluster) = (controller.cache.awx(key), &controller.cluster);
    let Some((mut stored, policies)) = cluster.stored(key).await?.filter(|(stored, _)| is_ours(stored))
    else {
        return Ok(None);
    };
    Arc::make_mut(&mut stored.awx).status.remember_success(cached.as_ref().map(|awx| &awx.status));
    // After the AWX, so that no success of the operator is seen without its Job.
    stored.migrations = cluster.migrations(key).await?;
    // They only ever get an empty patch, which does no harm if the cache lags.
    stored.cron_jobs = controller.cache.cron_jobs(key);
    controller.ledger.note_read(&stored, &policies);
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
        stored.rollout = Some(Arc::new(controller.ledger.store(cluster, &stored, policies, &status).await?));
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
        let waves = controller.ledger.stored_waves(&controller.cluster, policies).await?;
        next = controller.next_move(stored, policies, &waves, findings);
    }
    store(controller, stored, policies, &next).await?;
    drop(counting);
    announce(controller, stored, &next).await;
    Ok(next)
}

async fn store(controller: &Controller, stored: &Stored, policies: &Policies, next: &Move) -> Result<()> {
    if next.changes_status(stored) {
        controller.ledger.store(&controller.cluster, stored, policies, &next.status).await?;
    }
    Ok(())
}

async fn announce(controller: &Controller, stored: &Stored, next: &Move) {
    for notice in &next.notices {
        let message = printable(&notice.message);
        tracing::info!(instance = %stored.awx.key(), reason = %notice.reason, "{message}");
        controller.cluster.publish(stored, notice).await;
    }
}
