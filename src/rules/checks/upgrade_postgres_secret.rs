//! When it moves the database, the operator writes the new host only into the Secret with the default name. With
//! another name, its next run points AWX at the Service that it has deleted. A host that is not that Service passes.

use crate::{
    model::Level,
    rules::{
        Rule,
        upgrades::{Hazard, Judgement, UpgradeRule},
    },
    upgrade::{Upgrade, default_secret, stateful_set_of},
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-postgres-secret",
    level: Level::Deny,
    summary: "The database's Secret would keep the old host.",
    check,
};

fn check(upgrade: &Upgrade) -> Judgement {
    let Some((data_move, postgres)) = upgrade.data_move()?.zip(upgrade.postgres()?) else {
        return Ok(Vec::new());
    };
    let (default, service) =
        (default_secret(upgrade.name()), stateful_set_of(upgrade.name(), data_move.from));
    let is_left_behind = postgres.secret.is_some_and(|secret| secret["metadata"]["name"] != default)
        && postgres.is_reached_at(&service) != Some(false);
    let hazard = Hazard::new(
        "spec.postgres_configuration_secret",
        format!(
            "only the Secret {default} gets the new host, so AWX would be pointed at the deleted Service {service}"
        ),
        format!(
            "copy the Secret to {default} and remove this field. Git must not restore the old `host` afterwards"
        ),
    );
    Ok(Vec::from_iter(is_left_behind.then_some(hazard)))
}
