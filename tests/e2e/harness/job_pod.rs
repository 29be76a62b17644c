//! Runs a pod's one container as a process, with what a kubelet would give it.

use std::{fs, path::PathBuf, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    Api, Kind,
    api::{id_of, split},
    command::{Output, run},
    postgres::Postgres,
};

const TERMINATION_LOG: &str = "/dev/termination-log";

/// Runs it to its end, and reports that in its status. Its claim is the volume of `postgres`.
pub fn run_pod(api: &Api, pod: &Value, postgres: &Postgres) -> Output {
    let (id, container) = (id_of(pod), &pod["spec"]["containers"][0]);
    let nearby = |name: &str| format!("{}/{name}", split(&id).0);
    let secret = |name: &Value| api.find(Kind::Secret, &nearby(text(name)));
    let decoded = |text: &Value| String::from_utf8(BASE64_STANDARD.decode(text.as_str()?).unwrap()).ok();
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut places: Vec<(&str, PathBuf)> = vec![(TERMINATION_LOG, folder.path().join("termination-log"))];
    for mount in list(&container["volumeMounts"]) {
        let volume = list(&pod["spec"]["volumes"]).find(|volume| volume["name"] == mount["name"]).unwrap();
        let own = folder.path().join(text(&mount["name"]));
        fs::create_dir(&own).unwrap();
        let files = volume["secret"].get("secretName").and_then(secret).unwrap_or_default();
        for (key, value) in files["data"].as_object().into_iter().flatten() {
            fs::write(own.join(key), decoded(value).unwrap()).unwrap();
        }
        let map = volume["configMap"]["name"].as_str().map(|name| api.get(Kind::ConfigMap, &nearby(name)));
        for (key, value) in map.iter().flat_map(|map| map["data"].as_object().unwrap()) {
            fs::write(own.join(key), text(value)).unwrap();
        }
        let is_claim = volume["persistentVolumeClaim"].is_object();
        places.push((text(&mount["mountPath"]), if is_claim { postgres.volume() } else { own }));
    }

    let mut variables = Vec::new();
    for variable in list(&container["env"]) {
        let value = match &variable["valueFrom"]["secretKeyRef"] {
            Value::Null => {
                let value = expanded(text(&variable["value"]), &variables);
                let moved = |(at, place): &(&str, PathBuf)| {
                    Some(format!("{}{}", place.display(), value.strip_prefix(at)?))
                };
                Some(places.iter().find_map(moved).unwrap_or(value))
            }
            source => {
                let value = decoded(&secret(&source["name"]).unwrap()["data"][text(&source["key"])]);
                assert!(value.is_some() || source["optional"] == true, "the pod would not start: {source}");
                value
            }
        };
        variables.extend(value.map(|value| (text(&variable["name"]), value)));
    }
    let words = Vec::from_iter(list(&container["command"]).map(|word| expanded(text(word), &variables)));
    let mut command = Command::new(&words[0]);
    let output = run(command.args(&words[1..]).env_clear().env("PATH", postgres.path()).envs(variables), "");
    end_pod(api, pod, output.status, &fs::read_to_string(&places[0].1).unwrap_or_default());
    output
}

/// Reports that its container has ended.
pub fn end_pod(api: &Api, pod: &Value, exit_code: i32, message: &str) {
    api.patch_status(Kind::Pod, &id_of(pod), ended_status(pod, exit_code, message)).ok();
}

pub fn ended_status(pod: &Value, exit_code: i32, message: &str) -> Value {
    let (phase, reason) = if exit_code == 0 { ("Succeeded", "Completed") } else { ("Failed", "Error") };
    let container = &pod["spec"]["containers"][0];
    let status = json!({
        "name": container["name"], "image": container["image"], "imageID": "", "ready": false, "restartCount": 0,
        "state": {"terminated": {"exitCode": exit_code, "reason": reason, "message": message}},
    });
    json!({"phase": phase, "containerStatuses": [status]})
}

/// `$$` is `$`, and `$(NAME)` an earlier variable.
fn expanded(text: &str, variables: &[(&str, String)]) -> String {
    let expand = |part: &str| {
        variables
            .iter()
            .fold(part.to_owned(), |part, (name, value)| part.replace(&format!("$({name})"), value))
    };
    Vec::from_iter(text.split("$$").map(expand)).join("$")
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
