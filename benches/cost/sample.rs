//! One instance's objects, and the operator's update of its task Deployment.

use std::fs;

use base64::prelude::*;
use serde_json::{Map, Value, json};

use crate::harness::{awx, job_pod, policy, shared};

pub const NAME: &str = "awx-demo";
/// Makes each request new to the guard, which remembers what it has worked out for a pod template.
pub const NONCE: &str = "0000nonce0000000";
/// Where the container that runs AWX is in a Deployment.
const CONTAINER: &str = "/spec/template/spec/containers/1";

pub struct Sample {
    awx: Value,
    /// The StatefulSet, then the web and the task Deployment.
    workloads: [Value; 3],
    pub awx_version: &'static str,
    is_recorded: bool,
}

/// The sample's objects in one namespace.
pub struct Instance {
    pub awx: Value,
    pub workloads: [Value; 3],
}

impl Sample {
    pub fn load() -> Self {
        if cfg!(shared) { Self::recorded() } else { Self::synthetic() }
    }

    fn recorded() -> Self {
        let recording = fs::read_to_string(shared("data/traffic/noop-2.19.1.jsonl")).unwrap();
        let written = |kind: &str, suffix: &str| {
            let reviews = recording.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
            let mut objects = reviews.map(|mut review| review["request"]["object"].take());
            objects.find(|o| o["kind"] == kind && o["metadata"]["name"] == format!("{NAME}{suffix}")).unwrap()
        };
        let workloads = [("StatefulSet", "-postgres-15"), ("Deployment", "-web"), ("Deployment", "-task")];
        let workloads = workloads.map(|(kind, suffix)| written(kind, suffix));
        Self { awx: written("AWX", ""), workloads, awx_version: "24.6.1", is_recorded: true }
    }

    /// Objects with the size and the shape of the recorded ones.
    fn synthetic() -> Self {
        let mut awx = awx(&format!("awx/{NAME}"), json!({"replicas": 1}));
        awx["metadata"]["labels"] = labels("awx");
        let workloads = [
            synthetic_workload("StatefulSet", "-postgres-15", "database", 1),
            synthetic_workload("Deployment", "-web", "awx", 4),
            synthetic_workload("Deployment", "-task", "awx", 6),
        ];
        Self { awx, workloads, awx_version: "24.6.1", is_recorded: false }
    }

    /// As the operator before it would have left them.
    pub fn before_the_upgrade(&self) -> Self {
        let older = |object: &Value| {
            object.to_string().replace("2.19.1", "2.18.0").replace("24.6.1", "24.5.0").parse().unwrap()
        };
        let workloads = self.workloads.each_ref().map(older);
        Self { awx: older(&self.awx), workloads, awx_version: "24.5.0", ..*self }
    }

    pub fn describe(&self) -> String {
        let size = review(&self.workloads[2], &self.workloads[2]).to_string().len();
        let origin = if self.is_recorded { "recorded" } else { "synthetic" };
        format!("The request is a {origin} update of the task Deployment, of {size} bytes.")
    }

    pub fn instance(&self, namespace: &str, pin: &str) -> Instance {
        let moved = |object: &Value| {
            let mut object = object.clone();
            object["metadata"]["namespace"] = namespace.into();
            object
        };
        let mut awx = moved(&self.awx);
        awx["metadata"]["annotations"]["awx-guard.dev/pin"] = pin.into();
        Instance { awx, workloads: self.workloads.each_ref().map(moved) }
    }
}

impl Instance {
    pub fn task(&self) -> &Value {
        &self.workloads[2]
    }

    /// With a pod template that adds to maps and to lists, and replaces one of the operator's values.
    pub fn with_pod_template(mut self) -> Self {
        self.awx["spec"]["task_pod_template"] = json!({
            "metadata": {"labels": {"team": "automation"}, "annotations": {"example.com/scrape": "true"}},
            "spec": {
                "containers": [
                    {
                        "name": format!("{NAME}-task"),
                        "env": [{"name": "HTTPS_PROXY", "value": "http://proxy.example.com:3128"}],
                        "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
                        "resources": {"requests": {"memory": "2Gi"}},
                    },
                    {"name": "log-shipper", "image": "example.com/log-shipper:1.4"},
                ],
                "volumes": [{"name": "scratch", "emptyDir": {}}],
            },
        });
        self
    }

    pub fn with_job_template(mut self) -> Self {
        self.awx["spec"]["job_pod_template"] = job_template();
        self
    }

    /// What the operator's next run makes of a stored Deployment: additions stay, and its own values are back,
    /// with a newer entry in `managedFields`.
    pub fn rewritten(&self, stored: &Value) -> Value {
        let resources = format!("{CONTAINER}/resources");
        let mut object = stored.clone();
        *object.pointer_mut(&resources).unwrap() = self.task().pointer(&resources).unwrap().clone();
        object["metadata"]["managedFields"][0]["time"] = "2030-01-01T00:00:00Z".into();
        object
    }
}

/// What Pod Security's `restricted` asks for.
pub fn job_template() -> Value {
    let container = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    json!({"spec": {
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{"name": "*", "securityContext": container}],
    }})
}

