//! With `auto_upgrade: false` the operator skips its runs. It never comes to the door, so only an approval says
//! which version to expect, and the flag must be true for as long as a run is wanted.

use super::instance::Instance;
use crate::model::{OperatorVersion, RolloutId, Run};

/// The version that the operator is taken to have, if it cannot show its own.
pub fn hidden_version(instance: &Instance) -> Option<OperatorVersion> {
    let awx = instance.settings.awx;
    if !awx.is_auto_upgrade_off() || instance.begun().is_some() {
        return None;
    }
    if let Some(rollout) = instance.awaited() {
        let expected = &rollout.target.operator_version;
        return (Some(expected) != instance.observed().not_installed.as_ref()).then(|| expected.clone());
    }
    let base = instance.base()?;
    let any_later = base.operator_version.or_later();
    if blind_upgrade_id(instance).is_some_and(|id| instance.cli_approval(&id).is_some()) {
        return Some(any_later);
    }
    // Without a door, the run that applies an edit also brings whatever operator is installed.
    let is_edited = !base.differs_only_in_templates(&instance.spec_at(&base.operator_version));
    let is_unseen = !awx.has_door() && (is_edited || instance.left_for_a_run().is_some());
    let approved = approved_ahead(instance).filter(|approved| !must_be_seen(instance, approved));
    approved.or(is_unseen.then_some(any_later))
}

/// The id that approves whatever later operator is installed.
pub fn blind_upgrade_id(instance: &Instance) -> Option<RolloutId> {
    let running = instance.running_version()?;
    (instance.settings.awx.is_auto_upgrade_off()
        && instance.released().is_none()
        && instance.seen_version().is_none())
    .then(|| instance.id_of_move(&instance.spec_at(&running.or_later())))
}

/// Whether the flag must be true for now, because the operator would skip a run that is wanted.
pub fn needs_auto_upgrade(instance: &Instance) -> bool {
    let run = instance.released().map(|rollout| rollout.apply.run);
    // The operator can show its version only at the door, which guards the instance meanwhile.
    let is_watching = instance.is_enforced
        && instance.settings.awx.has_door()
        && instance.seen_version().is_none()
        && approved_ahead(instance).is_some_and(|approved| must_be_seen(instance, &approved));
    instance.base().is_some() && (matches!(run, Some(Run::Awaited | Run::Entered)) || is_watching)
}

/// Whether an approved version is not to be taken on trust: it was not there when last expected, or a step
/// or a paused template would be set off for nothing.
fn must_be_seen(instance: &Instance, approved: &OperatorVersion) -> bool {
    let has_side_effects = instance.settings.prepares_upgrades() || instance.paused().next().is_some();
    instance.observed().not_installed.as_ref() == Some(approved)
        || instance.settings.awx.has_door() && has_side_effects
}

fn approved_ahead(instance: &Instance) -> Option<OperatorVersion> {
    let running = instance.running_version()?;
    let values = instance.standing_approvals(None).map(|(_, value)| value.trim_start_matches('v'));
    values.map(OperatorVersion::new).find(|version| running.is_older_than(version))
}
