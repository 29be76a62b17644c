//! Policies as they are stored, which is not always as they should be.

use std::{cmp::Reverse, sync::Arc};

use jiff::Timestamp;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::{Freezes, Schedule};
use crate::{
    model::{
        Awx, FieldError, Freeze, Level, PolicySpec, PolicyStatus, Role, StringMap, Window, annotation,
        selects,
    },
    schema::Schema,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub name: String,
    /// Every field that could be read.
    pub spec: PolicySpec,
    /// Those that could not.
    pub errors: Vec<FieldError>,
    pub status: Option<PolicyStatus>,
    /// The annotation that says who has written its `approve`.
    pub credit: Option<String>,
}

impl Policy {
    /// Leaves out the fields that do not parse instead of the whole policy, which would lift its pins.
    pub fn read(object: &Value) -> Self {
        let mut policy = Self {
            name: object["metadata"]["name"].as_str().unwrap_or_default().to_owned(),
            status: serde_json::from_value(object["status"].clone()).ok(),
            credit: object["metadata"]["annotations"][annotation::APPROVED].as_str().map(str::to_owned),
            ..Self::default()
        };
        let mut spec = object["spec"].clone();
        while !spec.is_null() {
            match serde_path_to_error::deserialize(&spec) {
                Ok(parsed) => return Self { spec: parsed, ..policy },
                Err(error) => {
                    let field = format!("spec.{}", error.path());
                    policy
                        .errors
                        .push(FieldError::new(field.trim_end_matches('.'), error.inner().to_string()));
                    remove_setting(&mut spec, error.path());
                }
            }
        }
        policy
    }

    pub fn windows(&self) -> &[Window] {
        self.spec.rollout.as_ref().and_then(|rollout| rollout.windows.as_deref()).unwrap_or_default()
    }

    pub fn freezes(&self) -> &[Freeze] {
        self.spec.rollout.as_ref().and_then(|rollout| rollout.freezes.as_deref()).unwrap_or_default()
    }

    /// Why it cannot be used, be it for a window, a freeze or a field that does not parse.
    pub fn error(&self, now: Timestamp) -> Option<FieldError> {
        (self.errors.first().cloned())
            .or_else(|| Schedule::parse(self.windows(), now).err())
            .or_else(|| Freezes::errors(self).into_iter().next())
    }

    pub fn template(&self, role: Role) -> Option<&Value> {
        self.spec.pod_templates.as_ref()?.get(role)
    }

    /// Whether it has neither selector, and so is about everything.
    pub fn is_general(&self) -> bool {
        self.spec.selector.is_none() && self.spec.namespace_selector.is_none()
    }

    pub fn rule_level(&self, rule: &str) -> Option<Level> {
        self.spec.rules.as_ref()?.get(rule).copied()
    }

    /// The stronger policy sorts first.
    pub fn rank(&self) -> impl Ord + use<> {
        (Reverse(self.spec.priority.unwrap_or(0)), self.name.clone())
    }

    pub fn selects(&self, awx: &Awx, namespace_labels: &StringMap) -> bool {
        selects(self.spec.namespace_selector.as_ref(), namespace_labels)
            && selects(self.spec.selector.as_ref(), &awx.metadata.labels)
    }
}

/// Removes the field of `spec` or of `spec.rollout` that `path` leads into, or else everything.
fn remove_setting(spec: &mut Value, path: &serde_path_to_error::Path) {
    let mut keys = path.iter().map_while(|segment| match segment {
        Segment::Map { key } => Some(key.as_str()),
        _ => None,
    });
    let removed = match (keys.next(), keys.next()) {
        (Some("rollout"), Some(key)) => {
            spec["rollout"].as_object_mut().and_then(|rollout| rollout.remove(key))
        }
        (Some(key), _) => spec.as_object_mut().and_then(|spec| spec.remove(key)),
        (None, _) => None,
    };
    if removed.is_none() {
        *spec = Value::Null;
    }
}

/// All policies, the strongest first. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policies {
    sorted: Arc<[Policy]>,
    pub(super) operator_drains: bool,
}

impl Policies {
    /// As they apply under the installed AWX CRD, whose `upgrade_drain_timeout` may be the operator's own.
    pub fn under(self, schema: Option<&Schema>) -> Self {
        Self { operator_drains: schema.is_some_and(|schema| schema.operator_drains), ..self }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Policy> {
        self.sorted.iter()
    }

    pub fn selecting(&self, awx: &Awx, namespace_labels: &StringMap) -> impl Iterator<Item = &Policy> {
        self.iter().filter(|policy| policy.selects(awx, namespace_labels))
    }

    /// Whether they say the same as `others` of a namespace. Each comes with the labels that were read beside it.
    pub fn agree(&self, labels: &StringMap, others: &Self, other_labels: &StringMap) -> bool {
        self.sorted == others.sorted && (!self.select_by_namespace() || labels == other_labels)
    }

    /// Whether the labels of a namespace matter.
    pub fn select_by_namespace(&self) -> bool {
        self.iter().any(|policy| policy.spec.namespace_selector.is_some())
    }

    pub fn get(&self, name: &str) -> Option<&Policy> {
        self.iter().find(|policy| policy.name == name)
    }
}

impl FromIterator<Policy> for Policies {
    fn from_iter<I: IntoIterator<Item = Policy>>(policies: I) -> Self {
        let mut policies: Vec<_> = policies.into_iter().collect();
        policies.sort_by_cached_key(Policy::rank);
        Self { sorted: policies.into(), operator_drains: false }
    }
}
