//! The operator's Deployments, StatefulSets, Jobs and CronJobs.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Digest, InstanceKey, OperatorVersion, SideImages, annotation, operator, without_mirrors, without_password,
};

const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    Job,
    CronJob,
}

impl WorkloadKind {
    /// Whether a new pod template restarts pods.
    pub fn keeps_pods_running(self) -> bool {
        matches!(self, Self::Deployment | Self::StatefulSet)
    }
}

/// The pods that one pod template applies to.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Task,
    Web,
    Postgres,
    Migration,
    Metrics,
    Job,
    Backup,
}

impl Role {
    pub const ALL: [Self; 7] =
        [Self::Task, Self::Web, Self::Postgres, Self::Migration, Self::Metrics, Self::Job, Self::Backup];

    /// Whether a change of its template is a rollout. Otherwise the next pod just gets it.
    pub fn is_rolled_out(self) -> bool {
        matches!(self, Self::Task | Self::Web | Self::Postgres | Self::Migration)
    }

    /// The AWX spec field that holds this role's pod template.
    pub fn template_field(self) -> &'static str {
        match self {
            Self::Task => "task_pod_template",
            Self::Web => "web_pod_template",
            Self::Postgres => "postgres_pod_template",
            Self::Migration => "migration_pod_template",
            Self::Metrics => "metrics_pod_template",
            Self::Job => "job_pod_template",
            Self::Backup => "backup_pod_template",
        }
    }

    /// Recognises a workload by its name and its `part-of` label. Labels alone are not enough: a backup or a
    /// mesh ingress can carry the same ones.
    pub fn of(kind: WorkloadKind, name: &str, instance: &str) -> Option<Self> {
        match (kind, name.strip_prefix(instance)?) {
            // Before 2.0.0 there is one Deployment, named as the instance.
            (WorkloadKind::Deployment, "" | "-task") => Some(Self::Task),
            (WorkloadKind::Deployment, "-web") => Some(Self::Web),
            (WorkloadKind::StatefulSet, rest) if rest.starts_with("-postgres") => Some(Self::Postgres),
            (WorkloadKind::Job, rest) if rest.starts_with("-migration-") => Some(Self::Migration),
            (WorkloadKind::CronJob, rest) if rest.starts_with("-metrics-utility-") => Some(Self::Metrics),
            _ => None,
        }
    }
}

/// What decisions need of a stored workload: a few hundred bytes of an object of some 30 KB.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub kind: WorkloadKind,
    pub name: String,
    pub instance: InstanceKey,
    pub role: Role,
    /// The version of the operator that wrote the pod template.
    pub operator_version: Option<OperatorVersion>,
    /// The digest of the whole pod template.
    pub template: Digest,
    /// The image of AWX's own container, or of the database's. No image here has its mirror.
    pub image: Option<String>,
    /// While the guard has it paused: that image in the pods that are still serving.
    pub serving_image: Option<String>,
    /// Only for the task pods.
    pub side_images: Option<Box<SideImages>>,
    /// For the task pods, if a pod template has given them another ServiceAccount than the instance's.
    pub other_account: Option<String>,
    /// The value of the overlay annotation.
    pub overlay: Option<String>,
    /// While the guard has it paused: the digest of the template that is still serving.
    pub paused_from: Option<Digest>,
    pub wake: Option<Wake>,
    pub replicas: i64,
    pub ready_replicas: i64,
    /// Every replica runs the stored template and is ready.
    pub is_rolled: bool,
}

/// A request for a run of the operator, which starts one whenever a Deployment's metadata changes.
#[derive(Clone, Debug, PartialEq)]
pub struct Wake {
    pub at: Timestamp,
    pub cause: String,
}

impl Wake {
    fn read(text: &str) -> Option<Self> {
        let (at, cause) = text.split_once(' ')?;
        Some(Self { at: at.parse().ok()?, cause: cause.to_owned() })
    }
}

impl fmt::Display for Wake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.at, self.cause)
    }
}

