//! The operator's AWXRestore resource, and the objects that it speaks of.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::{Awx, InstanceKey, Metadata, Object, Secrets, awx::or_default, is_templated};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct AwxRestore {
    pub metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    pub spec: Object,
    status: Value,
}

/// As much of them as can be seen.
#[derive(Clone, Debug, Default)]
pub struct RestoreSight {
    pub backup: BackupSight,
    /// The AWX that the backup is of.
    pub source: Option<Arc<Awx>>,
    /// The AWX that is overwritten.
    pub target: Option<Arc<Awx>>,
    /// Those of [`Self::restored`].
    pub secrets: Option<Secrets>,
}

/// The AWXBackup that a restore names.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum BackupSight {
    #[default]
    Unseen,
    Missing,
    Of(InstanceKey),
}

impl AwxRestore {
    pub fn is_complete(&self) -> bool {
        self.status["restoreComplete"] == true
    }

    /// A field that is neither null nor empty.
    pub fn field(&self, name: &str) -> Option<&Value> {
        self.spec.get(name).filter(|value| !value.is_null() && *value != "")
    }

    /// The text of a field that is set, if it is known.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.field(name)?.as_str().filter(|text| !is_templated(text))
    }

    pub fn backup(&self) -> Option<InstanceKey> {
        let namespace = match self.field("backup_pvc_namespace") {
            Some(_) => self.text("backup_pvc_namespace")?,
            None => &self.metadata.namespace,
        };
        Some(InstanceKey::new(namespace, self.text("backup_name")?))
    }

    pub fn target(&self) -> Option<InstanceKey> {
        Some(InstanceKey::new(&self.metadata.namespace, self.text("deployment_name")?))
    }

    pub fn overrides(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.field("spec_overrides").and_then(Value::as_object).into_iter().flatten()
    }
}

/// The AWX that an AWXBackup or an AWXRestore in this namespace is for.
pub fn named_instance(object: &Value, namespace: &str) -> Option<InstanceKey> {
    Some(InstanceKey::new(namespace, object["spec"]["deployment_name"].as_str()?))
}

impl BackupSight {
    /// `namespace` is the backup's.
    pub fn of(backup: &Value, namespace: &str) -> Self {
        named_instance(backup, namespace).map_or(Self::Unseen, Self::Of)
    }

    pub fn source(&self) -> Option<&InstanceKey> {
        if let Self::Of(source) = self { Some(source) } else { None }
    }
}

impl RestoreSight {
    /// The best guess at the AWX that comes out: the source, else the target, with the overrides on top.
    pub fn restored(&self, restore: &AwxRestore) -> Awx {
        let mut awx = self.source.as_deref().or(self.target.as_deref()).cloned().unwrap_or_else(|| {
            let InstanceKey { namespace, name } = restore.target().unwrap_or_default();
            Awx { metadata: Metadata { namespace, name, ..Metadata::default() }, ..Awx::default() }
        });
        awx.spec.extend(restore.overrides().map(|(field, value)| (field.clone(), value.clone())));
        awx
    }

    /// The restore as policies see it: they select it by its instance's labels, and it waives rules itself.
    pub fn as_selected(&self, restore: &AwxRestore) -> Awx {
        let mut metadata = restore.metadata.clone();
        if let Some(instance) = self.target.as_ref().or(self.source.as_ref()) {
            metadata.labels.clone_from(&instance.metadata.labels);
        }
        Awx { metadata, ..Awx::default() }
    }
}
