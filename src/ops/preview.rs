//! What the pod templates of instances and policies do to the operator's pods.

mod diff;

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::bail;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::{
    cluster::{Cluster, Kind},
    files::{self, Objects},
    model::{
        Awx, FieldError, InstanceKey, Role, StringMap, Workload, WorkloadKind, operator, without_password,
    },
    overlay::{self, Layers, Overlaid},
    policy::{Policies, Settings},
};

/// The instances to preview, and what their pods are made from.
pub struct Scene {
    awxs: Vec<Awx>,
    policies: Policies,
    namespaces: BTreeMap<String, StringMap>,
    workloads: Vec<(Workload, Value)>,
}

/// The AWX resources and policies that a user is about to apply.
pub struct Edits(Objects);

/// What a diff starts from.
#[derive(Clone, Copy, PartialEq)]
pub enum Baseline {
    Operator,
    /// The operator's pod with the overlay that the workload has now.
    Stored,
}

/// One workload. The JSON is public.
#[derive(Serialize)]
pub struct Preview {
    namespace: String,
    instance: String,
    kind: String,
    name: String,
    role: Role,
    /// Absent if there are errors.
    template: Option<Value>,
    pub warnings: Vec<String>,
    #[serde(serialize_with = "as_sentences")]
    pub errors: Vec<FieldError>,
    #[serde(skip)]
    before: Value,
}

fn as_sentences<S: Serializer>(errors: &[FieldError], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(errors.iter().map(ToString::to_string))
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
        let objects = Objects::from_documents(documents)?;
        if !paths.is_empty() && objects.awxs.is_empty() && objects.policies.iter().next().is_none() {
            bail!("the files of -f hold no AWX and no AWXPolicy");
        }
        Ok(Self(objects))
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
        let needs_labels =
            policies.iter().chain(edits.0.policies.iter()).any(|p| p.spec.namespace_selector.is_some());
        for namespace in awxs.iter().map(|awx| &awx.metadata.namespace) {
            if namespaces.contains_key(namespace) {
                continue;
            }
            let labels =
                if needs_labels { cluster.namespace_labels(namespace).await? } else { StringMap::new() };
            namespaces.insert(namespace.clone(), labels);
            for kind in [WorkloadKind::Deployment, WorkloadKind::StatefulSet, WorkloadKind::Job] {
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

    /// Puts the edits in place of the objects of the same name.
    pub fn apply(&mut self, edits: Edits) {
        if let Some(keys) = edits.only_instances() {
            self.awxs.retain(|awx| keys.contains(&awx.key()));
        }
        let Objects { awxs, policies, .. } = edits.0;
        let others = self.policies.iter().filter(|policy| policies.get(&policy.name).is_none());
        self.policies = others.chain(policies.iter()).cloned().collect();
        for edited in awxs {
            match self.awxs.iter_mut().find(|awx| awx.key() == edited.key()) {
                Some(awx) => {
                    awx.spec = edited.spec;
                    awx.metadata.labels.extend(edited.metadata.labels);
                }
                None => self.awxs.push(edited),
            }
        }
    }

    /// The workloads of the instances with these names, or of all.
    pub fn previews(&self, names: &[String], baseline: Baseline) -> anyhow::Result<Vec<Preview>> {
        if let Some(name) = names.iter().find(|name| self.awxs.iter().all(|awx| awx.metadata.name != **name))
        {
            bail!("found no AWX named {name}");
        }
        if self.awxs.is_empty() {
            bail!("found no AWX");
        }
        let (mut previews, no_labels) = (Vec::new(), StringMap::new());
        for awx in self.awxs.iter().filter(|awx| names.is_empty() || names.contains(&awx.metadata.name)) {
            let labels = self.namespaces.get(&awx.metadata.namespace).unwrap_or(&no_labels);
            let settings = Settings::new(awx, &self.policies, labels);
            let workloads = Role::ALL.into_iter().filter_map(|role| self.newest(&awx.key(), role));
            previews.extend(
                workloads.map(|(workload, object)| Preview::of(&settings, workload, object, baseline)),
            );
        }
        if previews.is_empty() {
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

fn summarized(kind: WorkloadKind, object: Value) -> Option<(Workload, Value)> {
    Some((Workload::summarize(kind, &object)?, object))
}

fn hide_passwords(template: &mut Value) {
    for list in ["/spec/containers", "/spec/initContainers"] {
        let containers = template.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for image in containers.filter_map(|container| container.get_mut("image")) {
            if let Value::String(image) = image {
                *image = without_password(image);
            }
        }
    }
}

impl Preview {
    fn of(settings: &Settings, workload: &Workload, object: &Value, baseline: Baseline) -> Self {
        let (stored, instance, role) = (Overlaid::of(object), &workload.instance.name, workload.role);
        let base = overlay::render(instance, stored, Some(stored), &Layers::default())
            .map_or_else(|_| stored.template.clone(), |rendered| rendered.template);
        // Both sides are rendered afresh, or what the API server has defaulted would show as removed.
        let plain = Overlaid { template: &base, record: None, last_applied: None };
        let render = |layers: Layers| overlay::render(instance, plain, None, &layers);
        let before =
            (baseline == Baseline::Stored).then(|| render(Layers::recorded(stored.record)).ok()).flatten();

        let own = settings
            .awx
            .field(role.template_field())
            .map(|own| (own, format!("spec.{}", role.template_field())));
        let policies = (settings.policy_templates(role)).map(|template| {
            (template.value, format!("AWXPolicy {}: spec.podTemplates.{role}", template.policy))
        });
        let (mut warnings, mut errors, mut template) = (Vec::new(), Vec::new(), None);
        for (partial, path) in policies.chain(own) {
            errors.extend(overlay::validate(partial, &path));
            warnings.extend(overlay::unknown_fields(partial, &path).iter().map(ToString::to_string));
        }
        if errors.is_empty() {
            match render(Layers::of(settings, role)) {
                Ok(rendered) => {
                    warnings.extend(rendered.skipped);
                    template = Some(rendered.template);
                }
                Err(found) => errors = found,
            }
        }
        let mut before = before.map_or(base, |rendered| rendered.template);
        template.iter_mut().chain([&mut before]).for_each(hide_passwords);
        Self {
            namespace: workload.instance.namespace.clone(),
            instance: instance.clone(),
            kind: workload.kind.to_string(),
            name: workload.name.clone(),
            role,
            template,
            warnings,
            errors,
            before,
        }
    }

    pub fn title(&self) -> String {
        format!("{} {}/{}", self.kind, self.namespace, self.name)
    }

    /// With terminal colours. Empty if nothing changes.
    pub fn diff(&self) -> String {
        self.template
            .as_ref()
            .map(|after| diff::unified(&self.title(), &self.before, after))
            .unwrap_or_default()
    }
}
