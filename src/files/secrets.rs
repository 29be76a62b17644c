//! Secrets as they are kept in files.

use serde_json::Value;

use crate::model::{Secret, SecretValue, is_templated, masked};

/// `stringData` wins over `data`, as in the API server.
pub fn written(secret: &Value) -> Secret {
    let entries = |field: &str, read: fn(&Value) -> SecretValue| {
        secret[field].as_object().into_iter().flatten().map(move |(key, value)| (key.clone(), read(value)))
    };
    Secret::Visible(entries("data", encoded).chain(entries("stringData", plain)).collect())
}

/// Neither a variable nor what SOPS writes is base64.
fn encoded(value: &Value) -> SecretValue {
    value.as_str().map_or(SecretValue::Unknown, SecretValue::from_base64)
}

pub fn plain(value: &Value) -> SecretValue {
    match value {
        Value::String(text) if is_templated(&masked(text)) => SecretValue::Unknown,
        Value::String(text) => SecretValue::Known(text.clone().into()),
        Value::Bool(_) | Value::Number(_) => SecretValue::Known(value.to_string().into()),
        Value::Null => SecretValue::Known(Vec::new()),
        Value::Array(_) | Value::Object(_) => SecretValue::Unknown,
    }
}

/// The names that the Secret of an ExternalSecret or a SealedSecret may have.
pub fn made_by(object: &Value) -> Vec<&str> {
    let name = |pointer| object.pointer(pointer)?.as_str().filter(|name| !name.is_empty());
    match object["kind"].as_str() {
        Some("ExternalSecret") => Vec::from_iter(name("/spec/target/name").or(name("/metadata/name"))),
        Some("SealedSecret") => {
            ["/metadata/name", "/spec/template/metadata/name"].into_iter().filter_map(name).collect()
        }
        _ => Vec::new(),
    }
}
