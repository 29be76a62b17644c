//! In the managed database AWX's user owns the database and can drop it, but may not create one, so the restore fails with
//! none left. That goes for the default image and those named `postgresql-NN`. The instance that was backed up is judged,
//! else the one that is overwritten, with `spec_overrides` on top. With neither in sight, the defaults are assumed.

use crate::{
    model::{Level, StringMap},
    policy::{Policies, Settings},
    rules::{
        Input, Mistake, Occasion, Rule, Subject,
        reading::{
            images::{POSTGRES, postgres_major_in_name},
            secrets::DATABASE,
        },
        restores::{RestoreRule, RestoreSubject},
        subject,
    },
};

pub const RULE: RestoreRule = Rule {
    id: "restore-drops-database",
    level: Level::Deny,
    summary: "`force_drop_db` would leave no database.",
    check,
};

const FIELD: &str = "force_drop_db";

fn check(&RestoreSubject { restore, sight, .. }: &RestoreSubject) -> Vec<Mistake> {
    let is_unknown = |field| restore.field(field).is_some_and(subject::is_unknown);
    let may_be_in_sight = sight.source.is_none()
        && sight.target.is_none()
        && ["backup_name", "deployment_name"].into_iter().any(is_unknown);
    if restore.field(FIELD).is_none_or(|forced| *forced != true)
        || may_be_in_sight
        || is_unknown("spec_overrides")
    {
        return Vec::new();
    }
    let (awx, policies) = (sight.restored(restore), Policies::default());
    let settings = &Settings::new(&awx, &policies, &StringMap::new());
    let input = Input { settings, old: None, secrets: sight.secrets.as_ref(), schema: None };
    let restored = Subject::new(&input, None, Occasion::Write);
    let is_managed = match restored.is_set(DATABASE.field) {
        true => restored.secret_in_use(DATABASE) == DATABASE.name(&awx) && restored.says_managed(),
        false => DATABASE.name(&awx).is_some() && !restored.has_external_database(),
    };
    let has_plain_user = !POSTGRES.is_full(&restored)
        || POSTGRES.image_in(&restored).is_some_and(|image| postgres_major_in_name(&image).is_some());
    let message = "the managed database's user can drop it but not create it again, so none will be left; remove this, \
        and restore into a new instance";
    Vec::from_iter((is_managed && has_plain_user).then(|| Mistake::new(FIELD, message)))
}
