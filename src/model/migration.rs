//! The Job in which the operator, from 2.13.0, migrates AWX's schema. It stays for as long as the AWX does.

use serde_json::Value;

use super::{InstanceKey, OperatorVersion, Workload, WorkloadKind};

#[derive(Clone, Debug, PartialEq)]
pub struct Migration {
    pub name: String,
    pub instance: InstanceKey,
    pub operator_version: Option<OperatorVersion>,
    pub image: Option<String>,
    pub state: MigrationState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MigrationState {
    /// Also while Kubernetes retries a pod that has failed.
    Running,
    Succeeded,
    Failed,
}

impl Migration {
    /// `None` for any other Job.
    pub fn read(job: &Value) -> Option<Self> {
        let Workload { name, instance, operator_version, image, .. } =
            Workload::summarize(WorkloadKind::Job, job)?;
        Some(Self { name, instance, operator_version, image, state: MigrationState::of(job) })
    }
}

impl MigrationState {
    pub fn of(job: &Value) -> Self {
        let has = |kind: &str| {
            let mut conditions = job["status"]["conditions"].as_array().into_iter().flatten();
            conditions.any(|condition| condition["type"] == kind && condition["status"] == "True")
        };
        match () {
            () if has("Failed") => Self::Failed,
            () if has("Complete") => Self::Succeeded,
            () => Self::Running,
        }
    }
}