impl Workload {
    /// `None` for an object that is not one of an instance's workloads.
    pub fn summarize(kind: WorkloadKind, object: &Value) -> Option<Self> {
        let (metadata, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
        let labels = &metadata["labels"];
        if labels[operator::MANAGED_BY_LABEL] != operator::MANAGER {
            return None;
        }
        let (name, instance) = (metadata["name"].as_str()?, labels[operator::PART_OF_LABEL].as_str()?);
        let role = Role::of(kind, name, instance)?;
        let template = pod_template(object);
        let annotation = |name: &str| metadata["annotations"][name].as_str();
        let count = |name: &str| status[name].as_i64().unwrap_or(0);
        let replicas = spec["replicas"].as_i64().unwrap_or(1);
        let version = [&template["metadata"]["labels"], labels]
            .into_iter()
            .find_map(|l| l[operator::VERSION_LABEL].as_str());
        let unmirrored = without_mirrors(template, annotation(annotation::OVERLAY));
        let image = match role {
            Role::Postgres => container_image(&unmirrored, |name| name == "postgres"),
            _ => application_image(&unmirrored, instance),
        };
        Some(Self {
            kind,
            name: name.to_owned(),
            instance: InstanceKey::new(metadata["namespace"].as_str().unwrap_or_default(), instance),
            role,
            operator_version: version.map(OperatorVersion::new),
            template: Digest::of(template),
            image: image.map(str::to_owned),
            serving_image: annotation(annotation::SERVING_IMAGE).map(str::to_owned),
            side_images: (role == Role::Task).then(|| side_images(&unmirrored, instance).into()),
            other_account: (template["spec"]["serviceAccountName"].as_str())
                .filter(|account| role == Role::Task && *account != instance)
                .map(str::to_owned),
            overlay: annotation(annotation::OVERLAY).map(str::to_owned),
            paused_from: annotation(annotation::PAUSED).map(Digest::stored),
            wake: annotation(annotation::WAKE).and_then(Wake::read),
            replicas,
            ready_replicas: count("readyReplicas"),
            is_rolled: count("observedGeneration") >= metadata["generation"].as_i64().unwrap_or(0)
                && ["replicas", "updatedReplicas", "readyReplicas"]
                    .iter()
                    .all(|name| count(name) == replicas),
        })
    }

    pub fn is_deployment(&self) -> bool {
        self.kind == WorkloadKind::Deployment
    }

    /// Whether its pods answer AWX's API.
    pub fn serves_api(&self) -> bool {
        self.role == Role::Web || self.is_single_deployment()
    }

    /// Whether it is the one Deployment of an operator before 2.0.0.
    pub fn is_single_deployment(&self) -> bool {
        self.name == self.instance.name
    }

    /// Whether an operator of 2.0.0 or later has yet to replace it with two Deployments.
    pub fn precedes_split(&self) -> bool {
        let order =
            self.operator_version.as_ref().and_then(|version| version.compare(&OperatorVersion::split()));
        self.is_single_deployment() && order.is_none_or(|order| order.is_lt())
    }

    /// Whether the guard holds back a pod template that differs from the serving one.
    pub fn holds_a_template(&self) -> bool {
        self.paused_from.as_ref().is_some_and(|serving| *serving != self.template)
    }
}

/// The instance that creates its jobs' pods as this ServiceAccount, which the operator names after it.
pub fn instance_with_account<'a>(
    account: &InstanceKey,
    nearby: impl Iterator<Item = &'a Workload>,
) -> InstanceKey {
    let users = nearby.filter(|it| {
        it.instance.namespace == account.namespace && it.other_account.as_ref() == Some(&account.name)
    });
    match Vec::from_iter(users).as_slice() {
        [only] => only.instance.clone(),
        _ => account.clone(),
    }
}

/// That of a whole workload. A CronJob has it in the template of its Jobs.
pub fn pod_template(workload: &Value) -> &Value {
    let spec = &workload["spec"];
    &spec.get("jobTemplate").map_or(spec, |job| &job["spec"])["template"]
}

/// The containers and then the init containers of a whole or partial pod template.
pub fn containers(template: &Value) -> impl Iterator<Item = &Value> {
    CONTAINER_LISTS.into_iter().filter_map(|list| template["spec"][list].as_array()).flatten()
}

pub fn containers_mut(template: &mut Value) -> impl Iterator<Item = &mut Value> {
    let fields = template.get_mut("spec").and_then(Value::as_object_mut).into_iter().flatten();
    let lists = fields.filter(|(name, _)| CONTAINER_LISTS.contains(&name.as_str()));
    lists.filter_map(|(_, list)| list.as_array_mut()).flatten()
}

fn side_images(template: &Value, instance: &str) -> SideImages {
    let of = |names: &[&str]| container_image(template, |name| names.contains(&name)).map(without_password);
    SideImages {
        ee_image: of(&[&format!("{instance}-ee")]),
        init_image: of(&["init", "init-receptor"]),
        redis_image: of(&["redis"]),
    }
}

/// The image of the container that runs AWX itself in a task, web or migration pod.
pub fn application_image<'a>(template: &'a Value, instance: &str) -> Option<&'a str> {
    container_image(template, |name| {
        name == "migration-job" || matches!(name.strip_prefix(instance), Some("-task" | "-web"))
    })
}

/// The image of the first container, or else init container, that has one and whose name passes the test.
pub fn container_image(template: &Value, is_it: impl Fn(&str) -> bool) -> Option<&str> {
    let mut named = containers(template).filter(|container| container["name"].as_str().is_some_and(&is_it));
    named.find_map(|container| container["image"].as_str())
}
