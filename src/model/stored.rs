//! Everything that a cluster holds about one instance.

use std::sync::Arc;

use super::{
    Awx, AwxRollout, DoorPass, Migration, OperatorVersion, RollbackRequest, RolloutStatus, StringMap,
    Surroundings, Workload, image_version,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    pub awx: Arc<Awx>,
    pub rollout: Option<Arc<AwxRollout>>,
    /// Its Deployments and StatefulSets.
    pub workloads: Vec<Arc<Workload>>,
    /// Only the controller reads these.
    pub migrations: Vec<Arc<Migration>>,
    /// And these.
    pub cron_jobs: Vec<Arc<Workload>>,
    pub namespace_labels: Arc<StringMap>,
    /// Empty until the checks of an upgrade ask for something.
    pub surroundings: Surroundings,
}

impl Stored {
    /// Its `AWXRollout`, unless that is an earlier instance's.
    pub fn own_rollout(&self) -> Option<&AwxRollout> {
        self.rollout.as_deref().filter(|rollout| rollout.belongs_to(&self.awx))
    }

    pub fn status(&self) -> Option<&RolloutStatus> {
        self.own_rollout()?.status.as_ref()
    }

    /// The request in its `AWXRollout`, if the webhook has seen it written to this very object.
    pub fn rollback_request(&self) -> Option<&RollbackRequest> {
        let AwxRollout { metadata, spec, .. } = self.own_rollout()?;
        spec.rollback.as_ref().filter(|request| {
            metadata.uid.as_ref() == Some(&request.uid)
                && request.by.is_some()
                && metadata.deletion_timestamp.is_none()
        })
    }

    pub fn new_door_pass(&self) -> Option<&DoorPass> {
        self.status()?.new_door_pass()
    }

    pub fn deployments(&self) -> impl Iterator<Item = &Workload> {
        self.workloads.iter().map(Arc::as_ref).filter(|workload| workload.is_deployment())
    }

    /// The Deployments whose pods answer AWX's API.
    pub fn web_deployments(&self) -> impl Iterator<Item = &Workload> {
        self.deployments().filter(|deployment| deployment.serves_api())
    }

    /// The tag or digest of the AWX image in the web pods' template, unless a pause keeps that from them.
    pub fn web_image_version(&self) -> Option<&str> {
        image_version(self.web_deployments().find(|web| !web.holds_a_template())?.image.as_deref()?)
    }

    /// The version of the operator that wrote the serving pods. `None` if there is no sign of an install.
    pub fn deployed_version(&self) -> Option<OperatorVersion> {
        if self.deployments().next().is_none() && self.awx.status.version.is_none() {
            return None;
        }
        let serving = self.deployments().filter(|deployment| !deployment.holds_a_template());
        let versions = serving.filter_map(|deployment| deployment.operator_version.clone());
        let oldest = versions.reduce(|oldest, next| if next.is_older_than(&oldest) { next } else { oldest });
        Some(oldest.or_else(|| self.awx.operator_version()).unwrap_or_default())
    }

    /// The AWX image that runs and the one that a paused Deployment holds, if they differ.
    pub fn held_image<'a>(&'a self, paused: &'a Workload) -> Option<(&'a str, &'a str)> {
        self.running_image(paused).zip(paused.image.as_deref()).filter(|(running, held)| running != held)
    }

    /// The image that a workload's pods run.
    pub fn running_image<'a>(&'a self, workload: &'a Workload) -> Option<&'a str> {
        match workload.holds_a_template() {
            // Release 0.1 did not note it. The operator's status has it only until its run ends.
            true => workload.serving_image.as_deref().or(self.awx.status.image.as_deref()),
            false => workload.image.as_deref(),
        }
    }
}
