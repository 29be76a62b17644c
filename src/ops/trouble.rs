//! What is wrong with an instance, and what its pods and its operator show of the cause.

use jiff::Timestamp;
use serde_json::Value;

use super::{Target, words};
use crate::{
    cluster::{Cluster, Kind},
    model::{
        Duration, Lookup, ObjectKind, Rolling, RolloutStatus, Run, StepState, Stored, Workload, operator,
        without_password,
    },
    rollout,
    upgrade::operators_of,
};

/// A container that waits for one of these will not start by itself.
const PULL_FAILURES: [&str; 4] =
    ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
/// A pod has these for a moment on its way up.
const PASSING: [&str; 2] = ["ContainerCreating", "PodInitializing"];
/// During a rollout a pod may crash, or wait for a node, for that long.
const STARTUP: Duration = Duration::from_secs(5 * 60);
const PODS_SHOWN: usize = 3;

#[derive(Default)]
pub struct Trouble {
    /// Sentences, the worst first.
    pub failures: Vec<String>,
    pub causes: Vec<Cause>,
}

pub struct Cause {
    pub text: String,
    /// It shows more.
    pub command: String,
    pub purpose: &'static str,
}

impl Trouble {
    /// What may not be read gives no cause.
    pub async fn find(cluster: &Cluster, target: &Target) -> Self {
        let (mut stored, key) = (target.stored.clone(), target.key());
        let is_rolling = stored.status().is_some_and(|status| status.rolling.is_some());
        let labels = match stored.status().and_then(RolloutStatus::unreleased_rollback) {
            // It waits for its own Job, and not for the pods that it is going to replace.
            Some(rollback) => rollback.job(&key.name).map(|(_, job)| format!("job-name={job}")),
            None => (is_rolling || stored.workloads.iter().any(|workload| !workload.is_rolled))
                .then(|| format!("{}={},!job-name", operator::PART_OF_LABEL, key.name)),
        };
        let mut pods = Vec::new();
        if let Some(labels) = labels {
            pods = cluster.api(Kind::Pod, Some(&key.namespace)).list(&labels, Some).await.unwrap_or_default();
        }
        if is_rolling {
            cluster.look_up(&mut stored, &[Lookup::All(ObjectKind::Deployment)]).await.ok();
        }
        Self::of(&stored, &pods, Timestamp::now())
    }

    pub(super) fn of(stored: &Stored, pods: &[Value], now: Timestamp) -> Self {
        let Some(status) = stored.status() else { return Self::default() };
        let is_under_way =
            (status.rolling.is_some() || status.rollback.is_some()) && status.failed_step().is_none();
        let mut causes =
            Vec::from_iter(pods.iter().filter_map(|pod| of_pod(pod, is_under_way, now)).take(PODS_SHOWN));
        let rolling = status.rolling.as_ref().filter(|_| status.unreleased_rollback().is_none());
        causes.extend(rolling.and_then(|rolling| of_operator(stored, rolling)));

        // A rollout takes AWX down on its way. So does a rollback, but that may follow an outage and take long.
        let is_going_well = is_under_way && causes.is_empty();
        let failures = [
            outage(stored).filter(|_| !is_going_well || status.unreleased_rollback().is_some()),
            failure(status).or_else(|| {
                (is_under_way && !is_going_well).then(|| format!("The {} is stuck.", noun(status)))
            }),
            unfinished(status),
            rollout::unreadable(status),
        ];
        Self { failures: failures.into_iter().flatten().collect(), causes }
    }
}

fn outage(stored: &Stored) -> Option<String> {
    let lacks_pods = |it: &&Workload| {
        it.replicas > 0 && it.ready_replicas == 0 || rollout::is_left_at_zero(&stored.awx, it)
    };
    let worst = stored.deployments().filter(lacks_pods).max_by_key(|deployment| deployment.serves_api())?;
    let effect = if worst.serves_api() { "AWX is down" } else { "AWX runs no jobs" };
    let state = if worst.replicas == 0 { "is scaled to zero" } else { "has no pod that is ready" };
    Some(format!("{effect}: Deployment/{} {state}.", worst.name))
}

fn failure(status: &RolloutStatus) -> Option<String> {
    if let Some(step) = status.failed_step() {
        return Some(format!("The {} has stalled. {}", noun(status), step.failure()));
    }
    let is_held = status.pending.is_some() && status.rolling.is_none() && status.rollback.is_none();
    let step = status.steps.iter().find(|step| is_held && step.state == StepState::Failed)?;
    Some(format!("The {} cannot start. {}", noun(status), step.failure()))
}

