//! `Backup`: after the drain the operator dumps the database, and the door stays shut until that is complete.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::step::{Context, PATIENCE_AT_THE_DOOR, Place, Prepared, Step, Work};
use crate::{
    model::{
        BackupName, BackupState, Dump, Notice, NoticeReason, OwnBackup, Pruning, ROLLOUT_LABEL, Role,
        RolloutId, Stored, WaitReason, split_image, version_number,
    },
    policy::Settings,
    rollout::{undo::Undo, wait::Wait},
    upgrade::{Database, Part},
};

pub const NAME: &str = "Backup";

/// Empty until the steps before it are done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BackupStep(pub Option<Backup>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backup {
    id: RolloutId,
    since: Timestamp,
    pub stage: Stage,
    /// Why the last request failed.
    problem: Option<String>,
    /// When a request first failed after it was complete. It stays, so that requests which fail now and then
    /// cannot keep AWX drained for ever.
    doubted_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Wanted,
    /// Stored before the `AWXBackup` is created, so that a crash leads to no second one.
    Named(BackupName),
    Running(BackupName),
    Complete(Dump),
    /// The door is open, so it is no longer looked at.
    Passed(Dump),
    Failed {
        name: Option<BackupName>,
        cause: String,
    },
}

impl Step for BackupStep {
    fn name(&self) -> &'static str {
        NAME
    }

    fn place(&self) -> Place {
        Place::BeforeDoor
    }

    fn is_asked_for(&self, settings: &Settings) -> bool {
        settings.backs_up()
    }

    fn is_needed(&self, context: &Context) -> bool {
        context.is_upgrade && context.is_held
    }

    fn prepare(&mut self, context: &Context, notices: &mut Vec<Notice>) -> Prepared {
        let is_complete = matches!(&self.0, Some(Backup { stage: Stage::Complete(_), problem: None, .. }));
        if context.approval.is_some_and(|approval| approval.no_backup) && !is_complete {
            self.0 = None;
            return Prepared::Skipped("approved with --no-backup".to_owned());
        }
        let (id, since) = (context.id.clone(), context.now);
        let backup =
            self.0.get_or_insert(Backup { id, since, stage: Stage::Wanted, problem: None, doubted_at: None });
        let awaited = match (&backup.stage, &backup.problem) {
            (Stage::Failed { cause, .. }, _) => {
                notices.push(
                    NoticeReason::BackupFailed
                        .saying(format!("Rollout {} stays held, as {cause}.", context.id)),
                );
                return Prepared::Failed(cause.clone());
            }
            (Stage::Complete(dump) | Stage::Passed(dump), None) => {
                let message =
                    format!("AWXBackup {} is in {} on the claim {}", dump.name, dump.directory, dump.claim);
                return Prepared::Passed(message);
            }
            (_, Some(problem)) => format!("waits for its backup, but {problem}"),
            (Stage::Wanted | Stage::Named(_), None) => "starts a backup".to_owned(),
            (Stage::Running(name), None) => {
                let deadline = context.settings.backup_timeout().after(backup.since);
                let message = format!("waits for AWXBackup {name} until {deadline:.0}");
                context.warn_once(NoticeReason::BackupStarted, &message, notices);
                message
            }
        };
        Prepared::Waits(wait(awaited))
    }

    /// The backup can be deleted, and `--no-backup` taken back.
    fn can_reopen(&self) -> bool {
        true
    }

    fn has_begun(&self) -> bool {
        self.0.is_some()
    }

    fn work(&self) -> Work {
        match &self.0 {
            Some(Backup { stage: Stage::Passed(_) | Stage::Failed { .. }, .. }) | None => Work::None,
            Some(_) => Work::Due,
        }
    }

    fn give_up(&mut self) -> Option<Undo> {
        self.0.take()?.unfinished().cloned().map(Undo::DeleteBackup)
    }

    /// Its own backup, for as long as it goes on or is complete.
    fn take_over(&mut self, undo: &mut Vec<Undo>) {
        let own = self.0.as_ref().and_then(Backup::name);
        undo.retain(|undo| !matches!(undo, Undo::DeleteBackup(name) if Some(name) == own));
    }
}

impl BackupStep {
    pub fn await_another_look(&mut self) {
        if let Some(backup) = &mut self.0
            && matches!(backup.stage, Stage::Complete(_))
        {
            backup.retry_later("it has not been seen since the status was lost".to_owned());
        }
    }

    /// Its rollout is released. Returns the backup that it has.
    pub fn finish(&mut self) -> Option<Dump> {
        let backup = self.0.as_mut()?;
        let Stage::Complete(dump) = backup.stage.clone() else { return None };
        backup.stage = Stage::Passed(dump.clone());
        Some(dump)
    }
}

impl Backup {
    /// Takes in the instance's own backups. `last` is the name that was given last.
    pub fn saw(&mut self, all: &[OwnBackup], last: &mut Option<BackupName>, instance: &str) {
        self.problem = None;
        let Some(name) = self.name().cloned() else {
            // One from an earlier try is never taken for this one's.
            let names = all.iter().map(|backup| &backup.name).chain(last.as_ref());
            let attempts = names.filter_map(|name| name.attempt_of(&self.id)).max().unwrap_or(0);
            let name = BackupName::new(instance, &self.id, attempts.saturating_add(1));
            self.stage = Stage::Named(last.insert(name).clone());
            return;
        };
        match all.iter().find(|backup| backup.name == name).map(|backup| &backup.state) {
            None if matches!(self.stage, Stage::Named(_)) => {}
            None | Some(BackupState::BeingDeleted(_)) => self.fail(format!("AWXBackup {name} was deleted")),
            Some(BackupState::Failed) => {
                self.fail(format!("AWXBackup {name} has failed; the operator's log says why"))
            }
            Some(BackupState::Running) => self.stage = Stage::Running(name),
            Some(BackupState::Complete(dump)) => self.stage = Stage::Complete(dump.clone()),
        }
    }

