//! The overlay annotation. It is a stored format: every later release must read what this one writes.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::undo::Undo;
use crate::{
    model::{Digest, FieldError, MirroredImages, Mirrors, Role},
    policy::Settings,
};

const VERSION: u32 = 1;

/// Half of what an object's annotations may hold, which leaves room for the operator's own.
pub const MAX_BYTES: usize = 128 * 1024;

/// What goes onto one kind of pod: the partial templates in the order they are merged, and then the mirrors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layers {
    #[serde(rename = "layers")]
    pub(super) templates: Vec<Layer>,
    #[serde(default, skip_serializing_if = "Mirrors::is_empty")]
    pub(super) mirrors: Mirrors,
}

impl From<Vec<Layer>> for Layers {
    fn from(templates: Vec<Layer>) -> Self {
        Self { templates, mirrors: Mirrors::default() }
    }
}

/// A policy's name is left out, so that renaming it rewrites no workload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    Policy(Value),
    Instance(Value),
}

impl Layer {
    pub fn template_mut(&mut self) -> &mut Value {
        match self {
            Self::Policy(template) | Self::Instance(template) => template,
        }
    }

    pub fn template(&self) -> &Value {
        match self {
            Self::Policy(template) | Self::Instance(template) => template,
        }
    }
}

impl Layers {
    /// What an instance's policies and spec ask for.
    pub fn of(settings: &Settings, role: Role) -> Self {
        let policies = settings.policy_templates(role).map(|template| Layer::Policy(template.value.clone()));
        let own = settings.awx.field(role.template_field()).cloned().map(Layer::Instance);
        let says_nothing = |layer: &Layer| match layer.template() {
            Value::Object(fields) => fields.is_empty(),
            other => other.is_null(),
        };
        let templates = policies.chain(own).filter(|layer| !says_nothing(layer)).collect();
        Self { templates, mirrors: settings.mirrors() }
    }

    pub fn only(template: &Value) -> Self {
        Self::default().followed_by(template.clone())
    }

    pub fn only_mirrors(&self) -> Self {
        Self { templates: Vec::new(), mirrors: self.mirrors.valid_ones() }
    }

    /// With one more template, which wins over the others.
    pub fn followed_by(mut self, template: Value) -> Self {
        self.templates.push(Layer::Instance(template));
        self
    }

    /// What a workload carries.
    pub fn recorded(record: Option<&str>) -> Self {
        Record::read(record).map(|record| record.layers).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.templates.is_empty() && self.mirrors.is_empty()
    }

    pub fn has_mirrors(&self) -> bool {
        !self.mirrors.is_empty()
    }

    /// It is stored, so without mirrors it is that of the templates alone.
    pub fn digest(&self) -> Digest {
        if self.mirrors.is_empty() { Digest::of(&self.templates) } else { Digest::of(self) }
    }

    pub fn templates(&self) -> impl Iterator<Item = &Value> {
        self.templates.iter().map(Layer::template)
    }

    /// Whether these templates are those of `all`, or what is left of them when some are taken away.
    pub fn is_part_of(&self, all: &Self) -> bool {
        let mut rest = all.templates.iter();
        self.templates.iter().all(|layer| rest.any(|other| other == layer))
    }
}

/// Whether a workload with this record carries these layers.
pub fn is_current(record: Option<&str>, layers: &Layers) -> bool {
    Layers::recorded(record) == *layers
}

/// A sentence for each entry of a workload's overlay that matched no container.
pub fn skipped(record: Option<&str>) -> Vec<String> {
    Record::read(record).map(|record| record.skipped).unwrap_or_default()
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(rename = "v")]
    version: u32,
    #[serde(flatten)]
    pub layers: Layers,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<Undo>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    #[serde(default, skip_serializing_if = "MirroredImages::is_empty")]
    mirrored: MirroredImages,
}

impl Record {
    pub fn new(layers: Layers, undo: Option<Undo>, skipped: Vec<String>, mirrored: MirroredImages) -> Self {
        Self { version: VERSION, layers, undo, skipped, mirrored }
    }

    /// An annotation that cannot be read counts as none: it must not block the workload's writes.
    pub fn read(annotation: Option<&str>) -> Option<Self> {
        serde_json::from_str(annotation?).ok().filter(|record: &Self| record.version == VERSION)
    }

    pub fn write(&self) -> Result<String, Vec<FieldError>> {
        serde_json::to_string(self).ok().filter(|text| text.len() <= MAX_BYTES).ok_or_else(|| {
            let limit = MAX_BYTES / 1024;
            vec![FieldError::new(
                "spec",
                format!("the pod templates and what they replace exceed {limit} KiB"),
            )]
        })
    }
}
