//! Kubernetes' strategic merge on plain JSON, so that fields newer than this build survive.

use serde_json::Value;

use super::{
    directive::{DIRECTIVE, removes, replaces_list},
    path::shown,
    record::{Layer, Layers},
    shape::{Keyed, Shape, items},
};
use crate::model::{FieldError, Object};

const EVERY_CONTAINER: &str = "*";

/// In a policy, these also name `<instance>-task` and so on.
const ALIASES: [&str; 4] = ["task", "web", "ee", "rsyslog"];

/// A copy of `base` with the layers' templates, and what [`apply`] returns.
pub fn onto(base: &Value, layers: &Layers, instance: &str) -> Result<(Value, Vec<String>), Vec<FieldError>> {
    if !is_affordable(base, layers) {
        return Err(vec![FieldError::new("spec", "is too large with what `*` sets in every container")]);
    }
    let mut template = base.clone();
    let skipped = apply(&mut template, layers, instance);
    Ok((template, skipped))
}

/// Merges the layers' templates into a pod template. Returns a sentence for each entry that matched no container.
pub fn apply(template: &mut Value, layers: &Layers, instance: &str) -> Vec<String> {
    let mut skipped = Vec::new();
    for layer in &layers.templates {
        let account = template["spec"]["serviceAccountName"].clone();
        let mut merge = Merge { layer, instance, skipped: &mut skipped };
        *template = merge.value(Shape::Template, "", template.take(), layer.template());
        mirror_service_account(template, &account, layer.template());
    }
    skipped
}

/// Whether the merge fits in memory. Each container gets a copy of what `*` sets, so small inputs can multiply.
fn is_affordable(template: &Value, layers: &Layers) -> bool {
    /// Both are more than a stored workload can hold and still be read.
    const MAX_MAPS: usize = 20_000;
    const MAX_BYTES: usize = 2 << 20;
    ["containers", "initContainers", "ephemeralContainers"].into_iter().all(|list| {
        let entries = layers.templates().flat_map(|partial| items(partial["spec"].get(list)));
        let (for_all, named): (Vec<_>, Vec<_>) = entries.partition(|entry| entry["name"] == EVERY_CONTAINER);
        let copied: String = for_all.into_iter().map(Value::to_string).collect();
        let copies = items(template["spec"].get(list)).len() + named.len();
        copied.matches('{').count().saturating_mul(copies) <= MAX_MAPS
            && copied.len().saturating_mul(copies) <= MAX_BYTES
    })
}

struct Merge<'a> {
    layer: &'a Layer,
    instance: &'a str,
    skipped: &'a mut Vec<String>,
}

