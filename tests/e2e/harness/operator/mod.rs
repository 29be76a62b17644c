//! A stand-in for awx-operator: the same account, writes and order as the real one, from 0.19 to 2.19.
//!
//! It differs in that it waits for no pod to be ready, and in its Service's ports, which need no root.

mod apply;
mod background;
mod backup;
mod objects;
mod run;

pub use background::Background;
pub use run::Run;
use serde_json::{Value, json};

use super::{Api, ControlPlane, Kind, api::split, eventually};

/// The parts of a run, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// Writes the condition `Running`, and reads the spec that the whole run uses.
    Start,
    DeleteLegacyDeployment,
    /// Patches its labels onto the AWX.
    Door,
    Secrets,
    /// Applies the StatefulSet, and scales AWX to zero if that changed it or failed.
    Database,
    ConfigMap,
    Service,
    Deployments,
    Migration,
    Metrics,
    Status,
}

#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub enum Outcome {
    Completed,
    /// Did nothing because of `auto_upgrade: false`, and reported success.
    Skipped,
    Refused {
        step: Step,
        code: u16,
        message: String,
    },
}

impl Outcome {
    #[track_caller]
    pub fn completed(self) {
        assert_eq!(self, Self::Completed);
    }

    /// The message, if the run got a 403 at that step.
    #[track_caller]
    pub fn refused_at(self, expected: Step) -> String {
        match self {
            Self::Refused { step, code: 403, message } if step == expected => message,
            other => panic!("expected a 403 at {expected:?}, but the run ended as {other:?}"),
        }
    }
}

#[derive(Clone)]
pub struct Operator {
    /// As the operator's ServiceAccount.
    pub api: Api,
    version: semver::Version,
    /// The real one asks the database. This one goes by `status.version`, unless a test knows better.
    finds_old_schema: bool,
    /// Its variable `RELATED_IMAGE_AWX`.
    related_image: Option<String>,
}

impl Operator {
    pub fn new(plane: &ControlPlane, version: &str) -> Self {
        Self::with_account(plane, version, "awx/awx-operator-controller-manager")
    }

    pub fn with_account(plane: &ControlPlane, version: &str, account: &str) -> Self {
        let (namespace, name) = split(account);
        let binding = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": format!("{namespace}-{name}")},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": name}],
        });
        plane.api.apply(&binding).ok();
        let api = plane.api.as_service_account(account).with_user_agent("OpenAPI-Generator");
        eventually("the operator's permissions", || api.read(&Kind::Namespace.path(namespace)).is_ok());
        Self { api, version: version.parse().unwrap(), finds_old_schema: false, related_image: None }
    }

    /// The same operator at another version.
    pub fn at(&self, version: &str) -> Self {
        Self { version: version.parse().unwrap(), ..self.clone() }
    }

    /// The same operator after a migration has failed.
    pub fn finding_old_schema(self) -> Self {
        Self { finds_old_schema: true, ..self }
    }

    pub fn with_related_image(self, image: &str) -> Self {
        Self { related_image: Some(image.to_owned()), ..self }
    }

    /// One whole run.
    pub fn run(&self, instance: &str) -> Outcome {
        self.run_until(instance, Step::Start).finish()
    }

    /// A run that stops after `step`, to be finished later or never.
    pub fn run_until(&self, instance: &str, step: Step) -> Run {
        let mut run = Run::new(self.clone(), instance);
        run.advance(step);
        run
    }

    /// A run that must complete, and then the wait for its pods.
    #[track_caller]
    pub fn install(&self, instance: &str) {
        self.run(instance).completed();
        await_workloads(&self.api, instance);
    }

    /// Runs whenever the real operator would, for every AWX in the cluster.
    pub fn watch(&self) -> Background {
        self.watch_namespace("")
    }

    pub fn watch_namespace(&self, namespace: &str) -> Background {
        Background::start(self.clone(), namespace)
    }

    /// The version of AWX that this operator installs.
    pub fn awx_version(&self) -> String {
        let semver::Version { major, minor, patch, .. } = self.version;
        match (major, minor, patch) {
            (0, 19, 0) => "20.0.1".into(),
            (1, 4, 0) => "21.14.0".into(),
            (2, 0, 0) => "22.0.0".into(),
            (2, 13.., _) => format!("24.{}.{patch}", minor - 13),
            (2, 12, _) => "23.9.0".into(),
            _ => format!("{}.{minor}.{patch}", 20 + major * 2),
        }
    }

    fn is_at_least(&self, major: u64, minor: u64) -> bool {
        (self.version.major, self.version.minor) >= (major, minor)
    }
}

/// An instance's Deployments and StatefulSets.
pub fn workloads(api: &Api, instance: &str) -> Vec<Value> {
    let (namespace, name) = split(instance);
    let selector = format!("app.kubernetes.io/part-of={name}");
    [Kind::Deployment, Kind::StatefulSet]
        .iter()
        .flat_map(|kind| api.list(*kind, namespace, &selector))
        .collect()
}

/// Waits until each of an instance's workloads has only ready pods of its current template.
#[track_caller]
pub fn await_workloads(api: &Api, instance: &str) {
    let is_rolled = |workload: &Value| {
        let count = |name: &&str| workload["status"][*name].as_i64().unwrap_or(0);
        workload["status"]["observedGeneration"] == workload["metadata"]["generation"]
            && ["replicas", "updatedReplicas", "readyReplicas"]
                .iter()
                .all(|n| workload["spec"]["replicas"] == count(n))
    };
    eventually(&format!("the pods of {instance}"), || {
        let workloads = workloads(api, instance);
        !workloads.is_empty() && workloads.iter().all(is_rolled)
    });
}
