//! What pod templates and mirrors do to an instance's pods, and what an edit would change.

mod diff;
mod pod;
mod restart;

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::bail;
use serde::Serialize;
use serde_json::{Value, json};

pub use self::{pod::Preview, restart::Restart};
use crate::{
    cluster::{Cluster, Kind},
    defaults,
    files::{self, Objects},
    model::{Awx, InstanceKey, Role, StringMap, Workload, WorkloadKind, operator},
    overlay::BarePod,
    policy::{Policies, Settings},
};

/// The stored instances, and what their pods are made from.
pub struct Scene {
    awxs: Vec<Awx>,
    policies: Policies,
    namespaces: BTreeMap<String, StringMap>,
    workloads: Vec<(Workload, Value)>,
}

/// The AWX resources and policies that a user is about to apply.
pub struct Edits(Objects);

/// The JSON is public.
#[derive(Default, Serialize)]
pub struct Previews {
    pub workloads: Vec<Preview>,
    pub restarts: Vec<Restart>,
}

impl Edits {
    /// An AWX without a namespace is in `namespace`, as it would be for kubectl.
    pub fn load(paths: &[PathBuf], namespace: &str) -> anyhow::Result<Self> {
        let mut documents = files::read(paths).collect::<Result<Vec<_>, _>>()?;
        for document in &mut documents {
            if let Some(Value::Object(metadata)) = document.value.get_mut("metadata") {
                metadata.entry("namespace").or_insert(namespace.into());
            }
        }
        let edits = Self(Objects::from_documents(documents)?);
        if !paths.is_empty() && edits.is_empty() {
            bail!("the files of -f hold no AWX and no AWXPolicy");
        }
        Ok(edits)
    }

    fn is_empty(&self) -> bool {
        self.0.awxs.is_empty() && self.0.policies.iter().next().is_none()
    }

    /// The edited instances, unless a policy is edited too, which can reach any.
    fn only_instances(&self) -> Option<Vec<InstanceKey>> {
        let Objects { awxs, policies, .. } = &self.0;
        (!awxs.is_empty() && policies.iter().next().is_none()).then(|| awxs.iter().map(Awx::key).collect())
    }
}

impl Scene {
    pub fn from_files(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let Objects { awxs, policies, namespaces, workloads, .. } = Objects::load(paths)?;
        let awxs: BTreeMap<_, _> = awxs.into_iter().map(|awx| (awx.key(), awx)).collect();
        let workloads = workloads.into_iter().filter_map(|(kind, object)| summarized(kind, object));
        Ok(Self { awxs: awxs.into_values().collect(), policies, namespaces, workloads: workloads.collect() })
    }

    /// Reads one namespace or all, and those of the edited instances.
    pub async fn from_cluster(
        cluster: &Cluster,
        namespace: Option<&str>,
        edits: &Edits,
    ) -> anyhow::Result<Self> {
        let mut awxs =
            if edits.only_instances().is_some() { Vec::new() } else { cluster.awxs(namespace).await? };
        for key in edits.0.awxs.iter().map(Awx::key) {
            if awxs.iter().all(|awx| awx.key() != key) {
                awxs.extend(cluster.awx(&key).await?);
            }
        }
        let (mut namespaces, mut workloads) = (BTreeMap::new(), Vec::new());
        let managed = format!("{}={}", operator::MANAGED_BY_LABEL, operator::MANAGER);
        let policies = cluster.policies().await?;
        // Reading a Namespace takes a right that few users have, so it is read only if it matters.
        let needs_labels = policies.select_by_namespace() || edits.0.policies.select_by_namespace();
        // The same goes for CronJobs.
        let switches = ["metrics_utility_enabled", "metrics_utility_console_enabled"];
        let has_metrics = awxs.iter().any(|awx| switches.iter().any(|switch| awx.flag(switch) == Some(true)));
        for namespace in awxs.iter().map(|awx| &awx.metadata.namespace) {
            if namespaces.contains_key(namespace) {
                continue;
            }
            let labels =
                if needs_labels { cluster.namespace_labels(namespace).await? } else { StringMap::new() };
            namespaces.insert(namespace.clone(), labels);
            let kinds = [WorkloadKind::Deployment, WorkloadKind::StatefulSet, WorkloadKind::Job];
            for kind in kinds.into_iter().chain(has_metrics.then_some(WorkloadKind::CronJob)) {
                let api = cluster.api(Kind::Workload(kind), Some(namespace));
                workloads.extend(api.list(&managed, |object| summarized(kind, object)).await?);
            }
        }
        Ok(Self { awxs, policies, namespaces, workloads })
    }

