//! Puts the objects that release 0.1 left behind into a cluster, as they were.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{api::id_of, operator::await_workloads, *};

/// The pod whose node the stored drain has disabled.
const DRAINED_POD: &str = "awx-demo-task-76967d56f-drrqg";

/// The stock CRD, with the guard's fields that the objects use.
pub fn install_crds(plane: &ControlPlane) {
    let mut crd = stock_awx_crd("2.19.1");
    let (fields, description) = (crd.pointer_mut(SPEC_FIELDS).unwrap(), "Added by awx-guard.");
    fields["upgrade_drain_timeout"] = json!({"description": description, "type": "integer"});
    fields["task_pod_template"] =
        json!({"description": description, "type": "object", "x-kubernetes-preserve-unknown-fields": true});
    plane.install_crd(&crd);
    plane.install_crd(&awx_restore_crd());
    install_manifests(plane);
}

pub struct Recording(String);

impl Recording {
    pub fn read() -> Self {
        Self(fs::read_to_string(shared("data/stored-0.1/objects.jsonl")).unwrap())
    }

    fn all(&self, kind: Kind) -> Vec<Value> {
        let objects = self.0.lines().map(|line| serde_json::from_str(line).unwrap());
        objects.filter(|object| Kind::of(object) == kind).collect()
    }

    pub fn get(&self, kind: Kind, id: &str) -> Value {
        self.all(kind).into_iter().find(|object| id_of(object) == id).unwrap()
    }

    /// Replaces the cluster's instances with the recorded ones, less their `AWXRollout`s. No webhook sees that.
    pub fn load_instances(&mut self, plane: &ControlPlane) {
        empty(plane);
        for policy in self.all(Kind::AwxPolicy) {
            create(plane, policy);
        }
        for awx in self.all(Kind::Awx) {
            let namespace = awx["metadata"]["namespace"].as_str().unwrap();
            plane.create_namespace(namespace, json!({"tier": namespace}));
            create(plane, awx);
        }
        let workloads = [self.all(Kind::StatefulSet), self.all(Kind::Deployment)].concat();
        let (paused, serving): (Vec<_>, _) = workloads.into_iter().partition(|w| w["spec"]["paused"] == true);
        for mut workload in serving {
            workload["status"].take();
            create(plane, workload);
        }
        // A paused Deployment has the pods of its earlier template, which was the operator's own.
        for mut deployment in paused.clone() {
            deployment["spec"] = self.get(Kind::Deployment, "held/awx-demo-task")["spec"].take();
            deployment["status"].take();
            create(plane, deployment);
        }
        for awx in self.all(Kind::Awx) {
            await_workloads(&plane.api, &id_of(&awx));
        }
        for deployment in paused {
            plane.api.patch(Kind::Deployment, &id_of(&deployment), json!({"spec": deployment["spec"]})).ok();
        }
        self.rename_drained_pod(plane);
    }

    pub fn load_rollouts(&self, plane: &ControlPlane) {
        for mut rollout in self.all(Kind::AwxRollout) {
            // So that it shows when the guard has looked.
            rollout["status"]["observedGeneration"] = 0.into();
            create(plane, rollout);
        }
    }

    /// A pod's name is random.
    fn rename_drained_pod(&mut self, plane: &ControlPlane) {
        let pods = plane.api.list(Kind::Pod, "draining", "app.kubernetes.io/name=awx-demo-task");
        assert!(self.0.contains(DRAINED_POD));
        self.0 = self.0.replace(DRAINED_POD, pods[0]["metadata"]["name"].as_str().unwrap());
        let annotations = self.get(Kind::Awx, "draining/awx-demo")["metadata"]["annotations"].take();
        plane
            .api
            .patch(Kind::Awx, "draining/awx-demo", json!({"metadata": {"annotations": annotations}}))
            .ok();
    }
}

/// Removes the webhooks, the policies and the instances.
fn empty(plane: &ControlPlane) {
    let delete_all = |kind| {
        for object in plane.api.list(kind, "", "") {
            eventually("a delete", || plane.api.delete(kind, &id_of(&object)).into_result());
        }
    };
    let webhooks = [Kind::MutatingWebhookConfiguration, Kind::ValidatingWebhookConfiguration];
    webhooks.into_iter().chain([Kind::AwxPolicy, Kind::Awx]).for_each(delete_all);
    // The garbage collector may not know the CRDs yet.
    for kind in [Kind::AwxRollout, Kind::Deployment, Kind::StatefulSet, Kind::Job, Kind::Pod] {
        eventually(&format!("every {kind:?} to go"), || {
            let left = plane.api.list(kind, "", "");
            left.iter().for_each(|object| drop(plane.api.delete(kind, &id_of(object))));
            left.is_empty()
        });
    }
}

fn create(plane: &ControlPlane, mut object: Value) {
    let (kind, id, status) = (Kind::of(&object), id_of(&object), object["status"].take());
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata
        .retain(|name, _| !["uid", "resourceVersion", "generation", "creationTimestamp"].contains(&&**name));
    if let Some(owners) = metadata.get_mut("ownerReferences") {
        let awx = format!("{}/{}", api::split(&id).0, owners[0]["name"].as_str().unwrap());
        owners[0]["uid"] = plane.api.get(Kind::Awx, &awx)["metadata"]["uid"].take();
    }
    // The API server stops calling a webhook a moment after it is removed.
    eventually(&format!("{kind:?} {id} to be created"), || plane.api.create(&object).into_result());
    if !status.is_null() {
        plane.api.patch_status(kind, &id, status).ok();
    }
}
