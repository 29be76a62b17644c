//! What a manifest refers to, as far as the repository shows it.

use super::{Manifest, Repository, index::Home};
use crate::{
    model::{Awx, AwxRestore, BackupSight, InstanceKey, RestoreSight, Secret, Secrets},
    rules,
};

impl Repository {
    /// The Secrets of an AWX. One that only its old version names may have left with that, and is taken from `before`.
    pub fn secrets_of(&self, manifest: &Manifest, awx: &Awx, old: Option<&Awx>, before: &Self) -> Secrets {
        let mut secrets = self.secrets_near(&manifest.home, awx, old);
        let still_used = rules::secrets_wanted(awx, None);
        for name in rules::secrets_wanted(awx, old).difference(&still_used) {
            if secrets.get(name).is_none_or(Secret::is_missing) {
                secrets.extend(
                    before.secrets.nearest(&manifest.home, name).map(|it| (name.clone(), it.clone())),
                );
            }
        }
        secrets
    }

    pub fn sight_of(&self, manifest: &Manifest, restore: &AwxRestore) -> RestoreSight {
        let home = |key: &InstanceKey| manifest.home.in_namespace(&key.namespace);
        let backup = restore.backup().map_or(BackupSight::Unseen, |key| {
            let absent =
                if self.backups.lists(&home(&key)) { BackupSight::Missing } else { BackupSight::Unseen };
            self.backups.nearest(&home(&key), &key.name).cloned().unwrap_or(absent)
        });
        let instance = |key: &InstanceKey| self.instances.nearest(&home(key), &key.name).cloned();
        let (source, target) =
            (backup.source().and_then(instance), restore.target().as_ref().and_then(instance));
        let sight = RestoreSight { backup, source, target, secrets: None };
        let restored = sight.restored(restore);
        RestoreSight { secrets: Some(self.secrets_near(&home(&restored.key()), &restored, None)), ..sight }
    }

    /// Another application's Secret says nothing of where an AWX's are kept. So one is missing only if the input has
    /// another that this AWX uses, or one in the same file.
    fn secrets_near(&self, home: &Home, awx: &Awx, old: Option<&Awx>) -> Secrets {
        let has_own = rules::secrets_used(awx).any(|name| self.secrets.nearest(home, &name).is_some());
        let has_all = (has_own || self.secrets.has_beside(home)) && self.secrets.lists(home);
        let found = rules::secrets_wanted(awx, old).into_iter().filter_map(|name| {
            let secret = self.secrets.nearest(home, &name).cloned().or(has_all.then_some(Secret::Missing))?;
            Some((name, secret))
        });
        found.collect()
    }
}
