//! Notes what runs while an instance is at rest, and from an upgrade's door on what it takes to return there.

use serde_json::Value;

use crate::{
    model::{
        Deployed, Digest, Lookup, Migration, ObjectKind, OperatorVersion, Release, Role, RolloutId,
        SecretHashes, Stored, Unseen, WayBack, if_seen, version_number, without_password,
    },
    rollout::{instance::Instance, released::Released, state::Event},
    upgrade::default_secret,
};

/// Older operators migrate by an exec, which leaves no trace.
const FIRST_WITH_A_JOB: (u32, u32, u32) = (2, 13, 0);

/// Called before and after the rollout is followed, as an upgrade can begin and end between two decisions.
pub(in crate::rollout) fn note(instance: Instance) -> Instance {
    let record = instance.record();
    if record.running.is_none() || record.rollback.as_ref().is_some_and(|it| it.is_released()) {
        return instance;
    }
    let is_at_rest = record.begun().is_none() && record.unfinished.is_none();
    let noted = record.deployed.as_deref().cloned();
    let (deployed, way_back) = match (record.begun(), record.way_back.as_deref().cloned()) {
        // People may be using the newer version, whether or not it had a migration.
        (_, way_back) if is_at_rest => {
            let over = |way_back| WayBack { is_over: true, may_have_migrated: true, ..way_back };
            (deployed(&instance), way_back.map(over))
        }
        // Repairs and later tries belong to the upgrade that has not come to rest.
        (_, Some(open)) if !open.is_over => (None, Some(updated(open, &instance))),
        (Some(rollout), _) if is_upgrade(rollout, &instance) => {
            (None, noted.map(|before| updated(begin(rollout, before), &instance)))
        }
        (_, way_back) => (noted, way_back),
    };
    let has_moved_on = is_at_rest
        && (record.rolled_back.as_ref().zip(deployed.as_ref()))
            .is_some_and(|(back, now)| !back.plan.to.has_version_of(&now.image));
    let instance = instance.after(Event::WayBackNoted(deployed.map(Box::new), way_back.map(Box::new)));
    if has_moved_on { instance.after(Event::RollbackForgotten) } else { instance }
}

/// From now on a rollback restores the database.
pub(super) fn assume_migrated(instance: Instance) -> Instance {
    let (deployed, mut way_back) = (instance.record().deployed.clone(), instance.record().way_back.clone());
    way_back.iter_mut().for_each(|way_back| way_back.may_have_migrated = true);
    instance.after(Event::WayBackNoted(deployed, way_back))
}

/// What has to be read for it.
pub fn lookups(instance: &Instance) -> Vec<Lookup> {
    let is_wanted = instance.record().way_back.as_ref().is_some_and(|it| it.secrets.is_none() && !it.is_over);
    Vec::from_iter(is_wanted.then(|| secret_hashes(instance.stored).err()).flatten())
}

/// The upgrade that a migration Job belongs to, if one is created now.
pub fn upgrade_under_way(instance: &Instance) -> Option<RolloutId> {
    let open = instance.record().way_back.as_ref().filter(|way_back| !way_back.is_over);
    open.map(|way_back| &way_back.id).or(instance.released().map(|rollout| &rollout.id)).cloned()
}

/// The migration Jobs that are not known to be from `before` or earlier. A Job is named after AWX's version.
pub fn later_migrations<'a>(stored: &'a Stored, before: &'a Deployed) -> impl Iterator<Item = &'a Migration> {
    let last = before.awx_version.as_deref().and_then(version_number);
    stored.migrations.iter().map(AsRef::as_ref).filter(move |job| {
        let version = job.name.rsplit_once("-migration-").and_then(|(_, version)| version_number(version));
        match version.zip(last) {
            Some((version, last)) if version != last => version > last,
            _ => !job.image.as_deref().is_some_and(|image| before.has_version_of(image)),
        }
    })
}

/// The Secret that the operator takes: the one that the field names, if that exists, and else the default.
fn secret_in_use<'a>(stored: &'a Stored, field: &str, default: &str) -> Result<Option<&'a Value>, Unseen> {
    let read = |name: &str| stored.surroundings.one(ObjectKind::Secret, &stored.awx.metadata.namespace, name);
    match stored.awx.written(field).map(|name| read(&name)).transpose()?.flatten() {
        Some(named) => Ok(Some(named)),
        None => read(default),
    }
}

