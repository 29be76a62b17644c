//! A drain's dealings with AWX, one step at a time.
//!
//! A node is disabled only once it is in the stored state, and leaves that state only once it is enabled or
//! gone. So after a crash at any point the stored state names every node that has to be enabled.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    awx_api::{Caller, Error, Instance, Node, Pods, Result},
    cluster::Cluster,
    model::{Awx, ControlNode, Drain, DrainStage, Workload},
};

/// Takes one step from the stored `drain`, and returns the state to store next: `None` once it is over.
pub async fn work(
    cluster: &Cluster,
    awx: &Awx,
    workloads: &[Arc<Workload>],
    drain: &Drain,
    now: Timestamp,
) -> Option<Drain> {
    let instance = Instance::find(cluster, awx, Caller::InCluster);
    let mut next = drain.clone();
    let outcome = match drain.stage {
        DrainStage::Checking | DrainStage::Ready => {
            let outcome = async { instance.await?.client().await?.preflight().await }.await;
            next.stage = if outcome.is_ok() { DrainStage::Ready } else { DrainStage::Checking };
            outcome
        }
        DrainStage::Waiting => {
            // An error is unknown, never idle.
            (next.jobs, next.idle_since) = (None, None);
            let look = async { look(&instance.await?, &mut next.nodes).await }.await;
            look.map(|look| {
                next.jobs = Some(look.jobs);
                next.idle_since = look.is_idle().then(|| drain.idle_since.unwrap_or(now));
            })
        }
        DrainStage::Finished => return Some(next),
        DrainStage::Restoring => {
            let outcome = async { restore(&instance.await?, workloads, &mut next.nodes).await }.await;
            // An upgrade that went on because its drain could not start must be able to end.
            if next.nodes.is_empty() && outcome.as_ref().err().is_none_or(Error::is_misconfiguration) {
                return None;
            }
            outcome
        }
    };
    next.error = outcome.err().map(|error| error.to_string());
    Some(next)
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

async fn restore(
    instance: &Instance<'_>,
    workloads: &[Arc<Workload>],
    stored: &mut Vec<ControlNode>,
) -> Result<()> {
    instance.restore(stored).await?;
    let is_meant_to_run = workloads.iter().any(|workload| workload.serves_api() && workload.replicas > 0);
    if is_meant_to_run { check_health(instance).await } else { Ok(()) }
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
