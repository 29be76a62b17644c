//! Seeded pods and partial templates. They draw from the same few names, so that they often collide.
//!
//! The end-to-end tests use this file too.

use serde_json::{Map, Value, json};

pub struct Random {
    pub rng: fastrand::Rng,
    /// Keeps partial templates to what `kubectl patch` reads the same way.
    pub is_like_kubectl: bool,
}

const VOLUMES: [&str; 2] = ["config", "data"];

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { rng: fastrand::Rng::with_seed(seed), is_like_kubectl: false }
    }

    /// A pod template as an operator might declare it.
    pub fn pod(&mut self, containers: &[&str]) -> Value {
        let mut spec = self.pod_fields();
        // No operator drops its account, which the API server would keep anyway under its older name.
        spec["serviceAccountName"] = self.word().into();
        spec["containers"] = containers.iter().map(|name| self.container(name)).collect();
        spec["volumes"] = VOLUMES.iter().map(|name| self.volume(name)).collect();
        let mut metadata = self.metadata();
        metadata["labels"]["app.kubernetes.io/name"] = "awx-task".into();
        json!({"metadata": metadata, "spec": spec})
    }

    /// A partial template for a pod with these containers. It may well be invalid.
    pub fn patch(&mut self, containers: &[&str]) -> Value {
        let mut spec = self.pod_fields();
        self.add_removals(&mut spec, &["nodeSelector", "tolerations", "dnsPolicy", "serviceAccountName"]);
        let everyone = if self.is_like_kubectl { &[][..] } else { &["*"] };
        let names = [containers, everyone, &["sidecar"]].concat();
        let mut entries = self.some(&names, |random, name| random.partial_container(name));
        if !self.is_like_kubectl {
            self.rng.shuffle(&mut entries);
            spec["futureField"] = json!({"a": [1]});
        }
        spec["containers"] = entries.into();
        let volumes = if self.is_like_kubectl { &["extra"][..] } else { &["extra", "data"] };
        spec["volumes"] = self.some(volumes, |random, name| random.volume(name)).into();
        let mut metadata = self.metadata();
        if let Some(labels) = metadata.get_mut("labels") {
            self.add_removals(labels, &["a", "b"]);
        }
        json!({"metadata": metadata, "spec": spec})
    }

    fn partial_container(&mut self, name: &str) -> Value {
        let mut container = self.container(name);
        if name == "sidecar" {
            return container;
        }
        if name != "*" && self.rng.u8(..12) == 0 {
            return json!({"name": name, "$patch": "delete"});
        }
        self.add_removals(
            &mut container,
            &["args", "resources", "readinessProbe", "securityContext", "imagePullPolicy"],
        );
        let fields = container.as_object_mut().unwrap();
        if self.rng.u8(..8) == 0 && !self.is_like_kubectl {
            fields.insert("$patch".into(), "replace".into());
        } else if self.rng.bool() {
            fields.remove("image");
        }
        for (list, key) in [("env", "name"), ("volumeMounts", "mountPath")] {
            let Some(Value::Array(entries)) = fields.get_mut(list) else { continue };
            match (self.rng.u8(..6), entries.first_mut()) {
                (0, Some(entry)) => *entry = json!({key: entry[key], "$patch": "delete"}),
                (1, _) => entries.push(json!({"$patch": "replace"})),
                _ => {}
            }
        }
        container
    }

    fn metadata(&mut self) -> Value {
        let (labels, annotations) = (self.strings(), self.strings());
        self.some_of(json!({"labels": labels, "annotations": annotations}))
    }

    fn pod_fields(&mut self) -> Value {
        let host = |random: &mut Self, ip: &str| json!({"ip": ip, "hostnames": [random.word()]});
        let fields = json!({
            "serviceAccountName": self.word(),
            "nodeSelector": self.strings(),
            "tolerations": [{"key": self.word(), "operator": "Exists"}],
            "hostAliases": self.some(&["10.0.0.1", "10.0.0.2"], host),
            "imagePullSecrets": self.some(&["a", "b"], |_, name| json!({"name": name})),
            "securityContext": {"fsGroup": self.rng.u8(1..3)},
        });
        self.some_of(fields)
    }

    fn container(&mut self, name: &str) -> Value {
        let mount = |random: &mut Self, path: &str| json!({"mountPath": path, "name": random.pick(&VOLUMES), "readOnly": random.rng.bool()});
        let handlers = [json!({"exec": {"command": [self.word()]}}), json!({"httpGet": {"port": 80}})];
        let protocols = [json!({"containerPort": 53}), json!({"containerPort": 53, "protocol": "UDP"})];
        // Only an overlay uses UDP: the operator's own merge cannot keep two protocols apart.
        let is_ours = matches!(name, "*" | "sidecar");
        let requests = json!({"cpu": self.pick(&["100m", "1000m"]), "memory": self.pick(&["64Mi", "1Gi"])});
        let mut env = self.some(&["A", "B", "C", "D"], Self::variable);
        self.rng.shuffle(&mut env);
        let fields = json!({
            "args": [self.word(), self.word()],
            "imagePullPolicy": self.pick(&["Always", "IfNotPresent"]),
            "env": env,
            "volumeMounts": self.some(&["/a", "/b", "/c"], mount),
            "ports": [if is_ours { self.choose(&protocols) } else { protocols[0].clone() }, {"containerPort": self.rng.u8(80..82)}],
            "readinessProbe": self.choose(&handlers),
            "resources": {"requests": self.some_of(requests)},
            "securityContext": self.pick(&[json!({"runAsUser": 1}), json!({"capabilities": {"drop": ["ALL"]}})]),
        });
        let mut container = self.some_of(fields);
        container["name"] = name.into();
        container["image"] = format!("{}:1", self.word()).into();
        container
    }

    fn variable(&mut self, name: &str) -> Value {
        let variants = [
            json!({"name": name, "value": self.word()}),
            json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}),
            json!({"name": name, "valueFrom": {"secretKeyRef": {"name": self.word(), "key": "key"}}}),
        ];
        self.choose(&variants)
    }

    fn volume(&mut self, name: &str) -> Value {
        let variants = [
            json!({"name": name, "secret": {"secretName": self.word()}}),
            json!({"name": name, "configMap": {"name": self.word()}}),
            json!({"name": name, "emptyDir": {}}),
        ];
        self.choose(&variants)
    }

    fn strings(&mut self) -> Value {
        let entries = json!({"a": self.word(), "b": self.word(), "c": self.word()});
        self.some_of(entries)
    }

    fn add_removals(&mut self, map: &mut Value, fields: &[&str]) {
        for field in fields {
            if self.rng.u8(..8) == 0 {
                map[field] = Value::Null;
            }
        }
    }

    /// One of several variants that displace each other, which in kubectl they do not.
    fn choose(&mut self, variants: &[Value]) -> Value {
        if self.is_like_kubectl { variants[0].clone() } else { self.pick(variants) }
    }

    fn some(&mut self, names: &[&str], mut make: impl FnMut(&mut Self, &str) -> Value) -> Vec<Value> {
        let mut made = Vec::new();
        for name in names {
            if self.rng.bool() {
                made.push(make(self, name));
            }
        }
        made
    }

    fn some_of(&mut self, mut fields: Value) -> Value {
        let is_empty = |value: &Value| *value == json!([]) || value.as_object().is_some_and(Map::is_empty);
        fields.as_object_mut().unwrap().retain(|_, value| self.rng.bool() && !is_empty(value));
        fields
    }

    fn word(&mut self) -> &'static str {
        self.pick(&["x", "y", "z"])
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }
}
