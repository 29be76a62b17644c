//! The restore fails until it does. It is looked for in `backup_pvc_namespace`, else in the restore's namespace. Files are
//! judged only if they hold some AWXBackup of that namespace.

use crate::{
    model::{BackupSight, Level},
    rules::{
        Mistake, Rule, quoted,
        restores::{RestoreRule, RestoreSubject},
    },
};

pub const RULE: RestoreRule = Rule {
    id: "restore-backup-missing",
    level: Level::Warn,
    summary: "A restore names an AWXBackup that does not exist.",
    check,
};

fn check(subject: &RestoreSubject) -> Vec<Mistake> {
    let missing = subject.restore.backup().filter(|_| subject.sight.backup == BackupSight::Missing);
    Vec::from_iter(missing.map(|backup| {
        let [name, namespace] = [&backup.name, &backup.namespace].map(|name| quoted(name));
        let message = format!("there is no AWXBackup {name} in the namespace {namespace}, so the restore will fail; correct the name");
        Mistake::new("backup_name", message)
    }))
}
