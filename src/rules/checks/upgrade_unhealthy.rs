//! Its backup may fail, and `Verify` has nothing to compare with. It only warns, as the upgrade may be the repair.
//! The operator's `Failure` counts only while nothing is held, because each run that is held sets it anew.

use crate::{
    model::{Level, Unseen},
    rules::{
        Rule,
        upgrades::{Hazard, Judgement, UpgradeRule},
    },
    upgrade::Upgrade,
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-unhealthy",
    level: Level::Warn,
    summary: "The instance is not healthy before the upgrade.",
    check,
};

fn check(upgrade: &Upgrade) -> Judgement {
    let (stored, name, namespace) = (upgrade.stored, upgrade.name(), upgrade.namespace());
    if stored.workloads.is_empty() {
        return Err(Unseen::Because("its workloads were not seen".to_owned()));
    }
    // The operator itself takes the pods down then.
    if stored.new_door_pass().is_some()
        || stored.status().is_some_and(|it| it.rolling.as_ref().is_some_and(|it| !it.stalled))
    {
        return Ok(Vec::new());
    }
    let pods =
        format!("repair it first: kubectl get pods -n {namespace} -l app.kubernetes.io/part-of={name}");
    let unready = stored.workloads.iter().filter(|workload| workload.ready_replicas < workload.replicas);
    let mut hazards = Vec::from_iter(unready.map(|workload| {
        let message = format!("has {} of {} replicas ready", workload.ready_replicas, workload.replicas);
        Hazard::new(format!("{}/{}", workload.kind, workload.name), message, &pods)
    }));
    let is_held =
        stored.status().is_some_and(|it| it.pending.is_some() || it.observed.operator_version.is_some());
    if !is_held
        && upgrade.changes_operator()
        && upgrade.awx().status.condition("Failure").is_some_and(|it| it.status == "True")
    {
        let fix = "repair it first: the operator's log says what failed";
        hazards.push(Hazard::new("status.conditions", "the operator's last run has failed", fix));
    }
    Ok(hazards)
}
