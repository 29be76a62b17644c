//! Many fields count only together with another, such as `nodeport_port` with `service_type: NodePort`, and a
//! few are never read. The operator says nothing about it. No other rule looks at a field that is ignored.

use serde_json::Value;

use crate::{
    model::{Level, operator},
    rules::{
        Mistake, Rule, Subject,
        reading::{
            quantity::{amount, default_storage},
            volumes::settings_files,
        },
        subject::is_set,
    },
};

pub const RULE: Rule = Rule {
    id: "ignored-field",
    level: Level::Warn,
    summary: "A field is set that the operator ignores.",
    check,
};

const POD_CONTEXT: &str = "security_context_settings";
const CONTAINER_KEYS: [&str; 4] =
    ["allowPrivilegeEscalation", "capabilities", "privileged", "readOnlyRootFilesystem"];

fn check(subject: &Subject) -> Vec<Mistake> {
    let is_chosen = |field: &str| {
        subject.awx.field(field).is_some_and(|value| is_set(value) && !is_default(field, value))
    };
    let fields =
        subject.unused.iter().filter(|unused| is_chosen(&unused.field)).map(|unused| {
            Mistake::new(&unused.field, format!("the operator ignores this: {}", unused.reason))
        });

    let context = subject.get(POD_CONTEXT).unwrap_or(&Value::Null);
    let container_keys = CONTAINER_KEYS.iter().filter(|key| is_set(&context[key])).map(|key| {
  let message = "this is the pod's security context, which has no such key; set it on the containers with a pod template";
  Mistake::new(format!("{POD_CONTEXT}.{key}"), message)
});

    let files =
        settings_files(subject).filter(|file| file.key().is_some_and(|key| !key.ends_with(".py"))).map(
            |file| Mistake::new(file.field + ".key", "AWX loads only files that end in .py; rename the key"),
        );
    fields.chain(container_keys).chain(files).collect()
}

/// The CRD's default, or the operator's own.
fn is_default(field: &str, value: &Value) -> bool {
    let is_default_size = |size| amount(size) == default_storage();
    match field {
        "postgres_keep_pvc_after_upgrade" => *value == true,
        "postgres_data_volume_init" => *value == false,
        "projects_storage_size" => is_default_size(value),
        "postgres_storage_requirements" => {
            is_default_size(&value["requests"]["storage"]) && !is_set(&value["limits"])
        }
        _ => operator::schema_default(field).as_ref() == Some(value),
    }
}
