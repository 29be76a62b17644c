//! A job in AWX, as far as it takes to follow one.

use serde::{Deserialize, Serialize};

/// AWX puts both on the pod of each job.
pub const JOB_POD_LABELS: [&str; 2] = ["ansible-awx", "ansible-awx-job-id"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TemplateId(pub u64);

/// Jobs of every kind share one rising sequence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AwxJob {
    pub id: JobId,
    #[serde(rename = "type")]
    pub kind: JobKind,
    pub status: JobStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum JobKind {
    Job,
    /// What a template with slices launches.
    WorkflowJob,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum JobStatus {
    New,
    Pending,
    Waiting,
    Running,
    Successful,
    Failed,
    Error,
    Canceled,
}

impl AwxJob {
    /// Below `/api/v2/`.
    pub fn path(&self) -> String {
        format!("{}s/{}/", self.kind, self.id.0)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.status, JobStatus::Failed | JobStatus::Error | JobStatus::Canceled)
    }

    pub fn is_over(&self) -> bool {
        self.status == JobStatus::Successful || self.has_failed()
    }
}
