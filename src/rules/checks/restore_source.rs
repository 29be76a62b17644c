//! It needs `backup_name`, or both `backup_pvc` and `backup_dir`. The claim is mounted at `/backups`, so the folder must be
//! there. That holds beside `backup_name` too, as the spec wins over the backup's status. `backup_source` is never read.

use crate::{
    model::Level,
    rules::{
        Mistake, Rule,
        restores::{RestoreRule, RestoreSubject},
    },
};

pub const RULE: RestoreRule = Rule {
    id: "restore-source",
    level: Level::Deny,
    summary: "A restore does not say where its backup is.",
    check,
};

const FOLDER: &str = "backup_dir";

fn check(&RestoreSubject { restore, .. }: &RestoreSubject) -> Vec<Mistake> {
    let is_unset = |field: &&str| restore.field(field).is_none();
    let lacking =
        ["backup_pvc", FOLDER].into_iter().find(is_unset).filter(|_| is_unset(&"backup_name")).map(|field| {
            Mistake::new(
                field,
                "the restore will not find its backup; set backup_name, or both backup_pvc and backup_dir",
            )
        });
    let outside = restore.text(FOLDER).filter(|folder| !is_on_claim(folder)).map(|_| {
        Mistake::new(FOLDER, "the restore will not find its files, as the claim is mounted at /backups; give a folder below that")
    });
    lacking.into_iter().chain(outside).collect()
}

fn is_on_claim(folder: &str) -> bool {
    let mut parts = Vec::new();
    for part in folder.split('/').filter(|part| !["", "."].contains(part)) {
        if part == ".." {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    folder.starts_with('/') && parts.first() == Some(&"backups")
}
