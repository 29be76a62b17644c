//! What waits to be released, and its id.

use std::collections::BTreeMap;

use super::{
    auto_upgrade::hidden_version,
    instance::Instance,
    rollback::hold::undoes_a_rollback,
    workloads::{has_stale_overlay, title},
};
use crate::model::{
    Change, Digest, InstanceKey, OperatorVersion, Revision, Role, RolloutId, Workload, without_password,
};

const OVERLAY: &str = " overlay";

/// A rollout that has not been released.
#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    pub id: RolloutId,
    pub changes: Vec<Change>,
    /// The operator version that it moves to, if that changes.
    pub operator_version: Option<OperatorVersion>,
    pub is_downgrade: bool,
    /// A new operator or application image.
    pub is_upgrade: bool,
    /// It may bring back the version that a rollback has left.
    pub undoes_rollback: bool,
    /// It restarts the task pods or their database.
    pub(super) kills_jobs: bool,
    pub(super) needs_run: bool,
    pub(super) target: Revision,
}

impl Proposal {
    /// What is pending, if anything.
    pub fn pending_on(instance: &Instance) -> Option<Self> {
        let (base, desired) = (instance.base()?, desired(instance)?);
        let stays_paused = !instance.lets_pods_restart() && instance.paused().next().is_some();
        match instance.released() {
            Some(rollout) if rollout.target.matches(&desired) && !stays_paused => None,
            None if base.is_same(&desired) && held_workloads(instance).is_empty() => {
                instance.record().has_steps_left_open().then(|| Self::without_a_change(desired, instance))
            }
            _ => Some(Self::to(desired, instance)),
        }
    }

    /// Undoing an upgrade that failed does not bring a database back, so its steps are still to be taken.
    fn without_a_change(running: Revision, instance: &Instance) -> Self {
        let change = Change { field: "verification after a failed upgrade".to_owned(), from: None, to: None };
        // Pods of a newer operator do not come here: they make the old one a downgrade.
        let pods = instance.left_for_a_run().unwrap_or(&running).clone().at(&running.operator_version);
        Self { changes: [vec![change], pods.changes_to(&running)].concat(), ..Self::to(running, instance) }
    }

    pub(super) fn to(target: Revision, instance: &Instance) -> Self {
        Self::with_workloads(target, held_workloads(instance), instance)
    }

    /// `held` has a hash of what waits for each workload, by the name it has in a list of changes.
    pub(super) fn with_workloads(
        target: Revision,
        mut held: BTreeMap<String, Digest>,
        instance: &Instance,
    ) -> Self {
        let base = instance.base().unwrap_or(&target);
        let holds = |workload: &Workload| {
            held.contains_key(&title(workload)) || held.contains_key(&(title(workload) + OVERLAY))
        };
        // Its run may replace the image of an upgrade that failed. Without a pin, the operator does not wait for that.
        let follows_failure = instance.left_for_a_run().is_some();
        let may_replace_image = follows_failure && instance.is_pinned();
        let kills_jobs = may_replace_image
            || base.loses_jobs_to(&target)
            || instance.stored.deployments().any(Workload::is_single_deployment)
            || instance.stored.workloads.iter().any(|workload| workload.role != Role::Web && holds(workload));
        let id = if base.is_same(&target) && !held.is_empty() {
            instance.id_of(&held)
        } else {
            // A new revision brings the overlays up to date as a matter of course.
            held.retain(|name, _| !name.ends_with(OVERLAY));
            instance.id_of_move(&target)
        };
        let mut changes = base.changes_to(&target);
        changes.extend(held.into_keys().map(|field| workload_change(instance, field)));
        let (from, to) = (&base.operator_version, &target.operator_version);
        Self {
            id,
            operator_version: (from != to).then(|| to.clone()),
            is_downgrade: to.is_older_than(from),
            is_upgrade: may_replace_image
                || base.is_upgraded_by(&target)
                || instance.paused().any(|d| instance.stored.held_image(d).is_some()),
            undoes_rollback: undoes_a_rollback(instance, base, &target),
            kills_jobs,
            needs_run: follows_failure
                || !base.differs_only_in_templates(&target)
                || refused(instance).next().is_some(),
            changes,
            target,
        }
    }

