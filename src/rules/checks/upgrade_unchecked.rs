//! What could not be read is unknown, and not fine. This is for a request that fails; one that is forbidden only
//! leaves its check not run.

use crate::{
    model::Level,
    rules::{
        Rule,
        upgrades::{Hazard, Judgement, UpgradeRule},
    },
    upgrade::Upgrade,
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-unchecked",
    level: Level::Deny,
    summary: "The API server has failed to answer another check.",
    check,
};

fn check(upgrade: &Upgrade) -> Judgement {
    let hazard =
        |(kind, error): (_, &str)| Hazard::new(format!("{kind}"), error, "wait: the guard asks again");
    Ok(upgrade.stored.surroundings.failures().map(hazard).collect())
}
