//! `rollback`: says what going back would lose, asks, and leaves the request for the controller.

pub(super) mod text;

use jiff::Timestamp;
use serde_json::json;

use super::{Confirm, Declined, Target, announce, follow::Followed, say, words, written};
use crate::{
    cluster::{Cluster, DryRun, Kind},
    model::{RollbackPlan, RollbackRequest, RolloutId, Stored},
    rollout::{
        self,
        rollback::plan::{Asker, Obstacle, plan},
    },
};

pub struct Request<'a> {
    pub reason: Option<String>,
    pub confirm: Confirm<'a>,
}

/// Returns the rollback to follow, unless it is a dry run.
pub async fn rollback(
    cluster: &Cluster,
    target: &Target,
    request: &Request<'_>,
) -> anyhow::Result<Option<Followed>> {
    let (key, status) = (target.key(), target.rollout()?.status.clone().unwrap_or_default());
    let declined = |why: &str| Declined(format!("{key} is not rolled back: {why}"));
    let (upgrade, plan) = match &status.rollback {
        Some(stuck) if stuck.needs_new_request() => {
            announce(
                &format!("{key}: rollback {} goes on with its restore", stuck.id),
                &text::databases(stuck),
                DryRun::None,
            );
            (stuck.request.id.clone(), stuck.plan.clone())
        }
        Some(going) => {
            announce(&format!("{key} is being rolled back already: {}", going.id), &[], DryRun::None);
            return Ok(Some(Followed::new(&target.stored, going.id.clone())));
        }
        None => {
            let (stored, plan) = survey(cluster, target).await?;
            let plan = plan.map_err(|why| declined(&why))?;
            let way_back =
                status.way_back.as_ref().ok_or_else(|| declined("awx-guard has yet to see the upgrade"))?;
            text::summary(&stored, way_back, &plan, Timestamp::now()).iter().for_each(say);
            (way_back.id.clone(), plan)
        }
    };
    if cluster.dry_run().is_on() {
        if cluster.dry_run() == DryRun::Server {
            ask(cluster, target, upgrade, &plan, request).await?;
        }
        announce(&format!("{key} would be rolled back"), &[], cluster.dry_run());
        return Ok(None);
    }
    let question = if plan.restore.is_some() { "Restore the backup, and go back?" } else { "Go back?" };
    if !(request.confirm)(question)? {
        return Err(declined("that takes the answer yes, or --yes").into());
    }
    let id = ask(cluster, target, upgrade, &plan, request).await?;
    let id = status.rollback.map_or(id, |stuck| stuck.id);
    announce(
        &format!("{key} is asked to roll back: {id}"),
        &[format!("Follow it with: {}", words::command("status", &key, ""))],
        DryRun::None,
    );
    Ok(Some(Followed::new(&target.stored, id)))
}

/// The plan or the reason against it, from as much as the person may read.
async fn survey(
    cluster: &Cluster,
    target: &Target,
) -> anyhow::Result<(Stored, Result<RollbackPlan, String>)> {
    if let Some(reason) = &target.workloads_forbidden {
        anyhow::bail!("{reason}");
    }
    let (mut stored, policies) = (target.stored.clone(), target.policies.clone().unwrap_or_default());
    loop {
        let planned = match plan(&rollout::current(&stored, &policies, Timestamp::now()), Asker::Person) {
            Ok(plan) => Ok(plan),
            Err(Obstacle::Found(why)) => Err(why),
            Err(Obstacle::Unread(lookups)) => {
                cluster.look_up(&mut stored, &lookups).await?;
                continue;
            }
        };
        return Ok((stored, planned));
    }
}

/// Returns the id of the rollback that the request starts.
async fn ask(
    cluster: &Cluster,
    target: &Target,
    upgrade: RolloutId,
    plan: &RollbackPlan,
    request: &Request<'_>,
) -> anyhow::Result<RolloutId> {
    let asked = RollbackRequest {
        id: upgrade,
        uid: target.rollout()?.metadata.uid.clone().unwrap_or_default(),
        reason: request.reason.clone(),
        by: None,
        requested_at: Some(Timestamp::now()),
        no_restore: plan.restore.is_none(),
    };
    let key = target.key();
    let rollouts = cluster.api(Kind::Rollout, Some(&key.namespace));
    let stored = written(rollouts.patch(&key.name, &json!({"spec": {"rollback": asked}})).await)?;
    if stored["spec"]["rollback"]["by"].is_null() {
        let why = "no webhook has vouched for the request, so it is ignored. Apply the manifests and CRDs of this release";
        return Err(Declined(format!("{key} is not rolled back: {why}")).into());
    }
    Ok(asked.rollout_id())
}
