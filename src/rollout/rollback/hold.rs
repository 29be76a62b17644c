//! What a rollback keeps others from doing: while it is under way, and afterwards.

use serde_json::Value;

use crate::{
    model::{Awx, Object, Revision, Rollback, RollbackStage, image_version},
    rollout::instance::Instance,
};

/// With another value the operator would start AWX on something else than was restored, or would not come to the door.
const RELIED_ON: [&str; 4] = [
    "postgres_configuration_secret",
    "old_postgres_configuration_secret",
    "secret_key_secret",
    "set_self_labels",
];

/// Whether the operator's runs are refused, whatever they would apply.
pub fn shuts_the_door<'a>(instance: &'a Instance) -> Option<&'a Rollback> {
    instance.rollback().filter(|rollback| match rollback.stage {
        RollbackStage::Restarting => false,
        RollbackStage::Applying => !rollback.plan.is_set_in(instance.settings.awx),
        _ => true,
    })
}

/// The rollback that lets no pod and no migration with this AWX image start. A run can have read the spec long before
/// it comes to the door, so an open door alone does not keep the newer version off the restored database.
pub fn bars<'a>(instance: &'a Instance, image: Option<&str>) -> Option<&'a Rollback> {
    instance.rollback().filter(|rollback| match rollback.stage {
        RollbackStage::Checking { .. }
        | RollbackStage::Draining
        | RollbackStage::AwaitingOperator
        | RollbackStage::Restarting => false,
        RollbackStage::Stopping { .. } | RollbackStage::Restoring { .. } => true,
        RollbackStage::SettingImages | RollbackStage::Applying => {
            !image.is_some_and(|image| rollback.plan.to.has_version_of(image))
        }
    })
}

/// Whether a Deployment would still start the newer version on a database that is, or may be, the older one.
pub fn could_start_the_newer(instance: &Instance) -> bool {
    instance.rollback().is_some_and(|rollback| rollback.plan.restore.is_some())
        && instance
            .stored
            .deployments()
            .any(|deployment| bars(instance, deployment.image.as_deref()).is_some())
}

/// Whether a person may change the database's StatefulSet under a pin. AWX is stopped, the restore needs the server, and
/// the operator is locked out.
pub fn leaves_the_database_to_people(instance: &Instance) -> bool {
    instance.rollback().is_some_and(|rollback| matches!(rollback.stage, RollbackStage::Restoring { .. }))
}

/// The values that fields keep, whatever is written. Null stands for none. Before the restore is done the images are
/// those that are `stored`, so that a rollback which is given up leaves no older image on the newer database.
pub fn kept_fields(rollback: &Rollback, stored: &Awx) -> Object {
    let as_stored = |name: &str| (name.to_owned(), stored.field(name).cloned().unwrap_or(Value::Null));
    let mut fields = Object::from_iter(RELIED_ON.map(as_stored));
    if rollback.is_past_the_restore() {
        fields.extend(rollback.plan.fields.clone());
    } else {
        fields.extend(rollback.plan.fields.keys().map(|name| as_stored(name)));
    }
    fields
}

/// Whether `target` may bring back the version that a rollback has left: it names that, or leaves the choice to the
/// operator.
pub(in crate::rollout) fn undoes_a_rollback(instance: &Instance, base: &Revision, target: &Revision) -> bool {
    let Some(back) = instance.record().rolled_back.as_ref() else { return false };
    let image = |revision: &Revision| {
        Some(format!("{}:{}", revision.images.get("spec.image")?, revision.images.get("spec.image_version")?))
    };
    let is_left = |image: String| image_version(&image) == back.plan.leaves.as_deref();
    base.is_upgraded_by(target) && image(target).is_none_or(is_left)
}
