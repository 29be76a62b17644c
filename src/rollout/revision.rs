//! What goes into a revision, and how two of them differ.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    model::{Change, Digest, OperatorVersion, Revision, Role, StringMap, operator, without_password},
    policy::Settings,
};

const POLICY_TEMPLATES: &str = "policy.podTemplates.";
const POLICY_MIRRORS: &str = "policy.imageMirrors";

impl Revision {
    pub(super) fn of(settings: &Settings, version: &OperatorVersion) -> Self {
        let awx = settings.awx;
        let (mut fields, mut images) = (BTreeMap::new(), StringMap::new());
        for (name, value) in &awx.spec {
            if value.is_null()
                || !operator::restarts_pods(name)
                || operator::schema_default(name).as_ref() == Some(value)
            {
                continue;
            }
            let field = format!("spec.{name}");
            if let Some(image) = value.as_str().filter(|_| operator::is_image_field(name)) {
                images.insert(field.clone(), without_password(image));
            }
            fields.insert(field, Digest::of(value));
        }
        let copied = awx.field("additional_labels").and_then(Value::as_array).into_iter().flatten();
        for label in copied.filter_map(Value::as_str).filter(|label| *label != operator::VERSION_LABEL) {
            if let Some(value) = awx.metadata.labels.get(label) {
                fields.insert(format!("metadata.labels.{label}"), Digest::of(value));
            }
        }
        for role in Role::ALL.into_iter().filter(|role| role.is_rolled_out()) {
            let templates: Vec<_> = settings.policy_templates(role).map(|template| template.value).collect();
            if !templates.is_empty() {
                fields.insert(format!("{POLICY_TEMPLATES}{role}"), Digest::of(&templates));
            }
        }
        if let Some(mirrors) = Some(settings.mirrors()).filter(|mirrors| !mirrors.is_empty()) {
            fields.insert(POLICY_MIRRORS.to_owned(), Digest::of(&mirrors));
        }
        Self { operator_version: OperatorVersion::default(), revision: None, fields, images }.at(version)
    }

    /// A stored revision, less the fields that this release would have left out of it.
    pub(super) fn by_todays_rules(mut self) -> Self {
        let counts = |name: &str, value: &Digest| {
            operator::restarts_pods(name)
                && operator::schema_default(name).is_none_or(|default| Digest::of(&default) != *value)
        };
        let stored = self.fields.len();
        self.fields.retain(|field, value| field.strip_prefix("spec.").is_none_or(|name| counts(name, value)));
        if self.fields.len() == stored {
            return self;
        }
        self.images.retain(|field, _| self.fields.contains_key(field));
        let version = self.operator_version.clone();
        self.at(&version)
    }

    /// The same settings under another operator.
    pub(super) fn at(self, version: &OperatorVersion) -> Self {
        let revision = Some(Digest::of(&(version, &self.fields)));
        Self { operator_version: version.clone(), revision, ..self }
    }

    /// Equal, as far as the versions are known.
    pub(super) fn matches(&self, other: &Self) -> bool {
        self.operator_version.overlaps(&other.operator_version) && self.fields == other.fields
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.operator_version == other.operator_version && self.fields == other.fields
    }

    /// Whether moving to `target` replaces AWX itself, which no running job survives.
    pub fn is_upgraded_by(&self, target: &Self) -> bool {
        self.operator_version != target.operator_version
            || self.changed(target).any(|field| matches!(field, "spec.image" | "spec.image_version"))
    }

    /// Whether moving to `target` restarts the task pods or their database.
    pub(super) fn loses_jobs_to(&self, target: &Self) -> bool {
        let spares_jobs = |field: &str| match field.strip_prefix(POLICY_TEMPLATES) {
            Some(role) => matches!(role.parse(), Ok(Role::Web | Role::Migration)),
            None => field.strip_prefix("spec.").is_some_and(operator::spares_jobs),
        };
        self.is_upgraded_by(target) || !self.changed(target).all(spares_jobs)
    }

    /// Whether the guard can move to `target` without the operator.
    pub(super) fn differs_only_in_templates(&self, target: &Self) -> bool {
        self.operator_version == target.operator_version && self.changed(target).all(is_template)
    }

    pub(super) fn differs_only_in_policy_templates(&self, target: &Self) -> bool {
        self.operator_version == target.operator_version && self.changed(target).all(is_from_a_policy)
    }

    pub(super) fn has_templates_of(&self, other: &Self) -> bool {
        !self.changed(other).any(is_template)
    }

    pub(super) fn changes_to(&self, target: &Self) -> Vec<Change> {
        let (from, to) = (&self.operator_version, &target.operator_version);
        let operator = (from != to).then(|| Change {
            field: "operator".to_owned(),
            from: Some(from.to_string()),
            to: Some(to.to_string()),
        });
        let fields = self.changed(target).map(|field| Change {
            field: field.to_owned(),
            from: self.images.get(field).cloned(),
            to: target.images.get(field).cloned(),
        });
        operator.into_iter().chain(fields).collect()
    }

    fn changed<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let all: BTreeSet<_> = self.fields.keys().chain(other.fields.keys()).map(String::as_str).collect();
        all.into_iter().filter(|field| self.fields.get(*field) != other.fields.get(*field))
    }
}

/// The changes between two states of an instance for which the operator restarts pods.
pub fn restarts_by_operator(before: &Settings, after: &Settings) -> Vec<Change> {
    let [before, after] = [before, after].map(|it| Revision::of(it, &OperatorVersion::default()));
    before.changes_to(&after).into_iter().filter(|change| !is_template(&change.field)).collect()
}

fn is_from_a_policy(field: &str) -> bool {
    field.starts_with(POLICY_TEMPLATES) || field == POLICY_MIRRORS
}

/// Whether it is part of an overlay, as mirrors are too.
fn is_template(field: &str) -> bool {
    is_from_a_policy(field)
        || Role::ALL.iter().any(|role| field.strip_prefix("spec.") == Some(role.template_field()))
}
