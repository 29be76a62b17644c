//! The operator's client-side apply: a three-way merge, sent as a JSON merge patch even if it changes nothing.

use serde_json::{Map, Value, json};

use crate::harness::{
    Api, Kind,
    api::{Reply, id_of},
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Returns whether the stored object changed.
pub fn apply(api: &Api, mut desired: Value, owner: &Value) -> Result<bool, Reply> {
    desired["metadata"]["annotations"][LAST_APPLIED] = desired.to_string().into();
    let (kind, id) = (Kind::of(&desired), id_of(&desired));
    let Some(live) = read(api, kind, &id)? else {
        desired["metadata"]["ownerReferences"] = json!([owner]);
        return api.create(&desired).into_result().map(|_| true);
    };
    let last = live["metadata"]["annotations"][LAST_APPLIED].as_str();
    let last = last.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let stored = api.patch(kind, &id, patch("", &last, &live, &desired)).into_result()?;
    Ok(stored["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"])
}

/// As [`Api::find`], but a failure ends the run and not the test.
pub fn read(api: &Api, kind: Kind, id: &str) -> Result<Option<Value>, Reply> {
    let reply = api.read(&kind.path(id));
    if reply.code == 404 { Ok(None) } else { reply.into_result().map(Some) }
}

fn patch(field: &str, last: &Value, live: &Value, desired: &Value) -> Value {
    match (desired, merge_key(field)) {
        (Value::Object(wanted), _) => {
            let dropped =
                last.as_object().into_iter().flat_map(Map::keys).map(|name| (name.clone(), Value::Null));
            let set = wanted
                .iter()
                .map(|(name, value)| (name.clone(), patch(name, &last[name], &live[name], value)));
            dropped.chain(set).collect::<Map<_, _>>().into()
        }
        (Value::Array(wanted), Some(key)) if last.is_array() => {
            let twin =
                |list: &Value, entry: &Value| list.as_array()?.iter().find(|e| e[key] == entry[key]).cloned();
            let own = wanted.iter().map(|entry| match (twin(last, entry), twin(live, entry)) {
                (Some(last), Some(mut live)) => {
                    let changes = patch("", &last, &live, entry);
                    json_patch::merge(&mut live, &changes);
                    live
                }
                _ => entry.clone(),
            });
            let is_foreign = |entry: &&Value| twin(last, entry).is_none() && twin(desired, entry).is_none();
            own.chain(live.as_array().into_iter().flatten().filter(is_foreign).cloned()).collect()
        }
        _ => desired.clone(),
    }
}

fn merge_key(field: &str) -> Option<&'static str> {
    match field {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" => Some("name"),
        "volumeMounts" => Some("mountPath"),
        "ports" => Some("containerPort"),
        _ => None,
    }
}
