//! From 2.13.0 the operator migrates the database in a Job that is named after AWX's version, and never deletes it.
//! If that Job is left from before a restore, the operator takes it for its own, and the task pods wait for ever.

use crate::{
    model::{Level, MigrationState, ObjectKind, Unseen, version_number},
    rules::{
        Rule,
        upgrades::{Hazard, Judgement, UpgradeRule},
    },
    upgrade::Upgrade,
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-migration-leftover",
    level: Level::Deny,
    summary: "The migration Job for the new version exists already.",
    check,
};

fn check(upgrade: &Upgrade) -> Judgement {
    if upgrade.release()?.number < (2, 13, 0) {
        return Ok(Vec::new());
    }
    let [from, to] = upgrade.versions().map(|versions| versions.awx);
    let Some((to, number)) = to.as_ref().and_then(|to| Some((to, version_number(to)?))) else {
        return Err(Unseen::Because("the new image's tag is not a version of AWX".to_owned()));
    };
    // Nothing is left to migrate then, or the Job is this upgrade's own.
    if [&from, &upgrade.awx().status.version]
        .into_iter()
        .flatten()
        .any(|it| version_number(it) >= Some(number))
    {
        return Ok(Vec::new());
    }
    let name = format!("{}-migration-{to}", upgrade.name());
    let job = upgrade.one(ObjectKind::Job, &name)?;
    let hazard = Hazard::new(
        format!("Job/{name}"),
        "has ended already, so the operator would not migrate the database, and no task pod would start",
        format!("kubectl delete job {name} -n {}", upgrade.namespace()),
    );
    Ok(Vec::from_iter(
        job.is_some_and(|job| MigrationState::of(job) != MigrationState::Running).then_some(hazard),
    ))
}
