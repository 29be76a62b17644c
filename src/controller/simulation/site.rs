//! One instance's namespace: its stored objects, its pods and its AWX.

use std::{rc::Rc, sync::Arc};

use serde_json::{Value, json};

use super::awx::FakeAwx;
use crate::model::{Awx, AwxRollout, Stored, Workload};

/// Each namespace with its label `tier`.
pub const NAMESPACES: [(&str, &str); 3] = [("test", "staging"), ("east", "prod"), ("west", "prod")];
pub const WORKLOADS: [&str; 3] = ["demo-postgres-15", "demo-web", "demo-task"];
pub const POSTGRES: usize = 0;
pub const WEB: usize = 1;
pub const TASK: usize = 2;

/// An object that does not exist is null.
#[derive(Clone, Default)]
pub struct Objects {
    pub awx: Rc<Value>,
    pub rollout: Rc<Value>,
    pub workloads: [Rc<Value>; 3],
}

pub struct Site {
    pub namespace: &'static str,
    pub tier: &'static str,
    objects: Objects,
    /// The same, as the guard reads them.
    stored: Stored,
    /// Stands in for the `AWXRollout`'s resource version.
    pub rollout_writes: u64,
    /// The template that each workload's pods run.
    pub pods: [Value; 3],
    pub server: FakeAwx,
    /// Whether anything has happened that starts a run of the operator.
    pub has_news_for_operator: bool,
}

impl Site {
    pub fn new((namespace, tier): (&'static str, &'static str)) -> Self {
        let labels = [("tier".to_owned(), tier.to_owned())];
        Self {
            namespace,
            tier,
            objects: Objects::default(),
            stored: Stored { namespace_labels: Arc::new(labels.into()), ..Stored::default() },
            rollout_writes: 0,
            pods: Default::default(),
            server: FakeAwx::default(),
            has_news_for_operator: false,
        }
    }

    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    /// Its `awx` is empty while there is none.
    pub fn stored(&self) -> &Stored {
        &self.stored
    }

    pub fn exists(&self) -> bool {
        !self.objects.awx.is_null()
    }

    pub fn awx(&self) -> &Value {
        &self.objects.awx
    }

    pub fn workload(&self, index: usize) -> &Value {
        &self.objects.workloads[index]
    }

    /// Of the `AWXRollout`.
    pub fn status(&self) -> &Value {
        &self.objects.rollout["status"]
    }

    pub fn set_awx(&mut self, object: Value) {
        self.has_news_for_operator |= object["spec"] != self.awx()["spec"];
        let mut awx = Awx::read(&object).unwrap_or_default();
        awx.status.remember_success(Some(&self.stored.awx.status).filter(|_| !object.is_null()));
        (self.stored.awx, self.objects.awx) = (Arc::new(awx), Rc::new(object));
    }

    pub fn set_workload(&mut self, index: usize, object: Value) {
        if *self.workload(index) != object {
            self.objects.workloads[index] = Rc::new(object);
            self.stored.workloads.retain(|workload| workload.name != WORKLOADS[index]);
            let object = self.workload(index);
            let kind = object["kind"].as_str().map(|kind| kind.parse().unwrap());
            self.stored
                .workloads
                .extend(kind.map(|kind| Arc::new(Workload::summarize(kind, object).unwrap())));
            self.stored.workloads.sort_by(|one, other| one.name.cmp(&other.name));
        }
    }

    /// Creates the `AWXRollout` if there is none.
    pub fn update_rollout(&mut self, change: impl FnOnce(&mut Value)) {
        let rollout = Rc::make_mut(&mut self.objects.rollout);
        if rollout.is_null() {
            let mut metadata = json!({"name": "demo", "namespace": self.namespace, "generation": 1});
            if let Some(uid) = self.objects.awx["metadata"]["uid"].as_str() {
                metadata["ownerReferences"] =
                    json!([{"apiVersion": "", "kind": "AWX", "name": "demo", "uid": uid}]);
            }
            *rollout = json!({"metadata": metadata, "spec": {}});
        }
        change(rollout);
        self.stored.rollout = Some(Arc::new(AwxRollout::read(rollout)));
        self.rollout_writes += 1;
    }

    /// Everything goes but AWX's database.
    pub fn delete_all(&mut self) {
        let (server, rollout_writes) = (std::mem::take(&mut self.server), self.rollout_writes + 1);
        *self = Self { server, rollout_writes, ..Self::new((self.namespace, self.tier)) };
        self.server.stop_task_pods();
    }

    /// Whether a workload has a pod.
    pub fn is_up(&self, index: usize) -> bool {
        self.workload(index)["status"]["readyReplicas"].as_u64() > Some(0)
    }

    /// The Deployment controller and the kubelet catch up. Returns whether anything changed.
    pub fn roll_pods(&mut self) -> bool {
        let mut has_changed = false;
        for index in 0..WORKLOADS.len() {
            let workload = self.objects.workloads[index].clone();
            if workload.is_null() {
                continue;
            }
            let (template, count) = (&workload["spec"]["template"], &workload["spec"]["replicas"]);
            let restarts = workload["spec"]["paused"] != true && self.pods[index] != *template;
            if restarts {
                self.pods[index] = template.clone();
            }
            if index == TASK {
                if restarts || *count == 0 {
                    self.server.stop_task_pods();
                }
                if *count != 0 {
                    self.server.start_missing_task_pods();
                }
            }
            let updated = if self.pods[index] == *template { count.clone() } else { 0.into() };
            let status = json!({
                "observedGeneration": workload["metadata"]["generation"],
                "replicas": count, "readyReplicas": count, "updatedReplicas": updated,
            });
            has_changed |= restarts;
            if workload["status"] != status {
                let mut rolled = Value::clone(&workload);
                rolled["status"] = status;
                self.set_workload(index, rolled);
                has_changed = true;
            }
        }
        has_changed
    }
}

/// The annotation `awx-guard.dev/NAME`.
pub fn annotation<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][format!("awx-guard.dev/{name}")].as_str()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