/// A policy for one namespace.
pub fn mirror_in(namespace: &str) -> Value {
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
    let mirrors = json!([{"from": "quay.io", "to": "registry.example.com/quay"}]);
    policy("mirror", json!({"namespaceSelector": selector, "imageMirrors": mirrors}))
}

/// Whether a job's pod has that template and that mirror.
pub fn is_shaped(pod: &Value) -> bool {
    let worker = &pod["spec"]["containers"][0];
    worker["image"] == "registry.example.com/quay/ansible/awx-ee:latest"
        && worker["securityContext"].is_object()
}

/// The creation of a job's pod by the instance in that namespace.
pub fn job_review(namespace: &str) -> Value {
    let mut review = review(&Value::Null, &job_pod(namespace));
    let request = json!({
        "kind": {"group": "", "kind": "Pod"},
        "resource": {"group": "", "resource": "pods"},
        "userInfo": {"username": format!("system:serviceaccount:{namespace}:{NAME}")},
    });
    json_patch::merge(&mut review["request"], &request);
    review
}

/// As the operator writes it, which also declares it.
pub fn with_image(deployment: &Value, tag: &str) -> Value {
    let set = |deployment: &mut Value| {
        deployment.pointer_mut(CONTAINER).unwrap()["image"] = format!("quay.io/ansible/awx:{tag}").into();
    };
    let mut changed = deployment.clone();
    set(&mut changed);
    let applied = &mut changed["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"];
    let mut declared = applied.as_str().unwrap().parse().unwrap();
    set(&mut declared);
    *applied = declared.to_string().into();
    changed
}

pub fn with_nonce(deployment: &Value) -> Value {
    let mut changed = deployment.clone();
    changed["spec"]["template"]["metadata"]["annotations"]["nonce"] = NONCE.into();
    changed
}

/// The operator's write of a Deployment: an update, or a creation if `old` is null.
pub fn review(old: &Value, new: &Value) -> Value {
    let request = json!({
        "uid": "5b0c1e0e-7a53-4a5b-9d0a-6c1f6f1d2b3c",
        "kind": {"group": "apps", "version": "v1", "kind": "Deployment"},
        "resource": {"group": "apps", "version": "v1", "resource": "deployments"},
        "namespace": new["metadata"]["namespace"],
        "name": new["metadata"]["name"],
        "operation": if old.is_null() { "CREATE" } else { "UPDATE" },
        "userInfo": {"username": "system:serviceaccount:awx:awx-operator-controller-manager"},
        "object": new,
        "oldObject": old,
        "dryRun": false,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

/// The object as a mutating webhook's `response` leaves it.
pub fn patched(object: &Value, response: &Value) -> Value {
    let Some(patch) = response["patch"].as_str() else { return object.clone() };
    let patch = BASE64_STANDARD.decode(patch).unwrap();
    let mut object = object.clone();
    json_patch::patch(&mut object, &serde_json::from_slice::<json_patch::Patch>(&patch).unwrap()).unwrap();
    object
}

fn labels(component: &str) -> Value {
    json!({
        "app.kubernetes.io/managed-by": "awx-operator",
        "app.kubernetes.io/part-of": NAME,
        "app.kubernetes.io/component": component,
        "app.kubernetes.io/operator-version": "2.19.1",
    })
}

fn synthetic_workload(kind: &str, suffix: &str, component: &str, containers: usize) -> Value {
    let name = format!("{NAME}{suffix}");
    let list = |length, entry: &dyn Fn(usize) -> Value| (0..length).map(entry).collect::<Value>();
    let container = |index| {
        json!({
            "name": if index == 1 { name.clone() } else { format!("helper-{index}") },
            "image": "quay.io/ansible/awx:24.6.1",
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
            "env": list(7, &|n| json!({"name": format!("SETTING_{n}"), "value": format!("/etc/tower/{n}.conf")})),
            "volumeMounts": list(11, &|n| json!({"name": format!("volume-{n}"), "mountPath": format!("/etc/tower/conf.d/{n}"), "readOnly": true})),
        })
    };
    let mut pod_labels = labels(component);
    pod_labels["app.kubernetes.io/name"] = name.as_str().into();
    let volumes = list(
        11,
        &|n| json!({"name": format!("volume-{n}"), "secret": {"secretName": format!("{NAME}-{n}")}}),
    );
    let spec = json!({
        "replicas": 1,
        "selector": {"matchLabels": {"app.kubernetes.io/name": name}},
        "template": {"metadata": {"labels": pod_labels}, "spec": {"containers": list(containers, &container), "volumes": volumes}},
    });
    let metadata = json!({"namespace": "awx", "name": name, "labels": labels(component)});
    let mut object = json!({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec});
    let (applied, fields) = (object.to_string(), field_set(&object));
    object["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": applied});
    object["metadata"]["managedFields"] =
        json!([{"manager": "operator", "operation": "Update", "fieldsV1": fields}]);
    object
}

/// The shape of `managedFields`.
fn field_set(value: &Value) -> Value {
    let fields: Map<_, _> = match value {
        Value::Object(map) => {
            map.iter().map(|(name, value)| (format!("f:{name}"), field_set(value))).collect()
        }
        Value::Array(list) => list
            .iter()
            .map(|entry| (format!("k:{}", json!({"name": entry["name"]})), field_set(entry)))
            .collect(),
        _ => Map::new(),
    };
    fields.into()
}
