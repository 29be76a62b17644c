//! `Drain`'s dealings with AWX, one look at a time. `awx_api` knows which writes take a node out.

use super::visit::Visit;
use crate::{
    awx_api::{Error, Result},
    controller::progress::Progress,
    model::{Drain, DrainStage},
    rollout::DrainStep,
};

/// Checks that it can drain, or takes the nodes out and counts their jobs.
pub async fn work(visit: &mut Visit<'_>, step: &mut DrainStep) -> Progress {
    let Some(drain) = &mut step.0 else { return Progress::None };
    let before = drain.clone();
    *drain = before.clone().without_last_look();
    let outcome = match drain.stage {
        DrainStage::Checking if visit.stored.web_deployments().all(|web| web.ready_replicas == 0) => {
            drain.checks_without_web = Some(before.checks_without_web.unwrap_or(0).saturating_add(1));
            Err(Error::NoWebPod)
        }
        DrainStage::Checking => check(visit).await.map(|()| drain.stage = DrainStage::Ready),
        DrainStage::Waiting => look(visit, drain, &before).await,
        DrainStage::Ready | DrainStage::Finished | DrainStage::Restoring => {
            *drain = before;
            return Progress::None;
        }
    };
    drain.error = outcome.err().map(|error| error.to_string());
    if (drain.stage, &drain.nodes) == (before.stage, &before.nodes) {
        Progress::Polled
    } else {
        Progress::Made
    }
}

async fn check(visit: &mut Visit<'_>) -> Result<()> {
    let client = visit.log_in(&visit.awx().await?).await?;
    client.control_plane().await?;
    client.check_may_write().await
}

/// An error is unknown, never idle.
async fn look(visit: &mut Visit<'_>, drain: &mut Drain, before: &Drain) -> Result<()> {
    let awx = visit.awx().await?;
    let client = visit.log_in(&awx).await?;
    let plane = client.control_plane().await?;
    let plan = plane.take_out(&mut drain.nodes, |hostname| awx.pods.contains(hostname));
    client.write_all(plan.writes).await?;
    let jobs = client.count_jobs(&plane.nodes).await?;
    drain.jobs = Some(jobs);
    // It must have been closed before the jobs were counted.
    drain.idle_since = (plane.is_closed() && jobs == 0).then(|| before.idle_since.unwrap_or(visit.now));
    plan.obstacle.map_or(Ok(()), Err)
}

/// Puts the nodes back, and returns whether AWX shows that.
pub async fn undo(visit: &mut Visit<'_>, drain: &mut Drain) -> bool {
    let outcome = async {
        let awx = visit.awx().await?;
        awx.forget_gone(&mut drain.nodes);
        if drain.nodes.is_empty() {
            return Ok(());
        }
        let client = visit.log_in(&awx).await?;
        let plan = client.control_plane().await?.put_back(&mut drain.nodes);
        client.write_all(plan.writes).await?;
        plan.obstacle.map_or(Ok(()), Err)
    };
    drain.error = outcome.await.err().map(|error| error.to_string());
    drain.nodes.is_empty()
}
