//! An instance's `AWXBackup`s: what the controller does with them, as in `controller::steps::backup`, and the operator.

use jiff::Timestamp;

use crate::{
    model::{BackupName, BackupState, Dump, OwnBackup, Pruning},
    policy::Settings,
    rollout::backup::{Backup, Stage, too_old},
};

#[derive(Clone, Default, PartialEq)]
pub struct FakeBackups(pub Vec<OwnBackup>);

impl FakeBackups {
    pub fn look(
        &mut self,
        backup: &mut Backup,
        last: &mut Option<BackupName>,
        settings: &Settings,
        now: Timestamp,
    ) {
        let own = backup.name().cloned();
        self.0.retain(|other| !other.is_unfinished() || Some(&other.name) == own.as_ref());
        backup.saw(&self.0, last, "demo");
        if let (Stage::Named(_), Some(name)) = (&backup.stage, own) {
            self.0.push(OwnBackup { name: name.clone(), created_at: now, state: BackupState::Running });
            backup.stage = Stage::Running(name);
        }
        backup.check_timeout(settings, now);
    }

    pub fn delete_unfinished(&mut self, name: &BackupName) {
        self.0.retain(|backup| backup.name != *name || !backup.is_unfinished());
    }

    pub fn prune(&mut self, pruning: &Pruning, settings: &Settings) {
        let old = Vec::from_iter(too_old(&self.0, pruning, settings).into_iter().cloned());
        self.0.retain(|backup| !old.contains(&backup.name));
    }

    /// The operator ends the one that runs. Only a first try can fail, so that each upgrade gets through. Returns whether there was one.
    pub fn end(&mut self, is_lucky: bool) -> bool {
        let Some(backup) = self.0.iter_mut().find(|backup| backup.state == BackupState::Running) else {
            return false;
        };
        let dump = Dump { name: backup.name.clone(), claim: "claim".into(), directory: "/backups/a".into() };
        backup.state = if is_lucky || !backup.name.as_str().ends_with("-1") {
            BackupState::Complete(dump)
        } else {
            BackupState::Failed
        };
        true
    }

    pub fn is_complete(&self, name: &str) -> bool {
        self.0.iter().any(|it| it.name.as_str() == name && matches!(it.state, BackupState::Complete(_)))
    }

    pub fn has_unfinished(&self) -> bool {
        self.0.iter().any(OwnBackup::is_unfinished)
    }
}