    /// Where an edited AWX that names no namespace belongs, when there is no kubeconfig to say.
    pub fn first_namespace(&self) -> &str {
        let awxs = self.awxs.iter().map(|awx| &awx.metadata.namespace);
        let workloads = self.workloads.iter().map(|(workload, _)| &workload.instance.namespace);
        awxs.chain(workloads).next().map_or("default", String::as_str)
    }

    /// For the instances with these names, or for all. With edits it starts from what is stored, and without from the
    /// operator's pods.
    pub fn preview(&self, edits: &Edits, names: &[String]) -> anyhow::Result<Previews> {
        let Objects { awxs: edited, policies: edited_policies, .. } = &edits.0;
        let others = self.policies.iter().filter(|policy| edited_policies.get(&policy.name).is_none());
        let policies: Policies = others.chain(edited_policies.iter()).cloned().collect();
        let untouched = self.awxs.iter().filter(|_| edits.only_instances().is_none());
        let awxs = BTreeMap::from_iter(untouched.chain(edited).map(|awx| (awx.key(), awx)));
        if let Some(name) = names.iter().find(|name| awxs.keys().all(|key| key.name != **name)) {
            bail!("found no AWX named {name}");
        }
        if awxs.is_empty() {
            bail!("found no AWX");
        }
        let (mut previews, no_labels) = (Previews::default(), StringMap::new());
        for (key, awx) in awxs.iter().filter(|(key, _)| names.is_empty() || names.contains(&key.name)) {
            let labels = self.namespaces.get(&key.namespace).unwrap_or(&no_labels);
            let stored = self.awxs.iter().find(|stored| stored.key() == *key).filter(|_| !edits.is_empty());
            let awx = as_admitted(awx, stored, &policies, labels);
            let settings = Settings::new(&awx, &policies, labels);
            let earlier = stored.map(|stored| Settings::new(stored, &self.policies, labels));
            previews
                .restarts
                .extend(earlier.as_ref().and_then(|earlier| Restart::between(earlier, &settings)));
            previews.workloads.extend(Role::ALL.into_iter().filter_map(|role| match BarePod::of(role) {
                Some(bare) => Preview::of_bare(&settings, bare, earlier.as_ref()),
                None => {
                    let (workload, object) = self.newest(key, role)?;
                    Some(Preview::of_workload(&settings, workload, object, !edits.is_empty()))
                }
            }));
        }
        if previews.workloads.is_empty() && previews.restarts.is_empty() {
            bail!(
                "found none of the operator's Deployments, StatefulSets or Jobs to merge pod templates into"
            );
        }
        Ok(previews)
    }

    /// An instance keeps the migration Job of each version that it has run.
    fn newest(&self, instance: &InstanceKey, role: Role) -> Option<&(Workload, Value)> {
        let candidates =
            self.workloads.iter().filter(|(found, _)| found.instance == *instance && found.role == role);
        candidates.max_by_key(|(_, object)| object["metadata"]["creationTimestamp"].as_str())
    }
}

/// An edited AWX as it would be stored: with the labels and the pin that it has, and with what the guard fills in.
fn as_admitted(edited: &Awx, stored: Option<&Awx>, policies: &Policies, namespace_labels: &StringMap) -> Awx {
    let Some(stored) = stored else { return edited.clone() };
    let mut awx = Awx { spec: edited.spec.clone(), ..stored.clone() };
    awx.metadata.labels.extend(edited.metadata.labels.clone());
    awx.metadata.annotations.extend(edited.metadata.annotations.clone());
    let filled = defaults::fill(&defaults::Write {
        object: &json!({"spec": edited.spec}),
        old: Some(stored),
        settings: &Settings::new(&awx, policies, namespace_labels),
        // Only a new AWX gets this.
        ipv6_disabled: false,
    });
    Awx { spec: filled.map_or(awx.spec, |filled| filled.spec), ..awx }
}

fn summarized(kind: WorkloadKind, object: Value) -> Option<(Workload, Value)> {
    Some((Workload::summarize(kind, &object)?, object))
}
