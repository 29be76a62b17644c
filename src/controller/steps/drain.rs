//! `Drain`'s dealings with AWX, one look at a time.
//!
//! A node is disabled only once it is in the stored state, and leaves that state only once it is enabled or
//! gone. So after a crash at any point the stored state names every node that has to be enabled.

use jiff::Timestamp;

use crate::{
    awx_api::{Caller, Error, Instance, Node, Pods, Result},
    cluster::Cluster,
    controller::progress::Progress,
    model::{ControlNode, Drain, DrainStage, Stored},
    rollout::DrainStep,
};

/// Checks that it can drain, or closes the nodes and counts their jobs.
pub async fn work(cluster: &Cluster, stored: &Stored, step: &mut DrainStep, now: Timestamp) -> Progress {
    let Some(drain) = &mut step.0 else { return Progress::None };
    let (instance, before) = (Instance::find(cluster, &stored.awx, Caller::InCluster), drain.clone());
    *drain = before.clone().without_last_look();
    let outcome = match drain.stage {
        DrainStage::Checking if stored.web_deployments().all(|web| web.ready_replicas == 0) => {
            drain.checks_without_web = Some(before.checks_without_web.unwrap_or(0).saturating_add(1));
            Err(Error::NoWebPod)
        }
        DrainStage::Checking => {
            let checked = async { instance.await?.client().await?.preflight().await }.await;
            checked.map(|()| drain.stage = DrainStage::Ready)
        }
        // An error is unknown, never idle.
        DrainStage::Waiting => async { look(&instance.await?, &mut drain.nodes).await }.await.map(|look| {
            drain.jobs = Some(look.jobs);
            drain.idle_since = look.is_idle().then(|| before.idle_since.unwrap_or(now));
        }),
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

/// Enables the nodes again, and returns whether that is done.
pub async fn undo(cluster: &Cluster, stored: &Stored, drain: &mut Drain) -> bool {
    let outcome = async {
        let instance = Instance::find(cluster, &stored.awx, Caller::InCluster).await?;
        instance.restore(&mut drain.nodes).await?;
        let is_meant_to_run = stored.web_deployments().any(|web| web.replicas > 0);
        if is_meant_to_run { check_health(&instance).await } else { Ok(()) }
    };
    let error = outcome.await.err();
    drain.error = error.as_ref().map(Error::to_string);
    // An upgrade that went on because its drain could not start must be able to end.
    drain.nodes.is_empty() && error.is_none_or(|error| error.is_misconfiguration())
}

struct Look {
    jobs: u64,
    /// Whether every control node was disabled before the jobs were counted.
    was_closed: bool,
}

impl Look {
    fn is_idle(&self) -> bool {
        self.was_closed && self.jobs == 0
    }
}

async fn look(instance: &Instance<'_>, stored: &mut Vec<ControlNode>) -> Result<Look> {
    let client = instance.client().await?;
    let nodes = client.control_nodes().await?;
    client.disable(enlist(stored, &nodes, &instance.pods)).await?;
    Ok(Look { jobs: client.count_jobs(&nodes).await?, was_closed: nodes.iter().all(|node| !node.enabled) })
}

/// Adds the enabled nodes that are new to `stored`, and returns those that were in it already.
fn enlist(stored: &mut Vec<ControlNode>, nodes: &[Node], pods: &Pods) -> Vec<Node> {
    let mut known = Vec::new();
    for node in nodes.iter().filter(|node| node.enabled) {
        let Node { id, hostname, .. } = node.clone();
        match stored.iter_mut().find(|ours| ours.hostname == hostname) {
            Some(ours) => {
                // A node that missed its heartbeats comes back enabled, under a new id.
                ours.id = id;
                ours.elsewhere &= !pods.contains(&hostname);
                known.push(node.clone());
            }
            None => stored.push(ControlNode { id, elsewhere: !pods.contains(&hostname), hostname }),
        }
    }
    known
}

/// A node that is disabled by now is an administrator's doing, and counts as healthy.
async fn check_health(instance: &Instance<'_>) -> Result<()> {
    let client = instance.client().await?;
    client.ping().await?;
    client.require_superuser().await?;
    let nodes = client.control_nodes().await?;
    let is_ready = |pod: &str| nodes.iter().any(|node| node.hostname == pod && node.is_ready());
    instance
        .pods
        .tasks()
        .find(|pod| !is_ready(pod))
        .map_or(Ok(()), |pod| Err(Error::NotReady(pod.to_owned())))
}
