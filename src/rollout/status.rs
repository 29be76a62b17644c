//! An instance's next status: its record, and what follows from that.

use super::{
    columns::columns, conditions::conditions, instance::Instance, stored, undo::Undo,
    workloads::is_left_at_zero,
};
use crate::{
    model::{Finding, Phase, Pin, RolloutStatus},
    overlay,
};

pub fn status(instance: &Instance, earlier: &RolloutStatus, findings: Vec<Finding>) -> RolloutStatus {
    let mut status = stored::write(instance.record(), earlier);
    status.pin = Some(if instance.is_enforced { instance.settings.pin() } else { Pin::Off });
    let healthy_since =
        earlier.healthy_since.filter(|_| stored::read(instance.stored).running == status.running);
    status.healthy_since = is_healthy(instance, &status).then(|| healthy_since.unwrap_or(instance.now));
    status.last_door_pass = earlier.observed.door_pass.as_ref().map(|pass| pass.request.clone());
    let skipped = instance.stored.workloads.iter().flat_map(|workload| {
        overlay::skipped(workload.overlay.as_deref())
            .into_iter()
            .map(|what| format!("{}: {what}", workload.name))
    });
    status.skipped = skipped.collect();
    status.findings = findings;
    // A new `AWXRollout` starts at 1.
    status.observed_generation =
        instance.stored.own_rollout().map_or(Some(1), |rollout| rollout.metadata.generation);
    status.columns = Some(columns(&status));
    status.conditions = conditions(instance, &status, &earlier.conditions);
    status
}

/// What later waves wait for.
fn is_healthy(instance: &Instance, status: &RolloutStatus) -> bool {
    let (record, stored) = (instance.record(), instance.stored);
    record.running.is_some()
        && record.unfinished.is_none()
        // It has the new operator, and has not borne its upgrade.
        && record.rolled_back.is_none()
        && !status.phase.is_some_and(Phase::takes_a_slot)
        && record.undo.iter().find_map(Undo::drain).is_none()
        && stored.deployments().next().is_some()
        && stored.workloads.iter().all(|workload| {
            workload.ready_replicas >= workload.replicas && !is_left_at_zero(&stored.awx, workload)
        })
}
