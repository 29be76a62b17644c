//! The type of each field of a pod template, from the Kubernetes schema that this build was made with.
//!
//! A value of the wrong type would fail the operator's whole write, as the API server could not decode it.

use std::{collections::BTreeMap, sync::LazyLock};

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::Value;

use super::quantity::Quantity;

#[derive(Debug)]
pub enum Type {
    Struct(BTreeMap<String, Type>),
    Map(Box<Type>),
    List(Box<Type>),
    Text,
    Flag,
    Int32,
    Int64,
    IntOrText,
    Quantity,
    /// A field that this build does not know.
    Any,
}

pub static TEMPLATE: LazyLock<Type> = LazyLock::new(|| {
    let schema = schemars::schema_for!(PodTemplateSpec).to_value();
    Type::of(&schema, &schema)
});

impl Type {
    fn of(schema: &Value, root: &Value) -> Self {
        if let Some(pointer) = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#')) {
            if pointer.ends_with(".Quantity") {
                return Self::Quantity;
            }
            return root.pointer(pointer).map_or(Self::Any, |schema| Self::of(schema, root));
        }
        let nested = |name: &str| Box::new(Self::of(&schema[name], root));
        match (schema["type"].as_str(), schema["properties"].as_object()) {
            (_, Some(fields)) => Self::Struct(
                fields.iter().map(|(name, field)| (name.clone(), Self::of(field, root))).collect(),
            ),
            (Some("object"), _) => Self::Map(nested("additionalProperties")),
            (Some("array"), _) => Self::List(nested("items")),
            (Some("string"), _) => Self::Text,
            (Some("boolean"), _) => Self::Flag,
            (Some("integer"), _) if schema["format"] == "int32" => Self::Int32,
            (Some("integer"), _) => Self::Int64,
            _ if schema["x-kubernetes-int-or-string"] == true => Self::IntOrText,
            _ => Self::Any,
        }
    }

    pub fn field(&self, name: &str) -> &Self {
        match self {
            Self::Struct(fields) => fields.get(name).unwrap_or(&Self::Any),
            Self::Map(value) => value,
            _ => &Self::Any,
        }
    }

    pub fn entry(&self) -> &Self {
        if let Self::List(entry) = self { entry } else { &Self::Any }
    }

    /// What a value must be, if it is not that. What it holds is not looked at.
    pub fn mismatch(&self, value: &Value) -> Option<&'static str> {
        let is_int32 = || value.as_i64().is_some_and(|number| i32::try_from(number).is_ok());
        let (fits, expected) = match self {
            Self::Struct(_) | Self::Map(_) => (value.is_object(), "a map"),
            Self::List(_) => (value.is_array(), "a list"),
            Self::Text if value.is_number() || value.is_boolean() => (false, "a string: put it in quotes"),
            Self::Text => (value.is_string(), "a string"),
            Self::Flag => (value.is_boolean(), "true or false, without quotes"),
            Self::Int32 => (is_int32(), "a 32-bit whole number, without quotes"),
            Self::Int64 => (value.is_i64(), "a whole number, without quotes"),
            Self::IntOrText => (value.is_string() || is_int32(), "a whole number or a name"),
            Self::Quantity => (Quantity::of(value).is_some(), "a quantity, such as 500m or 2Gi"),
            Self::Any => (true, ""),
        };
        (!fits).then_some(expected)
    }
}
