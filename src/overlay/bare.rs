//! Pods that no workload makes: those of AWX's jobs, and of backups and restores.
//!
//! Each is shaped once, as it is created, so there is no record and nothing to take off.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::{
    form::{Variables, errors_in},
    merge,
    path::{join, shown},
    pod,
    record::{Layer, Layers},
    shape::items,
};
use crate::model::{FieldError, JOB_POD_LABELS, Role, containers_mut, operator};

const WORKER: &str = "worker";
const BACKUP_VOLUME: &str = "backups";
/// Each field that the API server fills in from another, before it calls a webhook and again afterwards. It refuses
/// any value but its own.
const DERIVED: [(&str, &str); 3] = [
    ("priority", "priorityClassName"),
    ("preemptionPolicy", "priorityClassName"),
    ("overhead", "runtimeClassName"),
];
/// The start of the name of the volume with the ServiceAccount's token.
const TOKEN_VOLUME: &str = "kube-api-access-";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BarePod {
    Job,
    Backup,
}

pub struct Shaped {
    pub pod: Value,
    /// A sentence for each entry that matched no container.
    pub skipped: Vec<String>,
}

impl BarePod {
    pub fn of(role: Role) -> Option<Self> {
        [Self::Job, Self::Backup].into_iter().find(|bare| bare.role() == role)
    }

    pub fn role(self) -> Role {
        match self {
            Self::Job => Role::Job,
            Self::Backup => Role::Backup,
        }
    }

    /// As AWX's default container group or the operator makes it, for when no real one is at hand.
    pub fn stock(self) -> Value {
        match self {
            Self::Job => json!({
                "metadata": {"labels": {JOB_POD_LABELS[0]: "uuid", JOB_POD_LABELS[1]: "1"}},
                "spec": {
                    "serviceAccountName": "default", "automountServiceAccountToken": false, "restartPolicy": "Never",
                    "containers": [{
                        "name": WORKER, "image": "quay.io/ansible/awx-ee:latest", "stdin": true, "stdinOnce": true,
                        "args": ["ansible-runner", "worker", "--private-data-dir=/runner"],
                        "resources": {"requests": {"cpu": "250m", "memory": "100Mi"}},
                    }],
                },
            }),
            Self::Backup => json!({
                "metadata": {"labels": {operator::PART_OF_LABEL: "backup"}},
                "spec": {
                    "restartPolicy": "Never",
                    "containers": [{
                        "name": operator::BACKUP_CONTAINER, "image": "quay.io/sclorg/postgresql-15-c9s:latest",
                        "command": ["sleep", "infinity"], "volumeMounts": [{"name": BACKUP_VOLUME, "mountPath": "/backups"}],
                    }],
                    "volumes": [{"name": BACKUP_VOLUME, "persistentVolumeClaim": {"claimName": "backups"}}],
                },
            }),
        }
    }

    /// Merges all of the layers or none. An error's field is a path in the pod.
    pub fn render(self, base: &Value, layers: &Layers) -> Result<Shaped, Vec<FieldError>> {
        let errors = layers.templates().flat_map(|it| errors_in(it, self.role(), "", Variables::FilledIn));
        let errors = Vec::from_iter(errors);
        if !errors.is_empty() {
            return Err(errors);
        }
        let (mut pod, skipped) = merge::onto(base, &self.with_real_names(base, layers), "")?;
        if let errors @ [_, ..] = self.broken_needs(base, &pod).as_slice() {
            return Err(errors.to_vec());
        }
        pod::check_result(base, &pod)?;
        drop_derived_fields(base, &mut pod);
        layers.mirrors.apply_to_pod(&mut pod);
        Ok(Shaped { pod, skipped })
    }

    /// Leaves out only the templates that do not fit, as the pod may need the others to be admitted. Also returns why.
    pub fn shape(self, base: &Value, layers: &Layers) -> (Value, Vec<FieldError>) {
        if let Ok(shaped) = self.render(base, layers) {
            return (shaped.pod, Vec::new());
        }
        let (mut pod, mut fitting, mut errors) = (base.clone(), layers.only_mirrors(), Vec::new());
        layers.mirrors.apply_to_pod(&mut pod);
        for layer in &layers.templates {
            fitting.templates.push(layer.clone());
            match self.render(base, &fitting) {
                Ok(shaped) => pod = shaped.pod,
                Err(found) => {
                    errors.extend(found);
                    fitting.templates.pop();
                }
            }
        }
        (pod, errors)
    }

    /// What a valid partial template would break in any such pod. `path` is where it stands in its AWX or policy.
    pub(super) fn check(self, template: &Value, path: &str) -> Vec<FieldError> {
        let (stock, layers) = (self.stock(), Layers::only(template));
        let errors = merge::onto(&stock, &layers, "").map(|(pod, _)| self.broken_needs(&stock, &pod));
        let placed = |error: FieldError| FieldError::new(format!("{path}.{}", error.field), error.message);
        errors.unwrap_or_else(|errors| errors).into_iter().map(placed).collect()
    }

