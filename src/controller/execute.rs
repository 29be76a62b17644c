//! One instance's task: reads it live, stores its next status, and then acts.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use super::{Controller, drain, sweep::is_ours};
use crate::{
    cluster::{Kind, Result},
    model::{Awx, Drain, InstanceKey, RolloutStatus, Stored, WorkloadKind, annotation, operator, printable},
    policy::{Policies, Settings},
    rollout::{Action, Step, Waves},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Made,
    /// The drain has looked, and has to wait.
    Polled,
    /// It failed, or did only what it may have done before.
    None,
}

impl Controller {
    pub(super) async fn reconcile(self: Arc<Self>, key: InstanceKey, waves: Arc<Waves>) -> Progress {
        match self.try_reconcile(&key, &waves).await {
            Ok(progress) => progress,
            Err(error) if error.is_conflict() => Progress::None,
            Err(error) => {
                tracing::warn!(instance = %key, %error, "a step failed and will be retried");
                Progress::None
            }
        }
    }

    async fn try_reconcile(&self, key: &InstanceKey, waves: &Waves) -> Result<Progress> {
        let mut turn = self.turns.acquire().await;
        let Some((mut stored, mut policies)) = self.read(key).await? else { return Ok(Progress::None) };
        let mut progress = Progress::None;
        // AWX is asked before each decision, so that a drain never ends on an old look.
        if let Some(drain) = self.step(&stored, &policies, waves, Vec::new()).drain_to_work_on(&stored) {
            drop(turn);
            progress = self.work_on(&stored, drain).await?;
            turn = self.turns.acquire().await;
            let Some(fresh) = self.read(key).await? else { return Ok(Progress::None) };
            (stored, policies) = fresh;
        }
        let step = self.store_next(&stored, &policies, waves).await?;
        for action in &step.actions {
            if let Err(error) = self.act(&stored, action).await {
                tracing::warn!(instance = %key, %error, "an action failed and will be retried");
                // The operator must not be woken while the StatefulSet lacks its overlay.
                if matches!(action, Action::Refresh(WorkloadKind::StatefulSet, _)) {
                    break;
                }
            }
        }
        drop(turn);
        Ok(if stored.status() == Some(&step.status) { progress } else { Progress::Made })
    }

    async fn read(&self, key: &InstanceKey) -> Result<Option<(Stored, Policies)>> {
        // The cache is consulted first: it must not know of a success that is later than the rest.
        let cached = self.cache.awx(key);
        let (stored, policies) = futures::try_join!(self.cluster.stored(key), self.cluster.policies())?;
        Ok(stored.filter(is_ours).map(|mut stored| {
            Arc::make_mut(&mut stored.awx).status.remember_success(cached.as_ref().map(|awx| &awx.status));
            (stored, policies)
        }))
    }

    async fn work_on(&self, stored: &Stored, drain: &Drain) -> Result<Progress> {
        let next = drain::work(&self.cluster, &stored.awx, &stored.workloads, drain, self.clock.now()).await;
        let has_moved =
            next.as_ref().is_none_or(|next| next.stage != drain.stage || next.nodes != drain.nodes);
        if let Some(status) = stored.status().filter(|status| status.drain != next) {
            self.cluster.store_status(stored, &RolloutStatus { drain: next, ..status.clone() }).await?;
        }
        Ok(if has_moved { Progress::Made } else { Progress::Polled })
    }

    async fn store_next(&self, stored: &Stored, policies: &Policies, waves: &Waves) -> Result<Step> {
        let findings = self.findings(stored, policies);
        let mut step = self.step(stored, policies, waves, findings.clone());
        let settings = Settings::new(&stored.awx, policies, &stored.namespace_labels);
        let mut counting = None;
        if step.claims_slot(stored) && (settings.max_concurrent().is_some() || settings.after().is_some()) {
            counting = Some(self.slots.lock().await);
            step = self.step(stored, policies, &self.live_waves(policies).await?, findings);
        }
        if stored.status() != Some(&step.status) {
            self.cluster.store_status(stored, &step.status).await?;
        }
        drop(counting);
        for notice in &step.notices {
            let message = printable(&notice.message);
            tracing::info!(instance = %stored.awx.key(), reason = %notice.reason, "{message}");
            self.cluster.publish(&stored.awx, notice).await;
        }
        Ok(step)
    }

    async fn live_waves(&self, policies: &Policies) -> Result<Waves> {
        let mut rollouts = BTreeMap::new();
        for scope in self.cache.scopes() {
            rollouts.extend(self.cluster.rollouts(scope).await?);
        }
        let mut fleet = self.cached_fleet();
        for stored in &mut fleet {
            stored.rollout = rollouts.remove(&stored.awx.key()).map(Arc::new);
        }
        Ok(Waves::new(policies, &fleet))
    }

    async fn act(&self, stored: &Stored, action: &Action) -> Result<()> {
        let key = stored.awx.key();
        if matches!(action, Action::Scale { .. }) && self.cluster.is_being_restored(&key).await? {
            return Ok(());
        }
        let (kind, name, patch) = patch_for(action, &stored.awx);
        self.cluster.api(kind, Some(&key.namespace)).patch(name, &patch).await?;
        if !matches!(action, Action::Mirror(_)) {
            tracing::info!(instance = %key, ?action, "acted");
        }
        Ok(())
    }
}

/// Every action is one merge patch, which takes over no field but those it names.
pub(super) fn patch_for<'a>(action: &'a Action, awx: &'a Awx) -> (Kind, &'a str, Value) {
    let (instance, deployment) = (awx.metadata.name.as_str(), Kind::Workload(WorkloadKind::Deployment));
    let annotate = |name: &str, value: Value| json!({"metadata": {"annotations": {name: value}}});
    let set_auto_upgrade = |is_on: bool| {
        let mut patch = annotate(annotation::AUTO_UPGRADE_LIFTED, is_on.then_some("true").into());
        patch["spec"] = json!({operator::AUTO_UPGRADE: is_on});
        patch
    };
    match action {
        Action::Mirror(ledger) => {
            (Kind::Awx, instance, annotate(annotation::RUNNING, ledger.as_str().into()))
        }
        Action::Refresh(kind, name) => (Kind::Workload(*kind), name, json!({})),
        Action::LiftAutoUpgrade => (Kind::Awx, instance, set_auto_upgrade(true)),
        Action::RestoreAutoUpgrade => (Kind::Awx, instance, set_auto_upgrade(false)),
        Action::Wake { deployment: name, wake } => {
            (deployment, name, annotate(annotation::WAKE, wake.to_string().into()))
        }
        Action::Scale { deployment: name, replicas } => {
            (deployment, name, json!({"spec": {"replicas": replicas}}))
        }
    }
}
