//! Finding out what an instance runs: from its status, else its mirror annotation, else its objects.

use crate::{
    model::{Ledger, OperatorVersion, Revision, Stored, annotation},
    policy::Settings,
};

impl Ledger {
    /// What has been written down. Empty for an instance that the guard has not met.
    pub(super) fn remembered(stored: &Stored) -> Self {
        let status = stored.status();
        let mut ledger = match status.filter(|status| status.phase.is_some() || status.running.is_some()) {
            Some(status) => Self {
                counter: status.counter,
                running: status.running.clone(),
                rolling: status.rolling.clone(),
                drain: status.drain.clone(),
                covered: status.covered.clone(),
            },
            None => {
                let mirror = stored.awx.annotation(annotation::RUNNING);
                mirror.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
            }
        };
        if ledger.running.is_none() && ledger.rolling.is_none() {
            ledger.running = status.and_then(|status| status.observed.baseline.clone());
        }
        ledger
    }

    /// What runs, given what is remembered and what can be seen. `None` during a first install.
    pub(super) fn running_in(&self, stored: &Stored, settings: &Settings) -> Option<Revision> {
        let deployed = deployed_version(stored)?;
        let is_moving = self.rolling.is_some() || stored.new_entry().is_some();
        match &self.running {
            None if is_moving => None,
            // Without a door the guard sees no run, so what is stored is all that it can know.
            Some(_) if !stored.awx.can_be_held() => Some(Revision::of(settings, &deployed)),
            None => Some(Revision::of(settings, &deployed)),
            Some(running) if !is_moving && was_upgraded_unseen(stored, running, &deployed) => {
                Some(running.clone().at(&deployed))
            }
            Some(running) => Some(running.clone()),
        }
    }
}

/// The version of the operator that wrote the serving pods. `None` if there is nothing to restart yet.
pub(super) fn deployed_version(stored: &Stored) -> Option<OperatorVersion> {
    if stored.deployments().next().is_none() && stored.awx.status.version.is_none() {
        return None;
    }
    let serving = stored.deployments().filter(|deployment| !deployment.holds_a_template());
    let versions = serving.filter_map(|deployment| deployment.operator_version.clone());
    let oldest = versions.reduce(|oldest, next| if next.is_older_than(&oldest) { next } else { oldest });
    Some(oldest.or_else(|| stored.awx.operator_version()).unwrap_or_default())
}

/// Happens while the webhooks are removed or only warn. Holding the operator then would protect nothing.
fn was_upgraded_unseen(stored: &Stored, running: &Revision, deployed: &OperatorVersion) -> bool {
    // After a cancelled rollout the same id waits again, unless the old operator has come back meanwhile.
    let was_cancelled = stored.status().map(|status| &status.observed).is_some_and(|observed| {
        observed.entry.as_ref().is_some_and(|entry| entry.revision.operator_version.admits(deployed))
            && observed.operator_version.as_ref() != Some(&running.operator_version)
    });
    running.operator_version.is_older_than(deployed)
        && stored.deployments().any(|deployment| !deployment.holds_a_template())
        && !was_cancelled
}
