//! `Backup`'s dealings with the operator's `AWXBackup`s, one look at a time.

use serde_json::json;

use super::visit::Visit;
use crate::{
    cluster::{Kind, Result},
    controller::progress::Progress,
    model::{BackupName, BackupState, Duration, ObjectKind, Pruning, Release, backup_claim},
    rollout::backup::{Backup, BackupStep, Stage, too_old},
    upgrade::Database,
};

pub async fn work(visit: &Visit<'_>, step: &mut BackupStep, last: &mut Option<BackupName>) -> Progress {
    let Some(backup) = &mut step.0 else { return Progress::None };
    let before = backup.stage.clone();
    match look(visit, backup, last).await {
        Ok(()) => {}
        Err(error) if error.is_not_found() => backup.fail("the AWXBackup CRD is not installed".to_owned()),
        Err(error) if error.is_refusal() && !matches!(before, Stage::Complete(_)) => {
            backup.fail(format!("the guard {error}"))
        }
        Err(error) => backup.retry_later(format!("the guard {error}")),
    }
    backup.check_timeout(&visit.settings, visit.now);
    if backup.stage == before { Progress::Polled } else { Progress::Made }
}

async fn look(visit: &Visit<'_>, backup: &mut Backup, last: &mut Option<BackupName>) -> Result<()> {
    let key = visit.stored.awx.key();
    let (all, was_named) = (visit.cluster.own_backups(&key).await?, backup.name().is_some());
    let backups = visit.cluster.api(Kind::AwxBackup, Some(&key.namespace));
    // Their names are lost if the `AWXRollout` was.
    for stray in all.iter().filter(|other| other.is_unfinished() && Some(&other.name) != backup.name()) {
        backups.delete(stray.name.as_str()).await?;
    }
    backup.saw(&all, last, &key.name);
    let Stage::Named(name) = backup.stage.clone() else { return Ok(()) };
    if was_named {
        backups.create(manifest(visit, backup).await?, false).await?;
        backup.stage = Stage::Running(name);
    }
    Ok(())
}

async fn manifest(visit: &Visit<'_>, backup: &Backup) -> Result<serde_json::Value> {
    let (mut stored, key) = (visit.stored.clone(), visit.stored.awx.key());
    let running =
        visit.stored.status().and_then(|status| Release::of(&status.running.as_ref()?.operator_version));
    let claims = visit.cluster.api(Kind::Other(ObjectKind::PersistentVolumeClaim), Some(&key.namespace));
    let claim = claims.get(&backup_claim(&key.name)).await?.unwrap_or_default();
    let size = claim["spec"]["resources"]["requests"]["storage"].as_str();
    loop {
        match Database::of(&stored, running) {
            Ok(database) => return Ok(backup.manifest(&visit.settings, &stored, &database, size)),
            Err(lookup) => visit.cluster.look_up(&mut stored, &[lookup]).await?,
        }
    }
}

/// Deletes a backup that was given up, unless it is complete by now. Returns whether nothing is left to wait for.
pub async fn delete_unfinished(visit: &Visit<'_>, name: &BackupName) -> Result<bool> {
    /// A dump that is under way may end, and a run that waits for Postgres gives up after five minutes.
    const PATIENCE: Duration = Duration::from_secs(10 * 60);
    let key = visit.stored.awx.key();
    let all = visit.cluster.own_backups(&key).await?;
    match all.iter().find(|backup| backup.name == *name).map(|backup| &backup.state) {
        None | Some(BackupState::Complete(_)) => Ok(true),
        Some(BackupState::BeingDeleted(since)) => Ok(visit.now >= PATIENCE.after(*since)),
        Some(BackupState::Running | BackupState::Failed) => visit
            .cluster
            .api(Kind::AwxBackup, Some(&key.namespace))
            .delete(name.as_str())
            .await
            .map(|()| false),
    }
}

pub async fn prune(visit: &Visit<'_>, pruning: &Pruning) -> Result<()> {
    let key = visit.stored.awx.key();
    let backups = visit.cluster.api(Kind::AwxBackup, Some(&key.namespace));
    let way_back = visit.stored.status().and_then(|status| status.way_back.as_ref()?.backup.as_ref());
    let all = visit.cluster.own_backups(&key).await?;
    let unwanted = too_old(&all, pruning, &visit.settings).into_iter();
    for name in unwanted.filter(|name| way_back.is_none_or(|kept| kept.name != **name)) {
        backups.patch(name.as_str(), &json!({"spec": {"clean_backup_on_delete": true}})).await?;
        backups.delete(name.as_str()).await?;
        tracing::info!(instance = %key, backup = %name, "pruned");
    }
    Ok(())
}
