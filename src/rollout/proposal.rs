//! What waits to be released, and its id.

use std::collections::BTreeMap;

use super::Instance;
use crate::{
    model::{
        Change, Digest, InstanceKey, OperatorVersion, ReleasedBy, Revision, Rolling, RolloutId,
        RolloutResult, Run, Workload,
    },
    overlay::{self, Layers},
};

/// A rollout that has not been released.
#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    pub id: RolloutId,
    pub changes: Vec<Change>,
    /// The operator version that it moves to, if that changes.
    pub operator_version: Option<OperatorVersion>,
    pub is_downgrade: bool,
    /// A new operator or application image: what a drain is for.
    pub(super) is_upgrade: bool,
    pub(super) needs_run: bool,
    pub(super) target: Revision,
}

impl Proposal {
    /// The command that approves it.
    pub fn command(&self, key: &InstanceKey) -> String {
        let upgrade = if self.operator_version.is_some() { " --upgrade" } else { "" };
        format!("awx-guard approve {} -n {}{upgrade} --id {}", key.name, key.namespace, self.id)
    }
}

impl Instance<'_> {
    /// What is pending, if anything.
    pub fn proposal(&self) -> Option<Proposal> {
        let (base, desired) = (self.base()?, self.desired()?);
        match &self.ledger.rolling {
            Some(rolling) if rolling.target.matches(&desired) => None,
            None if base.is_same(&desired) && self.held_workloads().is_empty() => None,
            _ => Some(self.propose(desired)),
        }
    }

    pub(super) fn propose(&self, target: Revision) -> Proposal {
        self.propose_with(target, self.held_workloads())
    }

    /// `held` has a hash of what waits for each workload, by the name it has in a list of changes.
    pub(super) fn propose_with(&self, target: Revision, mut held: BTreeMap<String, Digest>) -> Proposal {
        let base = self.base().unwrap_or(&target);
        let id = if base.is_same(&target) && !held.is_empty() {
            self.id_of(&held)
        } else {
            // A new revision brings the overlays up to date as a matter of course.
            held.retain(|name, _| !name.ends_with(OVERLAY));
            self.id_of_move(&target)
        };
        let mut changes = base.changes_to(&target);
        changes.extend(held.into_keys().map(|field| self.workload_change(field)));
        let (from, to) = (&base.operator_version, &target.operator_version);
        Proposal {
            id,
            operator_version: (from != to).then(|| to.clone()),
            is_downgrade: to.is_older_than(from),
            is_upgrade: base.is_upgraded_by(&target) || self.paused().any(|d| self.new_image(d).is_some()),
            needs_run: !base.differs_only_in_templates(&target) || self.refused().next().is_some(),
            changes,
            target,
        }
    }

    /// The id that approves whatever later operator is installed, where `auto_upgrade: false` hides which.
    pub fn blind_upgrade_id(&self) -> Option<RolloutId> {
        let running = self.ledger.running.as_ref()?;
        (self.settings.awx.is_auto_upgrade_off()
            && self.ledger.rolling.is_none()
            && self.seen_version().is_none())
        .then(|| self.id_of_move(&self.spec_at(&running.operator_version.or_later())))
    }

    /// Paused templates go out with a new revision, so an approval must name them too.
    fn id_of_move(&self, target: &Revision) -> RolloutId {
        match self.paused_templates().as_slice() {
            [] => self.id_of(&(&target.operator_version, &target.fields)),
            paused => self.id_of(&(&target.operator_version, &target.fields, paused)),
        }
    }

    pub(super) fn paused_templates(&self) -> Vec<&Digest> {
        let mut templates: Vec<_> = self.paused().map(|deployment| &deployment.template).collect();
        templates.sort();
        templates
    }

    fn id_of(&self, what: &impl serde::Serialize) -> RolloutId {
        let metadata = &self.settings.awx.metadata;
        RolloutId::new(&Digest::of(&(&metadata.namespace, &metadata.name, self.ledger.counter, what)))
    }

    /// Whether the door stays shut for a proposal until it is released.
    pub(super) fn holds(&self, proposal: &Proposal) -> bool {
        // Once it waits for its window, a web pod that is down for a moment must not let it go.
        let is_waiting = self.stored.status().is_some_and(|status| status.pending.is_some());
        self.is_pinned()
            || proposal.is_upgrade
                && self.settings.drain_timeout().is_some()
                && self.settings.awx.can_be_held()
                && (is_waiting || self.answers_api())
    }

    pub(super) fn answers_api(&self) -> bool {
        self.stored.deployments().any(|deployment| deployment.serves_api() && deployment.ready_replicas > 0)
    }

    /// Opens the gate. Its id is spent.
    pub(super) fn start(&mut self, proposal: Proposal, released_by: ReleasedBy) {
        if let Some(earlier) = self.begun() {
            self.ledger.running = Some(earlier.target.clone());
        }
        self.end(RolloutResult::Superseded);
        self.ledger.rolling = Some(Rolling {
            id: proposal.id,
            counter: self.ledger.counter,
            target: proposal.target,
            changes: proposal.changes,
            released_by,
            started_at: self.now,
            run: if proposal.needs_run { Run::Awaited } else { Run::NotNeeded },
            success_mark: None,
            progress: 0,
            progress_at: self.now,
            stalled: false,
            held_back: None,
        });
        self.ledger.counter = self.ledger.counter.wrapping_add(1);
    }

    /// The Deployments whose stored template is kept from their pods.
    pub(super) fn paused(&self) -> impl Iterator<Item = &Workload> {
        self.stored.deployments().filter(|deployment| self.is_pinned() && deployment.holds_a_template())
    }

    pub(super) fn has_stale_overlay(&self, workload: &Workload) -> bool {
        !overlay::is_current(workload.overlay.as_deref(), &Layers::of(&self.settings, workload.role))
    }

    pub(super) fn held_workloads(&self) -> BTreeMap<String, Digest> {
        let paused = self.paused().map(|deployment| (title(deployment), deployment.template.clone()));
        let refused = self.refused().map(|(deployment, digest)| (title(deployment), digest.clone()));
        let stale = self.stored.workloads.iter().filter(|workload| self.has_stale_overlay(workload));
        let stale = stale.map(|workload| (title(workload) + OVERLAY, Digest::of(&self.spec().fields)));
        paused.chain(refused).chain(stale).collect()
    }

    fn refused(&self) -> impl Iterator<Item = (&Workload, &Digest)> {
        self.stored.deployments().filter_map(|d| Some((d, self.observed().refused.get(&d.name)?)))
    }

    fn workload_change(&self, field: String) -> Change {
        let images = self.paused().find(|d| title(d) == field).and_then(|d| self.new_image(d));
        let (from, to) = images.map(|(from, to)| (from.to_owned(), to.to_owned())).unzip();
        Change { field, from, to }
    }

    /// The running and the held application image, if they differ.
    fn new_image<'b>(&'b self, paused: &'b Workload) -> Option<(&'b str, &'b str)> {
        let images = self.stored.awx.status.image.as_deref().zip(paused.image.as_deref());
        images.filter(|(running, held)| running != held)
    }
}

const OVERLAY: &str = " overlay";

pub(super) fn title(workload: &Workload) -> String {
    format!("{}/{}", workload.kind, workload.name)
}
