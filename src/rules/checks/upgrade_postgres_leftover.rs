//! After an earlier try the copy meets old tables in the new claim, or is skipped because the AWX's status says
//! that it is done. A claim without the operator's labels only warns: one that you made yourself is fine if it is empty.

use crate::{
    model::{Level, ObjectKind, if_seen, operator},
    rules::{
        Rule,
        upgrades::{Hazard, Judgement, UpgradeRule},
    },
    upgrade::{Upgrade, claim_of, stateful_set_of},
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-postgres-leftover",
    level: Level::Deny,
    summary: "An earlier move of the database has left something behind.",
    check,
};

fn check(upgrade: &Upgrade) -> Judgement {
    let Some(data_move) = upgrade.data_move()? else { return Ok(Vec::new()) };
    let (name, namespace, major) = (upgrade.name(), upgrade.namespace(), data_move.to);
    let mut hazards = Vec::new();
    let old = stateful_set_of(name, data_move.from);
    let is_on_the_old =
        !data_move.has_begun || upgrade.postgres()?.and_then(|it| it.is_reached_at(&old)) == Some(true);
    if is_on_the_old && upgrade.awx().status.has_moved_to(major) && upgrade.release()?.number >= (2, 13, 0) {
        hazards.push(Hazard::new(
            "status.upgradedPostgresVersion",
            format!("says that the data is on Postgres {major} already, so the copy would be skipped"),
            format!(
                "kubectl patch awx {name} -n {namespace} --subresource status --type merge -p \
                 '{{\"status\":{{\"upgradedPostgresVersion\":null}}}}'"
            ),
        ));
    }
    if data_move.has_begun {
        return Ok(hazards);
    }
    let name = claim_of(name, major);
    let claim = upgrade.one(ObjectKind::PersistentVolumeClaim, &name);
    let claim = if hazards.is_empty() { claim? } else { if_seen(claim)?.flatten() };
    hazards.extend(claim.map(|claim| {
        Hazard::new(
            format!("PersistentVolumeClaim/{name}"),
            "exists already. If it has tables from an earlier try, the copy would fail with AWX scaled to zero",
            format!("if it is empty, waive this check. If you do not need its data: kubectl delete pvc {name} -n {namespace}"),
        )
        .mild_if(claim["metadata"]["labels"][operator::MANAGED_BY_LABEL] != operator::MANAGER)
    }));
    Ok(hazards)
}