    /// Each backup's container and volume have other names, so templates call them as in the stock pod.
    fn with_real_names<'a>(self, base: &Value, layers: &'a Layers) -> Cow<'a, Layers> {
        if self == Self::Job {
            return Cow::Borrowed(layers);
        }
        let rename = |list: Option<&mut Value>, usual: &str, real: &Value| {
            let entries = list.and_then(Value::as_array_mut).into_iter().flatten();
            entries
                .filter(|entry| entry["name"] == usual)
                .for_each(|entry| entry["name"] = real["name"].clone());
        };
        let (container, mut layers) = (&base["spec"]["containers"][0], layers.clone());
        let volume =
            items(base["spec"].get("volumes")).iter().find(|it| it["persistentVolumeClaim"].is_object());
        for template in layers.templates.iter_mut().map(Layer::template_mut) {
            rename(template.pointer_mut("/spec/containers"), operator::BACKUP_CONTAINER, container);
            if let Some(volume) = volume {
                rename(template.pointer_mut("/spec/volumes"), BACKUP_VOLUME, volume);
                containers_mut(template)
                    .for_each(|it| rename(it.get_mut("volumeMounts"), BACKUP_VOLUME, volume));
            }
        }
        Cow::Owned(layers)
    }

    /// What the program that makes the pod relies on, and the merge has changed.
    fn broken_needs(self, base: &Value, pod: &Value) -> Vec<FieldError> {
        let containers = items(base["spec"].get("containers"));
        let (main, labels, fields, why): (_, &[&str], &[&str], _) = match self {
            Self::Job => (
                containers.iter().find(|container| container["name"] == WORKER),
                &JOB_POD_LABELS,
                &["image", "command", "args", "stdin", "stdinOnce", "tty"],
                "AWX and receptor need it to run the job",
            ),
            Self::Backup => (
                containers.first(),
                &[operator::PART_OF_LABEL],
                &["command", "args"],
                "a backup or restore needs it",
            ),
        };
        let mut broken = Vec::new();
        let mut compare = |path: String, before: &Value, after: &Value| {
            broken.extend((before != after && !(before.is_null() && *after == false)).then_some(path));
        };
        let names = pod["metadata"].as_object().into_iter().flat_map(|metadata| metadata.keys());
        for name in names.filter(|name| !["labels", "annotations"].contains(&name.as_str())) {
            compare(join("metadata", name), &base["metadata"][name], &pod["metadata"][name]);
        }
        for label in labels {
            let [before, after] = [base, pod].map(|it| &it["metadata"]["labels"][label]);
            compare(join("metadata.labels", label), before, after);
        }
        compare("spec.restartPolicy".into(), &base["spec"]["restartPolicy"], &pod["spec"]["restartPolicy"]);
        if let Some(main) = main {
            let path = format!("spec.containers[{}]", shown(main["name"].as_str().unwrap_or_default()));
            match items(pod["spec"].get("containers")).iter().find(|it| it["name"] == main["name"]) {
                None => broken.push(path),
                Some(after) => {
                    fields.iter().for_each(|field| compare(join(&path, field), &main[field], &after[field]));
                    if self == Self::Backup {
                        broken.extend(lost_entries(main, after, &path, "volumeMounts", "mountPath"));
                        broken.extend(lost_entries(&base["spec"], &pod["spec"], "spec", "volumes", "name"));
                    }
                }
            }
        }
        let derived = DERIVED.iter().filter(|(field, _)| base["spec"][field] != pod["spec"][field]);
        let derived = derived.map(|(field, source)| {
            FieldError::new(join("spec", field), format!("cannot be set: it comes from {source}"))
        });
        broken
            .into_iter()
            .map(|path| FieldError::new(path, format!("cannot be changed: {why}")))
            .chain(derived)
            .collect()
    }
}

/// The paths of the entries of a list that are gone or changed.
fn lost_entries(before: &Value, after: &Value, path: &str, list: &str, key: &str) -> Vec<String> {
    let lost = items(before.get(list)).iter().filter(|entry| !items(after.get(list)).contains(entry));
    lost.map(|entry| format!("{path}.{list}[{}]", shown(entry[key].as_str().unwrap_or_default()))).collect()
}

/// Takes away what the API server has derived from fields that are now different: a class's values, and a token.
fn drop_derived_fields(base: &Value, pod: &mut Value) {
    let changes = |field: &str| base["spec"][field] != pod["spec"][field];
    let stale = DERIVED.map(|(field, source)| changes(source).then_some(field));
    let drops_token =
        changes("automountServiceAccountToken") && pod["spec"]["automountServiceAccountToken"] == false;
    if let Some(Value::Object(spec)) = pod.get_mut("spec") {
        spec.retain(|field, _| !stale.contains(&Some(field)));
    }
    if drops_token {
        let without_token = |list: Option<&mut Value>| {
            if let Some(Value::Array(entries)) = list {
                entries.retain(|entry| {
                    !entry["name"].as_str().is_some_and(|name| name.starts_with(TOKEN_VOLUME))
                });
            }
        };
        without_token(pod.pointer_mut("/spec/volumes"));
        containers_mut(pod).for_each(|container| without_token(container.get_mut("volumeMounts")));
    }
}
