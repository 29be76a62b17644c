//! What `uninstall` says: beforehand what will start, stay frozen or be lost, and afterwards what is left.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::remains::{Fate, Remains};
use crate::{
    model::{OperatorVersion, Workload, summarize},
    ops::{
        Target,
        installation::{Guard, NAME},
    },
    overlay::Layers,
};

/// The first operator that knows `auto_upgrade`.
const FIRST_TO_FREEZE: &str = "0.24.0";
/// The CA that the chart has cert-manager make, if it is given no issuer.
const CERT_MANAGERS_CA: &str = "awx-guard-cert-manager-ca";

#[derive(PartialEq)]
pub struct Section {
    title: &'static str,
    items: Vec<String>,
}

impl Section {
    /// None if it has no items.
    pub fn lines(&self) -> Vec<String> {
        let items = self.items.iter().map(|item| format!("  {item}"));
        let all = [self.title.to_owned()].into_iter().chain(items).chain([String::new()]);
        all.filter(|_| !self.items.is_empty()).collect()
    }
}

/// How each instance stands once the guard is gone.
pub fn consequences(targets: &[Target], now: Timestamp) -> Vec<Section> {
    let mut sections = Vec::new();
    let mut section = |title, items| sections.push(Section { title, items });
    let all: Vec<_> = targets.iter().map(|target| (target, Remains::of(target, now))).collect();
    let frozen = || all.iter().filter(|(_, remains)| matches!(remains.fate, Fate::ToFreeze | Fate::Frozen));
    section(
        "Frozen by auto_upgrade: false until you set that to true, which starts what is held. Put the flag in Git too:",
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
    section(
        "In the middle of a rollout, which the operator will finish unverified:",
        all.iter()
            .filter(|(_, remains)| {
                remains.is_half_done && !matches!(remains.fate, Fate::ToFreeze | Fate::Frozen)
            })
            .map(|(target, _)| target.key().to_string())
            .collect(),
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
    sections
}

pub fn losses(targets: &[Target], now: Timestamp) -> [Section; 2] {
    let approvals = targets.iter().filter_map(|target| {
        Some(format!("{}: the approval of {}", target.key(), Remains::of(target, now).approved?))
    });
    let everything =
        "all that the guard enforces: pins, drains, backups, windows, freezes, defaults and rules".to_owned();
    let policies = targets
        .iter()
        .flat_map(|target| target.policies.iter().flat_map(|all| all.iter()))
        .map(|it| it.name.as_str());
    let policies = Vec::from_iter(BTreeSet::from_iter(policies)).join(", ");
    let has_history = targets.iter().any(|target| target.stored.status().is_some());
    let kept = [
        (!policies.is_empty()).then(|| format!("the policies {policies}. To keep them: kubectl get awxpolicies -o yaml")),
        has_history.then(|| "the history, and the way back from each upgrade. To keep the first: awx-guard history -A -o json".to_owned()),
    ];
    [
        Section { title: "Lost now:", items: [everything].into_iter().chain(approvals).collect() },
        Section { title: "Lost once you delete the CRDs:", items: kept.into_iter().flatten().collect() },
    ]
}

pub fn left_to_delete(guards: &[Guard]) -> Section {
    let of_one = |guard: &Guard| {
        let namespace = &guard.namespace;
        let secrets = guard
            .certificate_secret()
            .into_iter()
            .chain((!guard.has_own_authority()).then_some(CERT_MANAGERS_CA));
        let secrets = String::from_iter(secrets.map(|name| format!("secret/{name} ")));
        [
            format!(
                "helm uninstall {NAME} -n {namespace}   # or: kubectl delete -k manifests/default --ignore-not-found"
            ),
            format!(
                "kubectl delete {secrets}lease/{NAME} -n {namespace} --ignore-not-found   # its CA, which Helm leaves"
            ),
        ]
    };
    let crds = "kubectl delete crd awxpolicies.awx-guard.dev awxrollouts.awx-guard.dev --ignore-not-found";
    Section {
        title: "Left to delete:",
        items: guards.iter().flat_map(of_one).chain([crds.to_owned()]).collect(),
    }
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
