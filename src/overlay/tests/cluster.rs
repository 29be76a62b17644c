//! A workload between a model of the operator's three-way merge and one of the API server's defaulting.

use serde_json::{Value, json};

use crate::{
    model::{FieldError, Object},
    overlay::{Layers, Overlaid, render, render_for_operator, shape::items},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub template: Value,
    pub record: Option<String>,
    last_applied: String,
    /// Whether this is a request of the operator's.
    is_applied: bool,
}

impl Workload {
    /// As the operator creates it, with no webhook.
    pub fn new(declared: &Value) -> Self {
        let last_applied = json!({"spec": {"template": declared}}).to_string();
        Self { template: defaulted(declared.clone()), record: None, last_applied, is_applied: false }
    }

    /// The object in the request of an operator that declares this template.
    pub fn applied(&self, declared: &Value) -> Self {
        let last: Value = serde_json::from_str(&self.last_applied).unwrap();
        let template = three_way("", &last["spec"]["template"], &self.template, declared);
        Self {
            template: defaulted(template),
            record: self.record.clone(),
            is_applied: true,
            ..Self::new(declared)
        }
    }

    /// The request of an operator that read `earlier` and has not seen this workload. A merge patch holds
    /// lists whole, and of a map only what changes.
    pub fn applied_late(&self, earlier: &Self, declared: &Value) -> Self {
        let (mut write, stale) = (self.applied(declared), earlier.applied(declared));
        for list in ["containers", "volumes"] {
            write.template["spec"][list] = stale.template["spec"][list].clone();
        }
        write
    }

    /// The object in a person's request.
    pub fn edited(&self, edit: impl FnOnce(&mut Value)) -> Self {
        let mut template = self.template.clone();
        edit(&mut template);
        Self { template: defaulted(template), ..self.clone() }
    }

    /// What the webhook answers to a write to this workload.
    pub fn mutate(&self, write: &Self, layers: &Layers) -> Result<Self, Vec<FieldError>> {
        let render = if write.is_applied { render_for_operator } else { render };
        let rendered = render("awx", write.view(), Some(self.view()), layers)?;
        Ok(Self { template: rendered.template, record: rendered.record, is_applied: false, ..write.clone() })
    }

    /// What is stored after a write. A second call must make no difference, or find that nothing needs to be stored.
    pub fn admit(&self, write: &Self, layers: &Layers) -> Result<Self, Vec<FieldError>> {
        let stored = self.mutate(write, layers)?.edited(|_| {});
        let again = Self { is_applied: write.is_applied, ..stored.clone() };
        let second = self.mutate(&again, layers).unwrap().edited(|_| {});
        if second != *self || second.template != stored.template {
            second.assert_is(&stored, "the second call");
        }
        Ok(stored)
    }

    /// What is stored after an empty patch.
    pub fn with(&self, layers: &Layers) -> Self {
        self.admit(self, layers).unwrap()
    }

    /// Fails unless the operator's next run gets this very workload back.
    #[track_caller]
    pub fn assert_survives(&self, declared: &Value, layers: &Layers, case: &str) {
        self.mutate(&self.applied(declared), layers).unwrap().assert_is(self, case);
    }

    #[track_caller]
    pub fn assert_is(&self, expected: &Self, case: &str) {
        let whole = |workload: &Self| {
            let record = workload.record.as_deref().map(|text| text.parse::<Value>().unwrap());
            json!({"template": workload.template, "record": record})
        };
        assert!(
            (&self.template, &self.record) == (&expected.template, &expected.record),
            "{case}: it differs by {}",
            json_patch::diff(&whole(expected), &whole(self))
        );
    }

    pub fn view(&self) -> Overlaid<'_> {
        Overlaid {
            template: &self.template,
            record: self.record.as_deref(),
            last_applied: Some(&self.last_applied),
        }
    }
}

/// The operator knows fewer merge keys than Kubernetes, and keeps one entry per key.
fn three_way(field: &str, last: &Value, actual: &Value, desired: &Value) -> Value {
    let key = match field {
        "containers" | "initContainers" | "volumes" | "imagePullSecrets" | "env" => "name",
        "volumeMounts" => "mountPath",
        "ports" => "containerPort",
        _ => "",
    };
    match (actual, desired) {
        (Value::Object(actual), Value::Object(desired)) => {
            let foreign = actual.iter().filter(|(name, _)| last[*name].is_null());
            let mut merged: Object = foreign.map(|(name, value)| (name.clone(), value.clone())).collect();
            for (name, desired) in desired {
                let actual = actual.get(name).unwrap_or(&Value::Null);
                merged.insert(name.clone(), three_way(name, &last[name], actual, desired));
            }
            merged.into()
        }
        (Value::Array(actual), Value::Array(desired)) if !key.is_empty() && last.is_array() => {
            let find =
                |list: &[Value], entry: &Value| list.iter().rfind(|other| other[key] == entry[key]).cloned();
            let last = items(Some(last));
            let mut merged = Vec::new();
            for entry in desired.iter().chain(actual) {
                if find(&merged, entry).is_some() {
                    continue;
                }
                match (find(last, entry), find(actual, entry), find(desired, entry)) {
                    (Some(last), Some(actual), Some(desired)) => {
                        merged.push(three_way("", &last, &actual, &desired))
                    }
                    (_, _, Some(entry)) | (None, Some(entry), None) => merged.push(entry),
                    _ => {}
                }
            }
            merged.into()
        }
        _ => desired.clone(),
    }
}

pub fn defaulted(template: Value) -> Value {
    normalize("", template)
}

fn normalize(field: &str, value: Value) -> Value {
    let mut fields = match value {
        Value::Array(entries) => return entries.into_iter().map(|entry| normalize(field, entry)).collect(),
        Value::Object(fields) => fields,
        _ if field == "cpu" && (value == "1000m" || value == 1) => return "1".into(),
        _ => return value,
    };
    fields = fields.into_iter().map(|(name, value)| (name.clone(), normalize(&name, value))).collect();
    fields.retain(|name, value| match name.as_str() {
        "futureField" => false,
        "readOnly" => *value != false,
        "labels" | "annotations" | "nodeSelector" | "limits" | "requests" => *value != json!({}),
        _ => *value != "" && *value != json!([]) && !value.is_null(),
    });
    let defaults = match field {
        "spec" => json!({"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "securityContext": {}}),
        "containers" | "initContainers" => {
            json!({"imagePullPolicy": "IfNotPresent", "terminationMessagePolicy": "File", "resources": {}})
        }
        "ports" => json!({"protocol": "TCP"}),
        "readinessProbe" => json!({"periodSeconds": 10, "successThreshold": 1}),
        "httpGet" => json!({"path": "/", "scheme": "HTTP"}),
        "fieldRef" => json!({"apiVersion": "v1"}),
        "secret" | "configMap" => json!({"defaultMode": 420}),
        "volumes" if fields.len() == 1 => json!({"emptyDir": {}}),
        _ => json!({}),
    };
    for (name, value) in defaults.as_object().unwrap() {
        fields.entry(name).or_insert(value.clone());
    }
    if let Some(account) = fields.get("serviceAccountName").or(fields.get("serviceAccount")).cloned() {
        fields.extend([("serviceAccountName".into(), account.clone()), ("serviceAccount".into(), account)]);
    }
    fields.into()
}
