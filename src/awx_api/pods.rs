//! An instance's web and task pods. A task pod registers with AWX under its own name.

use serde_json::Value;

use super::Result;
use crate::{
    cluster::{Cluster, Kind},
    model::{InstanceKey, Role, WorkloadKind, operator},
};

pub struct Pods(pub(super) Vec<Pod>);

pub(super) struct Pod {
    name: String,
    runs_jobs: bool,
    serves_api: bool,
    is_ready: bool,
    /// Terminating, or evicted.
    is_leaving: bool,
    mount_path: Option<String>,
}

impl Pods {
    pub(super) async fn of(cluster: &Cluster, instance: &InstanceKey) -> Result<Self> {
        let (managed_by, part_of) = (operator::MANAGED_BY_LABEL, operator::PART_OF_LABEL);
        let labels = format!("{managed_by}={},{part_of}={}", operator::MANAGER, instance.name);
        let pods = cluster.api(Kind::Pod, Some(&instance.namespace));
        Ok(Self(pods.list(&labels, |pod| Pod::read(&pod, &instance.name)).await?))
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|pod| pod.name == name)
    }

    pub(super) fn stays(&self, name: &str) -> bool {
        self.staying().any(|pod| pod.name == name)
    }

    /// The names of the task pods that are not on their way out.
    pub fn tasks(&self) -> impl Iterator<Item = &str> {
        self.staying().filter(|pod| pod.runs_jobs).map(|pod| pod.name.as_str())
    }

    pub(super) fn ready_web_pod(&self) -> Option<&str> {
        Some(&self.serving()?.name)
    }

    /// The `ingress_path` that the API is served under.
    pub(super) fn mount_path(&self) -> Option<&str> {
        self.serving()?.mount_path.as_deref()
    }

    fn staying(&self) -> impl Iterator<Item = &Pod> {
        self.0.iter().filter(|pod| !pod.is_leaving)
    }

    fn serving(&self) -> Option<&Pod> {
        self.staying().find(|pod| pod.serves_api && pod.is_ready)
    }
}

impl Pod {
    /// `None` unless one of the instance's Deployments made it.
    pub(super) fn read(pod: &Value, instance: &str) -> Option<Self> {
        let (metadata, status) = (&pod["metadata"], &pod["status"]);
        let replica_set = items(&metadata["ownerReferences"]).find(|owner| owner["kind"] == "ReplicaSet")?;
        let (deployment, _hash) = replica_set["name"].as_str()?.rsplit_once('-')?;
        let role = Role::of(WorkloadKind::Deployment, deployment, instance)?;
        let mut variables = items(&pod["spec"]["containers"]).flat_map(|container| items(&container["env"]));
        let mount_path = variables.find(|variable| variable["name"] == "UWSGI_MOUNT_PATH");
        Some(Self {
            name: metadata["name"].as_str()?.to_owned(),
            runs_jobs: role == Role::Task,
            serves_api: role == Role::Web || deployment == instance,
            is_ready: items(&status["conditions"]).any(|c| c["type"] == "Ready" && c["status"] == "True"),
            is_leaving: !metadata["deletionTimestamp"].is_null()
                || matches!(status["phase"].as_str(), Some("Failed" | "Succeeded")),
            mount_path: mount_path.and_then(|variable| variable["value"].as_str()).map(str::to_owned),
        })
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