    /// A request has failed, and is tried again.
    pub fn retry_later(&mut self, problem: String) {
        self.problem = Some(problem);
    }

    pub fn fail(&mut self, cause: String) {
        self.stage = Stage::Failed { name: self.unfinished().cloned(), cause };
    }

    /// Called after a look, so that a backup which was completed while the guard was down counts.
    pub fn check_timeout(&mut self, settings: &Settings, now: Timestamp) {
        let timeout = settings.backup_timeout();
        match (&self.stage, &self.problem) {
            (Stage::Complete(dump), Some(problem))
                if now >= PATIENCE_AT_THE_DOOR.after(*self.doubted_at.get_or_insert(now)) =>
            {
                self.fail(format!("AWXBackup {} was complete, but {problem}", dump.name));
            }
            (Stage::Wanted | Stage::Named(_) | Stage::Running(_), problem)
                if now >= timeout.after(self.since) =>
            {
                let what =
                    self.name().map_or_else(|| "the backup".to_owned(), |name| format!("AWXBackup {name}"));
                let problem = problem.as_ref().map(|problem| format!(": {problem}")).unwrap_or_default();
                self.fail(format!("{what} was not complete after {timeout}{problem}"));
            }
            _ => {}
        }
    }

    pub fn name(&self) -> Option<&BackupName> {
        match &self.stage {
            Stage::Complete(dump) | Stage::Passed(dump) => Some(&dump.name),
            _ => self.unfinished(),
        }
    }

    /// The operator runs it, and by now that is the new one. So it is told what the old instance has.
    /// `claim_size` is that of the claim which earlier backups have left: the operator would try to shrink it.
    pub fn manifest(
        &self,
        settings: &Settings,
        stored: &Stored,
        database: &Database,
        claim_size: Option<&str>,
    ) -> Value {
        let awx = settings.awx;
        let postgres = if let Database::Managed(postgres) = database { Some(postgres) } else { None };
        // The server's own image can be pulled, and only its dump is sure to load into that version again.
        let client =
            postgres.and_then(|it| it.workload?.image.clone()).or_else(|| Part::Postgres.in_spec(awx));
        // The Pod webhook would do the same, but it can be off or down.
        let client = client.map(|image| settings.mirrors().apply(&image));
        let (image, version) = client.as_deref().map(split_image).unzip();
        let has_partitions_command = awx.status.version.as_deref().and_then(version_number)
            >= Some((22, 4, 0))
            && stored
                .deployments()
                .any(|it| it.role == Role::Task && !it.is_single_deployment() && it.ready_replicas > 0);
        let mut spec = json!({});
        let ours = json!({
            "postgres_label_selector": postgres.and_then(|postgres| postgres.selector(&awx.metadata.name)),
            "postgres_image": image,
            "postgres_image_version": version,
            "image_pull_policy": awx.field("image_pull_policy"),
            "precreate_partition_hours": (!has_partitions_command).then_some(0),
            "backup_storage_requirements": claim_size,
        });
        let theirs = Value::Object(settings.backup_spec().cloned().unwrap_or_default());
        for fields in [ours, theirs, json!({"deployment_name": awx.metadata.name})] {
            json_patch::merge(&mut spec, &fields);
        }
        json!({"metadata": {"name": self.name(), "labels": {ROLLOUT_LABEL: self.id}}, "spec": spec})
    }

    fn unfinished(&self) -> Option<&BackupName> {
        match &self.stage {
            Stage::Named(name) | Stage::Running(name) => Some(name),
            Stage::Failed { name, .. } => name.as_ref(),
            Stage::Wanted | Stage::Complete(_) | Stage::Passed(_) => None,
        }
    }
}

/// The complete ones that are too old to keep. The newest always stays.
pub fn too_old<'a>(all: &'a [OwnBackup], pruning: &Pruning, settings: &Settings) -> Vec<&'a BackupName> {
    let mut complete =
        Vec::from_iter(all.iter().filter(|backup| matches!(backup.state, BackupState::Complete(_))));
    complete.sort_by_key(|backup| (backup.created_at, &backup.name));
    let older = complete.into_iter().rev().skip(settings.backups_kept().max(1) as usize);
    older.map(|backup| &backup.name).filter(|name| settings.backs_up() && **name != pruning.keep).collect()
}

/// The operator would retry a backup that was given up for ever, and at last dump the upgraded database.
pub fn check_none_is_abandoned(undo: &[Undo]) -> Result<(), Wait> {
    let abandoned = undo.iter().find_map(Undo::abandoned_backup);
    abandoned
        .map_or(Ok(()), |name| Err(wait(format!("waits for the unfinished AWXBackup {name} to be deleted"))))
}

fn wait(message: String) -> Wait {
    WaitReason::DrainCheck.saying(message).shown_as(NAME)
}