pub fn database_secret(stored: &Stored) -> Result<Option<&Value>, Unseen> {
    secret_in_use(stored, "postgres_configuration_secret", &default_secret(&stored.awx.metadata.name))
}

pub fn key_secret(stored: &Stored) -> Result<Option<&Value>, Unseen> {
    secret_in_use(stored, "secret_key_secret", &format!("{}-secret-key", stored.awx.metadata.name))
}

pub fn secret_hashes(stored: &Stored) -> Result<SecretHashes, Lookup> {
    let hash = |secret: Option<Option<&Value>>, pointer: &str| {
        let value = secret.flatten()?.pointer(pointer)?.as_str()?;
        Some(Digest::of(&(&stored.awx.metadata.namespace, &stored.awx.metadata.name, value)))
    };
    Ok(SecretHashes {
        database_host: hash(if_seen(database_secret(stored))?, "/stringData/host"),
        secret_key: hash(if_seen(key_secret(stored))?, "/keyHash"),
    })
}

/// What the pods run. While they roll, or a pause hides their template, what was noted holds if AWX's image does.
fn deployed(instance: &Instance) -> Option<Deployed> {
    let stored = instance.stored;
    let task = stored.deployments().find(|deployment| deployment.role == Role::Task)?;
    let image = without_password(stored.running_image(task)?);
    if !task.is_rolled || task.holds_a_template() {
        return instance.record().deployed.as_deref().cloned().filter(|noted| noted.image == image);
    }
    Some(Deployed {
        operator_version: instance.record().running.as_ref()?.operator_version.clone(),
        awx_version: stored.awx.status.version.clone(),
        image,
        side_images: task.side_images.as_deref()?.clone(),
        databases: databases(stored),
    })
}

fn databases(stored: &Stored) -> Vec<String> {
    let sets = stored.workloads.iter().filter(|workload| workload.role == Role::Postgres);
    let mut names = Vec::from_iter(sets.map(|set| set.name.clone()));
    names.sort();
    names
}

/// A paused Deployment can bring a new image with no change of the revision.
fn is_upgrade(rollout: &Released, instance: &Instance) -> bool {
    let record = instance.record();
    let mut images = instance.stored.deployments().filter_map(|deployment| deployment.image.as_deref());
    record.running.as_ref().is_some_and(|running| running.is_upgraded_by(&rollout.target))
        || record.deployed.as_ref().is_some_and(|before| images.any(|image| !before.has_version_of(image)))
}

fn begin(rollout: &Released, before: Deployed) -> WayBack {
    WayBack {
        id: rollout.id.clone(),
        started_at: rollout.started_at,
        operator_version: rollout.target.operator_version.clone(),
        before,
        backup: rollout.backup.clone(),
        install_uuid: None,
        secrets: None,
        may_have_migrated: false,
        is_over: false,
    }
}

fn updated(mut way_back: WayBack, instance: &Instance) -> WayBack {
    if let Some(rollout) = instance.begun() {
        way_back.operator_version = rollout.target.operator_version.clone();
        way_back.install_uuid = way_back.install_uuid.or(rollout.steps.notes.verify.install_uuid().cloned());
    }
    way_back.secrets = way_back.secrets.or_else(|| secret_hashes(instance.stored).ok());
    way_back.may_have_migrated |= shows_a_migration(&way_back, instance);
    way_back
}

/// What cannot be told counts as one, and so does a database that may be another.
fn shows_a_migration(way_back: &WayBack, instance: &Instance) -> bool {
    let (stored, before) = (instance.stored, &way_back.before);
    let shows_its_job = |version: &OperatorVersion| {
        !version.is_exact() || Release::of(version).is_some_and(|release| release.number >= FIRST_WITH_A_JOB)
    };
    let mut changes = instance.begun().into_iter().flat_map(|rollout| &rollout.changes);
    !instance.is_enforced
        || !shows_its_job(&way_back.operator_version)
        || instance.observed().migration_for.as_ref() == Some(&way_back.id)
        || later_migrations(stored, before).next().is_some()
        || stored.awx.status.version != before.awx_version
        || databases(stored) != before.databases
        || changes.any(|change| change.field == "spec.postgres_configuration_secret")
}
