//! AWXRestores, and what they speak of.

use std::sync::Arc;

use serde::Deserialize;

use super::{Cluster, Kind, Result};
use crate::{
    model::{Awx, AwxRestore, BackupSight, InstanceKey, RestoreSight, is_name},
    rules,
};

impl Cluster {
    pub async fn restores(&self, namespace: Option<&str>) -> Result<Vec<AwxRestore>> {
        self.api(Kind::AwxRestore, namespace).list("", |object| AwxRestore::deserialize(object).ok()).await
    }

    /// Whether an `AWXRestore` has scaled the instance down and is still at work.
    pub async fn is_being_restored(&self, key: &InstanceKey) -> Result<bool> {
        let restores = self.restores(Some(&key.namespace)).await?;
        Ok(restores.iter().any(|restore| restore.target().as_ref() == Some(key) && !restore.is_complete()))
    }

    /// What may not be read is out of sight.
    pub async fn restore_sight(&self, restore: &AwxRestore) -> Result<RestoreSight> {
        let backup = or_unseen(self.backup_sight(restore).await)?;
        let target = restore.target();
        let (source, target) =
            futures::try_join!(self.awx_in_sight(backup.source()), self.awx_in_sight(target.as_ref()))?;
        let sight = RestoreSight { backup, source, target, secrets: None };
        let restored = sight.restored(restore);
        let secrets =
            self.secrets(&restored.metadata.namespace, &rules::secrets_wanted(&restored, None)).await;
        Ok(RestoreSight { secrets: Some(secrets), ..sight })
    }

    /// The guard may list backups, and not get them.
    async fn backup_sight(&self, restore: &AwxRestore) -> Result<BackupSight> {
        let Some(key) = restore.backup().filter(|key| is_name(&key.namespace)) else {
            return Ok(BackupSight::Unseen);
        };
        let read = |backup: serde_json::Value| {
            (backup["metadata"]["name"] == key.name).then(|| BackupSight::of(&backup, &key.namespace))
        };
        let mut found = self.api(Kind::AwxBackup, Some(&key.namespace)).list("", read).await?;
        Ok(found.pop().unwrap_or(BackupSight::Missing))
    }

    async fn awx_in_sight(&self, key: Option<&InstanceKey>) -> Result<Option<Arc<Awx>>> {
        let Some(key) = key else { return Ok(None) };
        Ok(or_unseen(self.awx(key).await)?.map(Arc::new))
    }
}

fn or_unseen<T: Default>(answer: Result<T>) -> Result<T> {
    answer.or_else(|error| if error.is_forbidden() { Ok(T::default()) } else { Err(error) })
}
