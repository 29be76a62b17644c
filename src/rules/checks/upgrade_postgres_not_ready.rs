//! The operator finds the old database by its running pod. Without one it skips the copy, says nothing, and
//! creates an empty database.

use crate::{
    model::{Level, ObjectKind},
    rules::{
        Rule,
        upgrades::{Hazard, Judgement, UpgradeRule},
    },
    upgrade::{Upgrade, stateful_set_of},
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-postgres-not-ready",
    level: Level::Deny,
    summary: "The database that is to be copied is not running.",
    check,
};

fn check(upgrade: &Upgrade) -> Judgement {
    let Some(data_move) = upgrade.data_move()? else { return Ok(Vec::new()) };
    let set = stateful_set_of(upgrade.name(), data_move.from);
    let name = format!("{set}-0");
    let is_ready = upgrade.one(ObjectKind::Pod, &name)?.is_some_and(|pod| {
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        pod["status"]["phase"] == "Running"
            && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
    });
    let hazard = Hazard::new(
        format!("Pod/{name}"),
        format!("is not running and ready, so Postgres {} could start without its data", data_move.to),
        format!(
            "repair Postgres first: kubectl describe statefulset/{set} pod/{name} -n {}",
            upgrade.namespace()
        ),
    );
    let is_copied = data_move.has_begun && upgrade.awx().status.has_moved_to(data_move.to);
    Ok(Vec::from_iter((!is_ready && !is_copied).then_some(hazard)))
}
