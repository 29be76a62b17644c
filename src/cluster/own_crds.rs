//! Whether the guard's own CRDs have every field that this build stores. An older one silently drops the rest.

use kube::{CustomResourceExt, runtime::watcher::Config};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    Cluster, Kind,
    store::{Source, Store},
};
use crate::model::{AwxPolicy, AwxRollout, InstanceKey};

pub const MEND: &str = "kubectl apply --server-side --force-conflicts -k manifests/chart/crds";

pub struct OwnCrds {
    /// False too until they have been read. One that is not installed has no field to lose, and counts as current.
    are_current: watch::Sender<bool>,
}

impl Default for OwnCrds {
    fn default() -> Self {
        Self { are_current: watch::Sender::new(false) }
    }
}

impl OwnCrds {
    pub fn are_current(&self) -> bool {
        *self.are_current.borrow()
    }

    pub fn subscribe(&self) -> watch::Receiver<bool> {
        self.are_current.subscribe()
    }

    /// Watches them for ever.
    pub async fn follow(&self, cluster: &Cluster) {
        // The fields that each lacks. A store of its own for each, as a list removes what it does not name.
        let stores: [Store<Vec<String>>; 2] = Default::default();
        let unsynced = watch::Sender::new(stores.len());
        let wanted = wanted();
        let watches = stores.iter().zip(&wanted).map(|(store, wanted)| {
            let name = wanted["metadata"]["name"].as_str().unwrap_or_default();
            let filter = Config::default().fields(&format!("metadata.name={name}"));
            let source = Source { cluster, kind: Kind::Crd, namespace: None, filter, unsynced: &unsynced };
            let changed = |_: &InstanceKey, _: &Vec<String>| unsynced.send_modify(|_| {});
            store.follow(source, |served, _| Some(missing_fields(wanted, served)), changed)
        });
        let judge = async {
            let mut changes = unsynced.subscribe();
            let mut told = Vec::new();
            while changes.changed().await.is_ok() {
                if *changes.borrow_and_update() == 0 {
                    let missing = stores.iter().flat_map(Store::all).flat_map(|fields| fields.to_vec());
                    let missing: Vec<_> = missing.collect();
                    self.are_current.send_replace(missing.is_empty());
                    if missing != told {
                        tell(&missing);
                        told = missing;
                    }
                }
            }
        };
        tokio::join!(futures::future::join_all(watches), judge);
    }
}

/// As this build would install them.
pub fn wanted() -> [Value; 2] {
    [json!(AwxPolicy::crd()), json!(AwxRollout::crd())]
}

fn tell(missing: &[String]) {
    if missing.is_empty() {
        tracing::info!("the guard's CRDs are current again");
    } else {
        tracing::error!(
            missing = missing.join(", "),
            "the guard's CRDs are older than this replica, so it runs no controller. To mend that, run this \
             in the source of its version: {MEND}"
        );
    }
}

/// The paths of the properties that the CRD `served` would drop from an object made for `wanted`.
pub fn missing_fields(wanted: &Value, served: &Value) -> Vec<String> {
    let kind = wanted["spec"]["names"]["kind"].as_str().unwrap_or_default();
    let mut missing = Vec::new();
    for version in versions(wanted) {
        let same = versions(served).find(|other| other["name"] == version["name"]).unwrap_or(&Value::Null);
        let [wanted, served] = [version, same].map(|version| &version["schema"]["openAPIV3Schema"]);
        compare(wanted, served, kind, &mut missing);
    }
    missing
}

fn versions(crd: &Value) -> impl Iterator<Item = &Value> {
    crd["spec"]["versions"].as_array().into_iter().flatten()
}

fn compare(wanted: &Value, served: &Value, path: &str, missing: &mut Vec<String>) {
    let named = wanted["properties"].as_object().into_iter().flatten();
    let named = named.map(|(name, wanted)| (format!("{path}.{name}"), wanted, &served["properties"][name]));
    let members =
        ["items", "additionalProperties"].map(|key| (format!("{path}[]"), &wanted[key], &served[key]));
    for (path, wanted, below) in named.chain(members).filter(|(_, wanted, _)| wanted.is_object()) {
        if !below.is_null() {
            compare(wanted, below, &path, missing);
        } else if served["x-kubernetes-preserve-unknown-fields"] != true {
            missing.push(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_missed_at_any_depth_and_a_newer_crd_lacks_none() {
        let crd = |status: Value| {
            let schema = json!({"openAPIV3Schema": {"properties": {"status": status}}});
            json!({"spec": {"names": {"kind": "K"}, "versions": [{"name": "v1", "schema": schema}]}})
        };
        let history =
            |fields: Value| crd(json!({"properties": {"history": {"items": {"properties": fields}}}}));
        let (old, new) = (history(json!({"id": {}})), history(json!({"id": {}, "steps": {}})));
        assert_eq!(missing_fields(&new, &old), ["K.status.history[].steps"]);
        assert!(missing_fields(&old, &new).is_empty());
        assert!(missing_fields(&new, &crd(json!({"x-kubernetes-preserve-unknown-fields": true}))).is_empty());
    }
}
