//! Secrets as they are kept in files.

use serde_json::Value;

use crate::model::{Secret, SecretValue, holds_variable, masked};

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
        Value::String(text) if holds_variable(&masked(text)) => SecretValue::Unknown,
        Value::String(text) => SecretValue::Known(text.clone().into()),
        Value::Bool(_) | Value::Number(_) => SecretValue::Known(value.to_string().into()),
        Value::Null => SecretValue::Known(Vec::new()),
        Value::Array(_) | Value::Object(_) => SecretValue::Unknown,
    }
}

/// The name of the Secret that an ExternalSecret or a SealedSecret makes.
pub fn made_by(object: &Value) -> Option<&str> {
    let name = match object["kind"].as_str()? {
        "ExternalSecret" => &object["spec"]["target"]["name"],
        "SealedSecret" => &Value::Null,
        _ => return None,
    };
    name.as_str().filter(|name| !name.is_empty()).or(object["metadata"]["name"].as_str())
}
