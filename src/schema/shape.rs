//! The part of an OpenAPI schema that says which fields exist and what type they have.

use std::collections::BTreeMap;

use serde_json::Value;

use super::extend::is_ours;
use crate::model::{Role, operator};

/// The fields of an AWX spec under one CRD, and the guard's own.
#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    pub(super) spec: Shape,
    /// Whether `upgrade_drain_timeout` is the operator's own field, as it is Ascender's.
    pub operator_drains: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Shape {
    Any,
    Text,
    OneOf(Vec<String>),
    Boolean,
    Integer,
    Number,
    List(Box<Shape>),
    /// `others` is the shape of fields that are not named, if any are allowed.
    Map {
        fields: BTreeMap<String, Shape>,
        others: Option<Box<Shape>>,
    },
}

impl Schema {
    /// `None` for an object that describes no AWX spec.
    pub fn from_crd(crd: &Value) -> Option<Self> {
        let versions = crd["spec"]["versions"].as_array()?;
        let version = versions.iter().find(|version| version["name"] == operator::API_VERSION)?;
        let spec = version["schema"]["openAPIV3Schema"]["properties"].get("spec")?;
        let operator_drains =
            spec["properties"].get(operator::DRAIN_TIMEOUT).is_some_and(|field| !is_ours(field));
        Some(Self { operator_drains, ..Self::with_own_fields(Shape::read(spec)) })
    }

    /// A stock CRD lacks the guard's fields only until the guard sees it.
    pub(super) fn with_own_fields(mut spec: Shape) -> Self {
        if let Shape::Map { fields, .. } = &mut spec {
            fields.insert(operator::DRAIN_TIMEOUT.to_owned(), Shape::Integer);
            fields.insert(operator::BACKUP.to_owned(), Shape::Boolean);
            fields.entry(operator::IPV6_DISABLED.to_owned()).or_insert(Shape::Boolean);
            fields.extend(Role::ALL.map(|role| (role.template_field().to_owned(), Shape::open_map())));
        }
        Self { spec, operator_drains: false }
    }
}

impl Shape {
    pub fn open_map() -> Self {
        Self::Map { fields: BTreeMap::new(), others: Some(Box::new(Self::Any)) }
    }

    /// Whether it is a map, or a list of maps, that names this field.
    pub fn has_field(&self, name: &str) -> bool {
        match self {
            Self::Map { fields, .. } => fields.contains_key(name),
            Self::List(item) => item.has_field(name),
            _ => false,
        }
    }

    pub fn read(schema: &Value) -> Self {
        let is_map = schema.get("type").is_none() && schema.get("properties").is_some();
        match if is_map { Some("object") } else { schema["type"].as_str() } {
            Some("string") => serde_json::from_value(schema["enum"].clone()).map_or(Self::Text, Self::OneOf),
            Some("boolean") => Self::Boolean,
            Some("integer") => Self::Integer,
            Some("number") => Self::Number,
            Some("array") => Self::List(Box::new(Self::read(&schema["items"]))),
            Some("object") => {
                let properties = schema["properties"].as_object().into_iter().flatten();
                let others = match &schema["additionalProperties"] {
                    others @ (Value::Object(_) | Value::Bool(true)) => Some(Self::read(others)),
                    _ => (schema["x-kubernetes-preserve-unknown-fields"] == true).then_some(Self::Any),
                };
                Self::Map {
                    fields: properties.map(|(name, schema)| (name.clone(), Self::read(schema))).collect(),
                    others: others.map(Box::new),
                }
            }
            _ => Self::Any,
        }
    }
}
