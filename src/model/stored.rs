//! Everything that a cluster holds about one instance.

use std::sync::Arc;

use super::{Awx, AwxRollout, Entry, RolloutStatus, StringMap, Workload};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    pub awx: Arc<Awx>,
    pub rollout: Option<Arc<AwxRollout>>,
    /// Its Deployments and StatefulSets.
    pub workloads: Vec<Arc<Workload>>,
    pub namespace_labels: Arc<StringMap>,
}

impl Stored {
    /// Its `AWXRollout`, unless that is an earlier instance's.
    pub fn own_rollout(&self) -> Option<&AwxRollout> {
        self.rollout.as_deref().filter(|rollout| rollout.belongs_to(&self.awx))
    }

    pub fn status(&self) -> Option<&RolloutStatus> {
        self.own_rollout()?.status.as_ref()
    }

    /// The run that has passed the door since the controller last looked.
    pub fn new_entry(&self) -> Option<&Entry> {
        let status = self.status()?;
        status.observed.entry.as_ref().filter(|entry| Some(&entry.request) != status.last_entry.as_ref())
    }

    pub fn deployments(&self) -> impl Iterator<Item = &Workload> {
        self.workloads.iter().map(Arc::as_ref).filter(|workload| workload.is_deployment())
    }
}