    /// The part of it that `--workloads-only` releases, under the same id.
    pub(super) fn workloads_only(&self, instance: &Instance) -> Self {
        let base = instance.base().cloned().unwrap_or_default();
        // Not the base, which can have the operator that a failed rollout has left.
        let target = instance.record().starting_point().cloned().unwrap_or_default();
        Self { id: self.id.clone(), needs_run: false, target, ..Self::to(base, instance) }
    }

    /// Whether the door stays shut for it until it is released.
    pub(super) fn is_held_on(&self, instance: &Instance) -> bool {
        let settings = &instance.settings;
        // Once it waits for its window, AWX being scaled down for a moment must not let it go.
        let may_have_jobs = instance.record().pending().is_some()
            || instance.stored.web_deployments().any(|web| web.replicas > 0);
        let has_to_prepare =
            self.is_upgrade && settings.prepares_upgrades() || self.kills_jobs && settings.drains_restarts();
        let has_to_back_up =
            self.is_upgrade && (settings.backs_up() || instance.record().has_a_backup_in_hand());
        let follows_rollback = self.undoes_rollback || instance.rollback().is_some();
        instance.is_pinned()
            || settings.awx.can_be_held()
                && (follows_rollback || has_to_back_up || has_to_prepare && may_have_jobs)
    }

    /// Whether a run of the operator would bring it, and must wait.
    pub(super) fn locks_operator_out(&self, instance: &Instance) -> bool {
        let is_other = |base: &Revision| !base.is_same(&self.target) || refused(instance).next().is_some();
        self.is_held_on(instance) && instance.base().is_some_and(is_other)
    }

    /// The command that approves it.
    pub fn command(&self, key: &InstanceKey) -> String {
        let upgrade = if self.operator_version.is_some() { " --upgrade" } else { "" };
        format!("awx-guard approve {} -n {}{upgrade} --id {}", key.name, key.namespace, self.id)
    }
}

/// What the operator's next run would apply. `None` during a first install.
pub fn desired(instance: &Instance) -> Option<Revision> {
    let running = instance.running_version()?;
    let awaited = instance.awaited().map(|rollout| &rollout.target.operator_version);
    let version = match (instance.seen_version(), awaited) {
        (Some(seen), Some(awaited)) if seen.overlaps(awaited) && !seen.is_exact() => awaited.clone(),
        (Some(seen), _) => seen.clone(),
        (None, _) => hidden_version(instance).unwrap_or_else(|| running.clone()),
    };
    Some(instance.spec_at(&version))
}

pub fn held_workloads(instance: &Instance) -> BTreeMap<String, Digest> {
    let paused = instance.paused().map(|deployment| (title(deployment), deployment.template.clone()));
    let refused = refused(instance).map(|(deployment, digest)| (title(deployment), digest.clone()));
    let stale = instance.stored.workloads.iter().filter(|workload| has_stale_overlay(instance, workload));
    let stale = stale.map(|workload| (title(workload) + OVERLAY, Digest::of(&instance.spec().fields)));
    paused.chain(refused).chain(stale).collect()
}

fn refused<'a>(instance: &Instance<'a>) -> impl Iterator<Item = (&'a Workload, &'a Digest)> + use<'a> {
    let refused = &instance.observed().refused;
    instance.stored.deployments().filter_map(|deployment| Some((deployment, refused.get(&deployment.name)?)))
}

fn workload_change(instance: &Instance, field: String) -> Change {
    let paused = instance.paused().find(|deployment| title(deployment) == field);
    let images = paused.and_then(|deployment| instance.stored.held_image(deployment));
    let (from, to) = images.map(|(from, to)| (without_password(from), without_password(to))).unzip();
    Change { field, from, to }
}
