//! From 2.9.0 a run waits 24 hours if the namespace has any AWXRestore, unless one for this instance is complete.
//! It waits after it has scaled AWX to zero. And a restore of this instance that is not complete starts over
//! under the new operator, and overwrites the database.

use serde_json::Value;

use crate::{
    model::{Level, ObjectKind},
    rules::{
        Rule,
        upgrades::{Hazard, Judgement, UpgradeRule},
    },
    upgrade::Upgrade,
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-restore-leftover",
    level: Level::Deny,
    summary: "An AWXRestore in the namespace would stall or undo the upgrade.",
    check,
};

fn check(upgrade: &Upgrade) -> Judgement {
    let (namespace, surroundings) = (upgrade.namespace(), &upgrade.stored.surroundings);
    let restores = surroundings.some(ObjectKind::AwxRestore, namespace)?;
    if restores.is_empty() {
        return upgrade.all(ObjectKind::AwxRestore).map(|_| Vec::new());
    }
    let is_own = |restore: &Value| restore["spec"]["deployment_name"] == upgrade.name();
    let is_complete = |restore: &Value| !restore["status"]["restoreComplete"].is_null();
    let hazard = |restore: &Value, message: &str| {
        let name = restore["metadata"]["name"].as_str().unwrap_or_default();
        // A manifest does not show how far its restore has come.
        let is_manifest = !surroundings.is_cluster() && restore["status"].is_null() && is_own(restore);
        Hazard::new(
            format!("AWXRestore/{name}"),
            message,
            format!("kubectl delete awxrestore {name} -n {namespace}"),
        )
        .mild_if(is_manifest)
    };
    let (own, others): (Vec<_>, Vec<_>) = restores.into_iter().partition(|restore| is_own(restore));
    if own.is_empty() && upgrade.release()?.number >= (2, 9, 0) {
        let message =
            "is another instance's, and would make the operator wait 24 hours in the middle of the upgrade";
        return Ok(others.into_iter().map(|restore| hazard(restore, message)).collect());
    }
    let unfinished = own.into_iter().filter(|restore| !is_complete(restore));
    Ok(unfinished
        .map(|restore| hazard(restore, "is not complete, so it would start over and overwrite the database"))
        .collect())
}
