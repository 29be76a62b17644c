//! The object that rules judge, read as the operator reads it.

use std::{borrow::Cow, cell::OnceCell, sync::Arc};

use serde_json::Value;

use super::{
    Input,
    reading::{
        pasted::{self, Pasted},
        settings::{self, Setting},
        unused::{self, Unused},
    },
};
use crate::{
    model::{Awx, Secrets, Workload, is_templated},
    policy::Settings,
    schema::Schema,
};

#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    Write,
    Manifest,
    Stored(&'a [Arc<Workload>]),
}

pub struct Subject<'a> {
    pub awx: &'a Awx,
    pub settings: &'a Settings<'a>,
    pub old: Option<&'a Subject<'a>>,
    pub secrets: Option<&'a Secrets>,
    pub schema: Option<&'a Schema>,
    pub occasion: Occasion<'a>,
    /// The fields that the operator does not read, given the others.
    pub unused: Vec<Unused>,
    pasted: OnceCell<Vec<Pasted>>,
    extra_settings: OnceCell<Vec<Setting>>,
}

impl<'a> Subject<'a> {
    pub fn new(input: &Input<'a>, old: Option<&'a Self>, occasion: Occasion<'a>) -> Self {
        let subject = Self {
            awx: input.settings.awx,
            settings: input.settings,
            old,
            secrets: input.secrets,
            schema: input.schema,
            occasion,
            unused: Vec::new(),
            pasted: OnceCell::new(),
            extra_settings: OnceCell::new(),
        };
        Self { unused: unused::find(&subject), ..subject }
    }

    pub fn name(&self) -> &'a str {
        &self.awx.metadata.name
    }

    /// A field that is written, even if it is empty, and that the operator reads.
    pub fn present(&self, field: &str) -> Option<&'a Value> {
        self.awx.field(field).filter(|_| !self.unused.iter().any(|unused| unused.field == field))
    }

    /// A field that is present and not empty.
    pub fn get(&self, field: &str) -> Option<&'a Value> {
        self.present(field).filter(|value| is_set(value))
    }

    pub fn is_set(&self, field: &str) -> bool {
        self.get(field).is_some()
    }

    /// The text of a field that is set, if it is known.
    pub fn text(&self, field: &str) -> Option<Cow<'a, str>> {
        known_text(self.get(field)?)
    }

    /// Whether a field has this value, in any case.
    pub fn is(&self, field: &str, choice: &str) -> bool {
        self.text(field).is_some_and(|text| text.eq_ignore_ascii_case(choice))
    }

    pub fn is_true(&self, field: &str) -> bool {
        self.get(field) == Some(&Value::Bool(true))
    }

    pub fn items(&self, field: &str) -> &'a [Value] {
        self.get(field).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// The fields that hold YAML, where they are set and their text is known.
    pub fn pasted(&self) -> &[Pasted] {
        self.pasted.get_or_init(|| pasted::read(self))
    }

    pub fn extra_settings(&self) -> &[Setting] {
        self.extra_settings.get_or_init(|| settings::read(self.items("extra_settings")))
    }

    pub fn is_passthrough(&self) -> bool {
        self.is("route_tls_termination_mechanism", "passthrough")
    }

    pub fn is_passthrough_route(&self) -> bool {
        self.is_passthrough() && self.is("ingress_type", "route")
    }

    /// Whether the operator makes the claim for projects itself.
    pub fn has_own_projects_claim(&self) -> bool {
        self.is_true("projects_persistence") && !self.is_set("projects_existing_claim")
    }

    /// Whether its last run was by an operator before 2.13.0, which has another database and other volumes.
    pub fn has_early_operator(&self) -> bool {
        let version = self.awx.operator_version().or_else(|| self.old?.awx.operator_version());
        version.and_then(|version| version.semver()).is_some_and(|v| (v.major, v.minor) < (2, 13))
    }
}

pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty(),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

/// `None` for a template. A number that a file left unquoted reads as its text.
pub fn known_text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) if !is_templated(text) => Some(text.into()),
        Value::Number(number) => Some(number.to_string().into()),
        _ => None,
    }
}
