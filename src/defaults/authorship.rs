//! Tells a value that the user wrote from one that the API server filled in from the CRD's schema.

use serde_json::Value;

use crate::model::{annotation, operator};

pub struct Authorship<'a> {
    /// The manifest of the last client-side apply.
    last_applied: Option<Value>,
    managers: &'a [Value],
}

impl<'a> Authorship<'a> {
    pub fn of(object: &'a Value) -> Self {
        let metadata = &object["metadata"];
        let last_applied = metadata["annotations"][annotation::LAST_APPLIED].as_str();
        Self {
            last_applied: last_applied
                .and_then(|text| serde_json::from_str(text).ok())
                .filter(Value::is_object),
            managers: metadata["managedFields"].as_array().map_or(&[], Vec::as_slice),
        }
    }

    /// True only on evidence: the value is the schema's default, and an applied manifest leaves it out.
    pub fn was_defaulted(&self, field: &str, value: &Value) -> bool {
        let is_applied = self.last_applied.is_some() || self.managers.iter().any(applies_spec);
        is_applied && operator::schema_default(field).as_ref() == Some(value) && !self.was_written(field)
    }

    fn was_written(&self, field: &str) -> bool {
        let key = format!("f:{field}");
        let mut owners =
            self.managers.iter().filter(|manager| !manager["fieldsV1"]["f:spec"][&key].is_null());
        // A client-side apply also owns what the API server filled in for it. Any other owner, such as
        // `kubectl edit`, wrote the field whatever the last manifest says.
        self.last_applied.as_ref().is_some_and(|manifest| !manifest["spec"][field].is_null())
            || owners.any(|owner| !applies_client_side(owner))
    }
}

fn applies_spec(manager: &Value) -> bool {
    manager["operation"] == "Apply" && manager["subresource"].is_null()
}

fn applies_client_side(manager: &Value) -> bool {
    let annotations = &manager["fieldsV1"]["f:metadata"]["f:annotations"];
    manager["operation"] == "Update" && !annotations[format!("f:{}", annotation::LAST_APPLIED)].is_null()
}
