//! The guard as it is installed. Its Deployment tells its flags even while it is down.

use serde_json::Value;

use crate::{
    cluster::{self, Cluster, Kind},
    model::{WorkloadKind, is_name},
    pki,
};

/// Of the webhook configurations, the Deployment and the Lease, however they were installed.
pub const NAME: &str = "awx-guard";
pub const LABEL: &str = "app.kubernetes.io/name=awx-guard";
pub const DEPLOYMENT: Kind = Kind::Workload(WorkloadKind::Deployment);

/// The guard's Deployment.
pub struct Guard {
    pub namespace: String,
    spec: Value,
}

impl Guard {
    pub async fn find_all(cluster: &Cluster) -> cluster::Result<Vec<Self>> {
        let read = |mut object: Value| {
            let namespace = object["metadata"]["namespace"].as_str()?.to_owned();
            (object["metadata"]["name"] == NAME).then(|| Self { namespace, spec: object["spec"].take() })
        };
        cluster.api(DEPLOYMENT, None).list(LABEL, read).await
    }

    pub fn is_scaled_down(&self) -> bool {
        self.spec["replicas"] == 0
    }

    /// `None` for all, which is also the safe reading of a variable that only the kubelet expands.
    pub fn watched_namespaces(&self) -> Option<Vec<&str>> {
        Some(self.flag("watch-namespaces"))
            .filter(|names| !names.is_empty() && names.iter().all(|name| is_name(name)))
    }

    pub fn watches(&self, namespace: &str) -> bool {
        self.watched_namespaces().is_none_or(|names| names.contains(&namespace))
    }

    pub fn account(&self) -> &str {
        self.pod()["serviceAccountName"].as_str().unwrap_or("default")
    }

    pub fn has_own_authority(&self) -> bool {
        self.flag("cert-dir").is_empty()
    }

    /// The Secret with its own CA, or the one that is mounted at `--cert-dir`.
    pub fn certificate_secret(&self) -> Option<&str> {
        let Some(folder) = self.flag("cert-dir").pop() else { return Some(pki::AUTHORITY_SECRET) };
        let mount =
            self.container()["volumeMounts"].as_array()?.iter().find(|it| it["mountPath"] == folder)?;
        self.pod()["volumes"].as_array()?.iter().find(|it| it["name"] == mount["name"])?["secret"]["secretName"].as_str()
    }

    /// The values of a flag of `serve`, from its arguments or else from its variable.
    pub fn flag(&self, name: &str) -> Vec<&str> {
        let list = |field: &str| self.container()[field].as_array().into_iter().flatten();
        let (flag, variable) =
            (format!("--{name}"), format!("AWX_GUARD_{}", name.to_uppercase().replace('-', "_")));
        let mut words = list("command").chain(list("args")).filter_map(Value::as_str);
        let mut values = Vec::new();
        while let Some(word) = words.next() {
            values.extend(match word.strip_prefix(&flag) {
                Some("") => words.next(),
                rest => rest.and_then(|rest| rest.strip_prefix('=')),
            });
        }
        if values.is_empty() {
            values.extend(list("env").rfind(|it| it["name"] == variable).and_then(|it| it["value"].as_str()));
        }
        values.into_iter().flat_map(|value| value.split(',')).filter(|value| !value.is_empty()).collect()
    }

    fn pod(&self) -> &Value {
        &self.spec["template"]["spec"]
    }

    fn container(&self) -> &Value {
        let containers = &self.pod()["containers"];
        containers.as_array().into_iter().flatten().find(|it| it["name"] == NAME).unwrap_or(&containers[0])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_flag_is_read_however_it_is_given() {
        let env = json!([{"name": "AWX_GUARD_WATCH_NAMESPACES", "value": "c"}]);
        for (container, expected) in [
            (json!({"args": ["serve", "--watch-namespaces=a,b"], "env": env}), Some(vec!["a", "b"])),
            (
                json!({"args": ["serve", "--watch-namespaces", "a", "--watch-namespaces=b"]}),
                Some(vec!["a", "b"]),
            ),
            (json!({"args": ["serve"], "env": env}), Some(vec!["c"])),
            (json!({"args": ["serve", "--watch-namespaces=$(LIST)"]}), None),
            (json!({"args": ["serve"]}), None),
        ] {
            let guard = Guard {
                namespace: NAME.to_owned(),
                spec: json!({"template": {"spec": {"containers": [container]}}}),
            };
            assert_eq!(guard.watched_namespaces(), expected);
        }
    }
}
