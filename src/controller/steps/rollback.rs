//! A rollback's dealings with its Jobs and AWX's pods, one look at a time.

use serde_json::Value;

use super::{drain, visit::Visit};
use crate::{
    cluster::{Kind, Result},
    controller::progress::Progress,
    model::{InstanceKey, JobState, RestoreTask, Rollback, RollbackStage, WorkloadKind},
    rollout::{
        DrainStep,
        rollback::{
            job::{self, Ids},
            way_back::later_migrations,
        },
    },
};

const JOB: Kind = Kind::Workload(WorkloadKind::Job);

pub async fn work(visit: &mut Visit<'_>, rollback: &mut Rollback) -> Progress {
    let mut stage = rollback.stage.clone();
    let outcome = match &mut stage {
        RollbackStage::Draining => {
            let mut step = DrainStep(rollback.drain.take());
            let progress = drain::work(visit, &mut step).await;
            rollback.drain = step.0;
            return progress;
        }
        RollbackStage::Checking { job } | RollbackStage::Restoring { job, .. } => {
            look(visit, rollback, job).await
        }
        RollbackStage::Stopping { pods_left } => {
            *pods_left = None;
            stop(visit, rollback).await.map(|pods| *pods_left = Some(pods))
        }
        _ => Ok(()),
    };
    rollback.problem = outcome.err().map(|error| format!("the guard {error}"));
    if std::mem::replace(&mut rollback.stage, stage) == rollback.stage {
        Progress::Polled
    } else {
        Progress::Made
    }
}

async fn look(visit: &Visit<'_>, rollback: &Rollback, state: &mut JobState) -> Result<()> {
    let key = visit.stored.awx.key();
    let Some((task, name)) = rollback.job(&key.name) else { return Ok(()) };
    let Some(found) = visit.cluster.api(JOB, Some(&key.namespace)).get(&name).await? else {
        *state = match state {
            JobState::Wanted if !rollback.is_wanted(visit.stored) => JobState::Wanted,
            JobState::Wanted => match create(visit, rollback).await {
                Err(error) if error.is_refusal() && task == RestoreTask::Check => {
                    JobState::Declined(format!(
                        "the guard {error}. It needs the role awx-guard-restore, which the chart's restoreAccess binds"
                    ))
                }
                created => created.map(|()| job::state(&Value::Null, &[]))?,
            },
            _ => JobState::CutOff("it was deleted".to_owned()),
        };
        return Ok(());
    };
    let pods =
        visit.cluster.api(Kind::Pod, Some(&key.namespace)).list(&format!("job-name={name}"), Some).await?;
    *state = job::state(&found, &pods);
    Ok(())
}

async fn create(visit: &Visit<'_>, rollback: &Rollback) -> Result<()> {
    let InstanceKey { namespace, name } = &visit.stored.awx.key();
    let (jobs, pods) =
        (visit.cluster.api(JOB, Some(namespace)), visit.cluster.api(Kind::Pod, Some(namespace)));
    // Their pods would keep the backups' volume on their nodes.
    let selector = job::labels(name).map(|(label, value)| format!("{label}={value}")).join(",");
    for earlier in pods.list(&selector, |pod| job::kept_running(&pod)).await? {
        jobs.delete(&earlier).await?;
    }
    let found = visit.cluster.api(Kind::Namespace, None).get(namespace).await?.unwrap_or_default();
    let has_range = found["metadata"]["annotations"]["openshift.io/sa.scc.uid-range"].is_string();
    let ids = if has_range { Ids::Assigned } else { Ids::Own };
    let Some((manifest, notice)) = job::manifest(rollback, &visit.settings, ids) else { return Ok(()) };
    if let Some(notice) = notice {
        visit.cluster.publish(visit.stored, &notice).await;
    }
    jobs.create(manifest, false).await.map(drop)
}

/// Deletes the upgrade's migration Jobs. Returns how many pods may still use the database.
async fn stop(visit: &Visit<'_>, rollback: &Rollback) -> Result<usize> {
    let key = visit.stored.awx.key();
    for job in later_migrations(visit.stored, &rollback.plan.to) {
        visit.cluster.api(JOB, Some(&key.namespace)).delete(&job.name).await?;
    }
    visit.cluster.count_awx_pods(&key).await
}