impl Merge<'_> {
    /// `target` is null where the template has no such field yet.
    fn value(&mut self, shape: Shape, field: &str, target: Value, patch: &Value) -> Value {
        match (patch, target) {
            (Value::Object(fields), Value::Object(target)) if patch[DIRECTIVE] != "replace" => {
                self.object(shape, target, fields, None).into()
            }
            (Value::Object(fields), _) => self.object(shape, Object::new(), fields, None).into(),
            (Value::Array(entries), Value::Array(target)) if !entries.iter().any(replaces_list) => {
                self.list(shape, field, target, entries).into()
            }
            (Value::Array(entries), _) => self.list(shape, field, Vec::new(), entries).into(),
            _ => patch.clone(),
        }
    }

    /// Leaves the field `key` alone: in a partial entry it may be a pattern.
    fn object(&mut self, shape: Shape, mut target: Object, patch: &Object, key: Option<&str>) -> Object {
        if patch.iter().any(|(name, value)| !removes(value) && shape.is_exclusive(name, value)) {
            target.retain(|name, value| patch.contains_key(name) || !shape.is_exclusive(name, value));
        }
        for (name, patch) in patch.iter().filter(|(name, _)| *name != DIRECTIVE && Some(name.as_str()) != key)
        {
            let old = target.remove(name).unwrap_or_default();
            if removes(patch) {
                continue;
            }
            let new = self.value(shape.field(name), name, old, patch);
            // The API server stores no empty list.
            if !new.as_array().is_some_and(Vec::is_empty) {
                target.insert(name.clone(), new);
            }
        }
        target
    }

    fn list(&mut self, shape: Shape, field: &str, mut target: Vec<Value>, patch: &[Value]) -> Vec<Value> {
        let patch = patch.iter().filter(|entry| !entry.is_null() && !replaces_list(entry));
        match shape {
            Shape::Keyed(list) if list.entry == Shape::Container => {
                self.containers(list, field, &mut target, patch);
            }
            Shape::Keyed(list) => {
                for patch in patch {
                    if !self.change(list, &mut target, patch, |entry| list.matches(patch, entry)) {
                        self.append(list, &mut target, &[], patch);
                    }
                }
            }
            Shape::Set => {
                for member in patch {
                    if !target.contains(member) {
                        target.push(member.clone());
                    }
                }
            }
            _ => target = patch.map(|entry| self.value(Shape::Plain, field, Value::Null, entry)).collect(),
        }
        target
    }

    fn containers<'p>(
        &mut self,
        list: &Keyed,
        field: &str,
        target: &mut Vec<Value>,
        patch: impl Iterator<Item = &'p Value>,
    ) {
        let (mut for_all, named): (Vec<_>, Vec<_>) =
            patch.partition(|entry| entry["name"] == EVERY_CONTAINER);
        for patch in &for_all {
            self.change(list, target, patch, |_| true);
        }
        for_all.retain(|patch| !removes(patch));
        for patch in named {
            let name = patch["name"].as_str().unwrap_or_default();
            let is_alias = matches!(self.layer, Layer::Policy(_)) && ALIASES.contains(&name);
            let full_name = if is_alias { format!("{}-{name}", self.instance) } else { name.to_owned() };
            let is_meant = |entry: &Value| entry["name"] == name || entry["name"] == full_name;
            // A policy is for instances with that container and without.
            if self.change(list, target, patch, is_meant)
                || removes(patch) && matches!(self.layer, Layer::Policy(_))
            {
                continue;
            }
            if patch["image"].is_string() {
                self.append(list, target, &for_all, patch);
            } else {
                self.skip(field, name, target);
            }
        }
    }

    /// Applies a partial entry to every entry that it means. Returns whether there was one.
    fn change(
        &mut self,
        list: &Keyed,
        target: &mut Vec<Value>,
        patch: &Value,
        is_meant: impl Fn(&Value) -> bool,
    ) -> bool {
        let mut found = false;
        target.retain_mut(|entry| {
            if !is_meant(entry) {
                return true;
            }
            found = true;
            self.entry(list, entry, patch);
            !removes(patch)
        });
        found
    }

    fn append(&mut self, list: &Keyed, target: &mut Vec<Value>, first: &[&Value], patch: &Value) {
        if removes(patch) {
            return;
        }
        let mut entry = Value::from_iter([(list.key, patch[list.key].clone())]);
        for patch in first.iter().chain([&patch]) {
            self.entry(list, &mut entry, patch);
        }
        target.push(entry);
    }

    fn entry(&mut self, list: &Keyed, entry: &mut Value, patch: &Value) {
        let (Value::Object(entry), Value::Object(fields)) = (entry, patch) else { return };
        if patch[DIRECTIVE] == "replace" {
            entry.retain(|name, _| name == list.key);
        }
        *entry = self.object(list.entry, std::mem::take(entry), fields, Some(list.key));
    }

    fn skip(&mut self, field: &str, name: &str, containers: &[Value]) {
        let names: Vec<_> = containers.iter().filter_map(|entry| entry["name"].as_str()).map(shown).collect();
        let whose = if matches!(self.layer, Layer::Policy(_)) { "a policy's " } else { "" };
        self.skipped.push(format!(
            "skipped {whose}spec.{field}[{}]: it matches no container and has no image; the pod has {}",
            shown(name),
            if names.is_empty() { "none".to_owned() } else { names.join(", ") },
        ));
    }
}

/// The API server keeps `serviceAccount` equal to `serviceAccountName`. Changing both here puts both in the
/// record, or the other would look like a change of the base.
fn mirror_service_account(template: &mut Value, before: &Value, patch: &Value) {
    let Some(pod) = template.get_mut("spec").and_then(Value::as_object_mut) else { return };
    let (from, to) = match patch["spec"].get("serviceAccount") {
        Some(_) if patch["spec"].get("serviceAccountName").is_none() => {
            ("serviceAccount", "serviceAccountName")
        }
        None if pod.get("serviceAccountName").unwrap_or(&Value::Null) == before => return,
        _ => ("serviceAccountName", "serviceAccount"),
    };
    match pod.get(from).cloned() {
        Some(account) => pod.insert(to.to_owned(), account),
        None => pod.remove(to),
    };
}
