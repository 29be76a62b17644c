//! The pull secrets of a pod that runs the database's image for a backup or a restore.

use serde_json::{Value, json};

use super::record::Layers;
use crate::{model::Role, policy::Settings};

/// Those of the spec, and those that pod templates give the database.
pub fn database_pull_secrets(settings: &Settings) -> Vec<Value> {
    let layers = Layers::of(settings, Role::Postgres);
    let overlaid =
        layers.templates().filter_map(|template| template["spec"]["imagePullSecrets"].as_array()).flatten();
    let listed = settings.awx.field("image_pull_secrets").and_then(Value::as_array).into_iter().flatten();
    let names =
        listed.chain(settings.awx.field("image_pull_secret")).chain(overlaid.map(|entry| &entry["name"]));
    names
        .filter_map(Value::as_str)
        .filter(|name| !name.is_empty())
        .map(|name| json!({"name": name}))
        .collect()
}
