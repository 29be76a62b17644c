//! What the guard leaves behind on an instance, and what is left to its owner.

use jiff::Timestamp;

use super::guard::Guard;
use crate::{
    model::{ControlNode, OperatorVersion, RolloutId, WaitReason, Workload, operator, summarize},
    ops::Target,
    overlay::Layers,
    rollout,
};

/// The first operator that knows `auto_upgrade`.
const FIRST_TO_FREEZE: &str = "0.24.0";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Unpinned,
    ToFreeze,
    Frozen,
    /// A run has passed the door and not succeeded. AWX may be scaled to zero, and frozen it would stay so.
    ToFinish,
}

pub struct Remains {
    pub fate: Fate,
    /// A rollout that the controller would start, and that is not cancelled.
    pub approved: Option<RolloutId>,
    /// Those that a drain may have taken out.
    pub nodes: Vec<ControlNode>,
    is_half_done: bool,
}

impl Remains {
    pub fn of(target: &Target, now: Timestamp) -> Self {
        let (stored, policies) = (&target.stored, target.policies.clone().unwrap_or_default());
        let instance = rollout::current(stored, &policies, now);
        let pending = stored.status().and_then(|status| status.pending.as_ref());
        let is_half_done = instance.released().is_some_and(|rollout| {
            rollout.is_half_done()
                && !stored.awx.status.has_succeeded_since(rollout.apply.success_mark.as_ref())
        });
        let fate = match () {
            () if !instance.is_pinned() => Fate::Unpinned,
            () if stored.awx.flag(operator::AUTO_UPGRADE) == Some(false) => Fate::Frozen,
            // The run that finishes it would also take what is pending.
            () if is_half_done && pending.is_none() => Fate::ToFinish,
            () => Fate::ToFreeze,
        };
        let awaited = instance.released().filter(|rollout| !rollout.has_begun());
        let approved = pending.filter(|pending| pending.reason != WaitReason::Approval);
        let approved = awaited.map(|rollout| &rollout.id).or(approved.map(|pending| &pending.id));
        let is_uncancelled = |id: &&RolloutId| {
            let cancellation = stored.own_rollout().map(|rollout| &rollout.spec.cancellation);
            cancellation.is_some_and(|cancellation| cancellation.as_ref().is_none_or(|c| c.id != **id))
        };
        Self {
            fate,
            approved: approved.filter(is_uncancelled).cloned(),
            nodes: instance.drained_nodes(),
            is_half_done,
        }
    }
}

/// The closing lines of `uninstall`.
pub(super) fn advice(targets: &[Target], guards: &[Guard], now: Timestamp) -> Vec<String> {
    let mut lines = Vec::new();
    let mut section = |title: &str, items: Vec<String>| {
        if !items.is_empty() {
            lines.extend([String::new(), title.to_owned()]);
            lines.extend(items.iter().map(|item| format!("  {item}")));
        }
    };
    let all: Vec<_> = targets.iter().map(|target| (target, Remains::of(target, now))).collect();
    let frozen = || all.iter().filter(|(_, remains)| matches!(remains.fate, Fate::ToFreeze | Fate::Frozen));
    section(
        "Frozen until you set auto_upgrade to true, which starts what is held. Put the flag in Git too:",
        frozen().map(|(target, _)| with_pending(target)).collect(),
    );
    section("Warning:", frozen().filter_map(|(target, remains)| warning(target, remains)).collect());
    let unpinned =
        all.iter().filter(|(_, remains)| remains.fate == Fate::Unpinned).map(|(target, _)| *target);
    let held =
        unpinned.filter(|target| target.stored.status().is_some_and(|status| status.pending.is_some()));
    section(
        "Not pinned, so the operator's next run goes ahead without a drain or backup, unless you set auto_upgrade: false:",
        held.map(with_pending).collect(),
    );
    let workloads = || targets.iter().flat_map(|target| &target.stored.workloads);
    let paused = workloads().filter(|workload| workload.paused_from.is_some());
    section(
        "Paused. Resuming starts the change that each holds:",
        paused
            .map(|w| format!("kubectl rollout resume deployment/{} -n {}", w.name, w.instance.namespace))
            .collect(),
    );
    let overlaid = workloads().filter(|workload| !Layers::recorded(workload.overlay.as_deref()).is_empty());
    section(
        "With overlays. The operator's next run takes back the values that they replaced, and restarts the pods:",
        overlaid.map(|workload| placed(workload)).collect(),
    );
    let mirrored = workloads().filter(|workload| Layers::recorded(workload.overlay.as_deref()).has_mirrors());
    section(
        "Warning: these will no longer pull from your mirrors. In a closed network, set the AWX's image fields first:",
        mirrored.map(|workload| placed(workload)).collect(),
    );
    let databases = workloads().filter(|w| !w.is_deployment() && w.overlay.is_some());
    section(
        "Warning: if one of these overlays displaces a valueFrom, a volume's source or a probe's handler, the \
         operator's next write is invalid and it deletes the StatefulSet. Take such an overlay off first:",
        databases.map(|workload| placed(workload)).collect(),
    );
    let release = guards.iter().map(|Guard { namespace, .. }| {
        format!("helm uninstall awx-guard -n {namespace}   # or: kubectl delete -k manifests/default --ignore-not-found")
    });
    let crds = "kubectl delete crd awxpolicies.awx-guard.dev awxrollouts.awx-guard.dev --ignore-not-found";
    section("Left to delete:", release.chain([crds.to_owned()]).collect());
    lines
}

fn placed(workload: &Workload) -> String {
    format!("{}/{} in {}", workload.kind, workload.name, workload.instance.namespace)
}

fn with_pending(target: &Target) -> String {
    match target.stored.status().and_then(|status| status.pending.as_ref()) {
        Some(pending) => format!("{}: {}", target.key(), summarize(&pending.changes)),
        None => target.key().to_string(),
    }
}

/// Where `auto_upgrade: false` does not give what a pin gave.
fn warning(target: &Target, remains: &Remains) -> Option<String> {
    let stored = &target.stored;
    let pending = stored.status().and_then(|status| status.pending.as_ref()?.operator_version.clone());
    let installed = pending.or_else(|| stored.awx.operator_version())?;
    let is_whole = stored.deployments().count() > 1 || stored.deployments().any(|d| d.is_single_deployment());
    let problem = match () {
        () if remains.is_half_done => {
            "is frozen in the middle of a rollout, and may be down until it is unfrozen"
        }
        () if installed.is_older_than(&OperatorVersion::new(FIRST_TO_FREEZE)) => {
            "has an operator that ignores auto_upgrade: stop the operator"
        }
        () if !is_whole => "lacks a Deployment, so the operator runs in spite of auto_upgrade: false",
        () => return None,
    };
    Some(format!("{} {problem}", target.key()))
}
