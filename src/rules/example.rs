//! The examples in `fixtures/`: one file a rule, one YAML document an example.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::*;
use crate::{
    model::{
        Object, Secret, SecretValue, StringMap, WorkloadKind, operator,
        yaml::{Dialect, Reader},
    },
    policy::{Policies, Policy},
};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Example {
    /// The one field that the rule reports.
    pub fails: Option<String>,
    /// Why it reports nothing.
    pub passes: Option<String>,
    pub name: Option<String>,
    pub annotations: StringMap,
    pub spec: Object,
    /// The stored spec, which makes this an update, and the stored status.
    pub old: Option<Object>,
    pub status: Object,
    /// The version of the operator that last ran.
    pub operator: Option<String>,
    /// Null for one that does not exist.
    pub secrets: Option<BTreeMap<String, Option<StringMap>>>,
    pub policy: Object,
    /// Makes this an audit of a cluster.
    pub deployments: Vec<String>,
}

/// A file under `src/rules`.
pub fn source(path: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/rules").join(path);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

pub fn documents<T: DeserializeOwned>(text: &str) -> Vec<T> {
    let documents =
        Reader::new(text, Dialect::Kubernetes).all().unwrap_or_else(|error| panic!("{error:?} in {text}"));
    documents.iter().map(|node| serde_json::from_value(node.to_value()).unwrap()).collect()
}

impl Example {
    pub fn of(rule: &Rule) -> Vec<Self> {
        Self::parse(&source(&format!("fixtures/{}.yaml", rule.id)))
    }

    pub fn parse(text: &str) -> Vec<Self> {
        documents(text)
    }

    pub fn audit(&self) -> Vec<Finding> {
        let labels = json!({operator::MANAGED_BY_LABEL: operator::MANAGER, operator::PART_OF_LABEL: "awx"});
        let workload = |name| {
            Workload::summarize(
                WorkloadKind::Deployment,
                &json!({"metadata": {"name": name, "labels": labels}}),
            )
        };
        let workloads: Vec<_> =
            self.deployments.iter().map(|name| Arc::new(workload(name).unwrap())).collect();
        self.judge(
            |input| {
                if workloads.is_empty() { audit_manifest(input) } else { audit_stored(input, &workloads) }
            },
        )
    }

    /// The rules see only the Secrets that they ask for, as in the webhook.
    pub fn judge(&self, judge: impl Fn(&Input) -> Vec<Finding>) -> Vec<Finding> {
        let (awx, old) = (self.awx(&self.spec), self.old.as_ref().map(|spec| self.awx(spec)));
        let wanted = secrets_wanted(&awx, old.as_ref());
        let secrets: Option<Secrets> = self.secrets.as_ref().map(|secrets| {
            let visible = secrets.iter().filter(|(name, _)| wanted.contains(*name));
            visible.map(|(name, keys)| (name.clone(), secret(keys.as_ref()))).collect()
        });
        let policy = Policy::read(&json!({"metadata": {"name": "fleet"}, "spec": self.policy}));
        assert_eq!(policy.error, None);
        let policies = Policies::from_iter([policy]);
        let settings = Settings::new(&awx, &policies, &StringMap::new());
        judge(&Input { settings: &settings, old: old.as_ref(), secrets: secrets.as_ref(), schema: None })
    }

    fn awx(&self, spec: &Object) -> Awx {
        let labels: Value =
            self.operator.iter().map(|version| (operator::VERSION_LABEL, version.as_str())).collect();
        let metadata = json!({"name": self.name.as_deref().unwrap_or("awx"), "labels": labels, "annotations": self.annotations});
        serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": self.status})).unwrap()
    }
}

/// A value that SOPS has encrypted is unknown.
fn secret(keys: Option<&StringMap>) -> Secret {
    let value = |text: &str| match text.starts_with("ENC[") {
        true => SecretValue::Unknown,
        false => SecretValue::Known(text.into()),
    };
    let visible = |keys: &StringMap| keys.iter().map(|(key, text)| (key.clone(), value(text))).collect();
    keys.map_or(Secret::Missing, |keys| Secret::Visible(visible(keys)))
}