fn unfinished(status: &RolloutStatus) -> Option<String> {
    let left =
        status.unfinished.as_ref().filter(|_| status.rolling.is_none() && status.rollback.is_none())?;
    let version = &left.revision.operator_version;
    Some(format!("A rollout under operator {version} did not complete, and the pods may have parts of it."))
}

fn noun(status: &RolloutStatus) -> &'static str {
    let id = status.rolling.as_ref().map(|it| &it.id).or(status.pending.as_ref().map(|it| &it.id));
    match id.and_then(|id| status.plan_of(id)) {
        _ if status.running.is_none() => "first install",
        _ if status.rollback.is_some() => "rollback",
        Some(_) => "upgrade",
        None => "rollout",
    }
}

/// The kubelet's own messages are left out: they quote an image with its password.
fn of_pod(pod: &Value, is_under_way: bool, now: Timestamp) -> Option<Cause> {
    let created = pod["metadata"]["creationTimestamp"].as_str().and_then(|time| time.parse().ok());
    let may_be_starting = is_under_way && created.is_none_or(|created| now < STARTUP.after(created));
    let (name, status) = (pod["metadata"]["name"].as_str()?, &pod["status"]);
    let place = format!("{name} -n {}", pod["metadata"]["namespace"].as_str()?);
    let described = |what: String| Cause {
        text: format!("Pod/{name} {what}."),
        command: format!("kubectl describe pod {place}"),
        purpose: "see its Events",
    };
    let lists =
        ["initContainerStatuses", "containerStatuses"].into_iter().filter_map(|list| status[list].as_array());
    let mut waiting = lists.flatten().filter_map(|container| {
        Some((
            container,
            container["state"]["waiting"]["reason"].as_str().filter(|it| !PASSING.contains(it))?,
        ))
    });
    let condition = |kind: &str| {
        status["conditions"].as_array()?.iter().find(|it| it["type"] == kind && it["status"] == "False")
    };
    Some(match waiting.next() {
        _ if pod["metadata"]["deletionTimestamp"].is_string() || status["phase"] == "Succeeded" => {
            return None;
        }
        Some((container, reason)) if PULL_FAILURES.contains(&reason) => {
            described(format!("cannot pull {} ({reason})", without_password(container["image"].as_str()?)))
        }
        _ if may_be_starting => return None,
        Some((container, "CrashLoopBackOff")) => {
            let container = container["name"].as_str()?;
            let command = format!("kubectl logs {place} -c {container} --previous");
            Cause {
                command,
                purpose: "see why it ends",
                ..described(format!("keeps crashing in the container {container}"))
            }
        }
        Some((container, reason)) => {
            described(format!("cannot start the container {} ({reason})", container["name"].as_str()?))
        }
        None => match condition("PodScheduled") {
            Some(unscheduled) => {
                let why = unscheduled["message"].as_str().unwrap_or("no node fits").trim_end_matches('.');
                described(format!("has no node: {why}"))
            }
            // It waits for the migration, however long that takes.
            None if is_under_way => return None,
            None => condition("Ready").map(|_| described("is not ready".to_owned()))?,
        },
    })
}

fn of_operator(stored: &Stored, rolling: &Rolling) -> Option<Cause> {
    let text = match rolling.run {
        // It also fails, or gives up, on a migration that has.
        _ if rolling.migration_has_failed => return None,
        Run::Entered if stored.awx.status.has_failed() => {
            "The operator's last run has failed. It tries again by itself."
        }
        Run::Entered if rolling.stalled => "The operator's run does not end.",
        Run::Awaited if rolling.stalled => "The operator has not started a run.",
        _ => return None,
    };
    let own = operators_of(stored).unwrap_or_default().first().map(|deployment| &deployment["metadata"]);
    let part = |field| own.and_then(|metadata| metadata[field].as_str());
    let name = part("name").unwrap_or("awx-operator-controller-manager");
    let namespace = part("namespace").unwrap_or(&stored.awx.metadata.namespace);
    let command =
        format!("kubectl logs deployment/{name} -n {namespace} -c {} --tail=200", operator::CONTAINER);
    Some(Cause { text: text.to_owned(), command, purpose: "read the operator's log" })
}

impl Cause {
    pub(super) fn offer(&self) -> words::Offer {
        (self.command.clone(), self.purpose)
    }
}
