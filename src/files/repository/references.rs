//! What a manifest refers to, as far as the repository shows it.

use std::{path::Path, sync::Arc};

use super::{
    Manifest, Repository,
    index::{Home, levels_up},
};
use crate::{
    model::{Awx, AwxRestore, BackupSight, InstanceKey, RestoreSight, Secret, Secrets},
    rules,
};

impl Repository {
    /// The Secrets of an AWX, and those of its old version. Each side fills in what the other does not show, except
    /// that a Secret which is still used is not taken from the past.
    pub fn secrets_of(
        &self,
        manifest: &Manifest,
        awx: &Awx,
        old: Option<(&Manifest, &Awx)>,
        before: &Self,
    ) -> [Secrets; 2] {
        let mut secrets = self.secrets_with_supplied(manifest, awx, old.map(|(_, old)| old));
        let mut old_secrets = secrets.clone();
        let still_used = rules::secrets_wanted(awx, None);
        let past =
            old.into_iter().flat_map(|(manifest, old)| before.secrets_with_supplied(manifest, old, None));
        for (name, secret) in past.filter(|(_, secret)| !secret.is_missing()) {
            if !still_used.contains(&name) && secrets.get(&name).is_none_or(Secret::is_missing) {
                secrets.insert(name.clone(), secret.clone());
            }
            old_secrets.insert(name, secret);
        }
        [secrets, old_secrets]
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
        // They are beside that instance, which need not be beside the restore.
        let mut home = home(&restored.key());
        let instance = self.instances.nearest_with_path(&home, &restored.metadata.name);
        home.paths.extend(instance.map(|(path, _)| Arc::clone(path)));
        RestoreSight { secrets: Some(self.secrets_near(&home, &restored, None)), ..sight }
    }

    /// Its own release's come before those of another in the same file.
    fn secrets_with_supplied(&self, manifest: &Manifest, awx: &Awx, old: Option<&Awx>) -> Secrets {
        self.secrets_near(&manifest.home, awx, old)
            .into_iter()
            .chain(manifest.supplied.iter().cloned())
            .collect()
    }

    /// Another application's Secret says nothing of where an AWX's are kept. So one is missing only if the input has
    /// another that this AWX uses, or one in the same file.
    fn secrets_near(&self, home: &Home, awx: &Awx, old: Option<&Awx>) -> Secrets {
        let own = |name: &str| {
            let (path, secret) = self.secrets.nearest_with_path(home, name)?;
            (!self.is_anothers(path, home, awx)).then_some(secret)
        };
        let has_own = rules::secrets_used(awx).any(|name| own(&name).is_some());
        let has_all = (has_own || self.secrets.has_beside(home)) && self.secrets.lists(home);
        let found = rules::secrets_wanted(awx, old).into_iter().filter_map(|name| {
            let is_missing = || has_all && self.secrets.nearest(home, &name).is_none();
            let secret = own(&name).cloned().or_else(|| is_missing().then_some(Secret::Missing))?;
            Some((name, secret))
        });
        found.collect()
    }

    /// Whether an AWX of the same name, and so of another cluster, is nearer to a file than the one at `home`.
    fn is_anothers(&self, file: &Arc<Path>, home: &Home, awx: &Awx) -> bool {
        let from_there = Home { namespaces: home.namespaces.clone(), paths: vec![Arc::clone(file)] };
        let nearest = self.instances.nearest_with_path(&from_there, &awx.metadata.name);
        nearest.is_some_and(|(other, _)| {
            home.paths.iter().all(|own| levels_up(file, other) < levels_up(file, own))
        })
    }
}
