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
    schema,
};

pub const RULE: Rule = Rule {
    id: "ignored-field",
    level: Level::Warn,
    summary: "A field is set that the operator ignores.",
    check,
};

/// Each field with a security context, and the keys that belong to the other kind of context.
const CONTEXTS: [(&str, [&str; 4], &str); 2] = [
    (
        "security_context_settings",
        ["allowPrivilegeEscalation", "capabilities", "privileged", "readOnlyRootFilesystem"],
        "this is the pod's security context, which has no such key; set it on the containers with a pod template",
    ),
    (
        "postgres_security_context_settings",
        ["fsGroup", "fsGroupChangePolicy", "supplementalGroups", "sysctls"],
        "this is the container's security context, which has no such key; set it on the pod with postgres_pod_template",
    ),
];
const TOO_DEEP: &str = "this field of the spec is indented too deep, and is dropped; move it out";

fn check(subject: &Subject) -> Vec<Mistake> {
    let is_chosen = |field: &str| {
        subject.awx.field(field).is_some_and(|value| is_set(value) && !is_default(field, value))
    };
    let fields =
        subject.unused.iter().filter(|unused| is_chosen(&unused.field)).map(|unused| {
            Mistake::new(&unused.field, format!("the operator ignores this: {}", unused.reason))
        });

    let contexts = CONTEXTS.iter().flat_map(|(field, foreign_keys, reason)| {
        let entries = subject.get(field).and_then(Value::as_object).into_iter().flatten();
        entries.filter(|(_, value)| is_set(value)).filter_map(move |(key, _)| {
            let is_too_deep = schema::is_field(key, subject.schema);
            let reason = if is_too_deep { TOO_DEEP } else { reason };
            (is_too_deep || foreign_keys.contains(&key.as_str()))
                .then(|| Mistake::new(format!("{field}.{key}"), reason))
        })
    });

    let files =
        settings_files(subject).filter(|file| file.key().is_some_and(|key| !key.ends_with(".py"))).map(
            |file| Mistake::new(file.field + ".key", "AWX loads only files that end in .py; rename the key"),
        );
    fields.chain(contexts).chain(files).collect()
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
