//! Where in a pod template lists merge by key, and which fields exclude each other.

use std::collections::HashMap;

use serde_json::Value;

/// What a value in a pod template is. Anything unknown is `Plain`: its maps merge and its lists are replaced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Template,
    Metadata,
    Labels,
    Annotations,
    Pod,
    Container,
    Variable,
    VariableSource,
    Mount,
    Port,
    Lifecycle,
    /// A probe or a lifecycle hook.
    Handler,
    Resources,
    Amounts,
    Amount,
    Volume,
    EphemeralVolume,
    ClaimTemplate,
    ResourceClaim,
    HostAlias,
    /// A list of strings that merges as a set.
    Set,
    Keyed(&'static Keyed),
    Plain,
}

/// A list whose entries merge one by one.
#[derive(Debug, PartialEq)]
pub struct Keyed {
    pub key: &'static str,
    /// Tells apart entries that share the key.
    pub qualifier: Option<Qualifier>,
    pub entry: Shape,
}

#[derive(Debug, PartialEq)]
pub struct Qualifier {
    field: &'static str,
    default: Option<&'static str>,
}

impl Shape {
    pub fn field(self, name: &str) -> Self {
        match (self, name) {
            (Self::Template | Self::ClaimTemplate, "metadata") => Self::Metadata,
            (Self::Template, "spec") => Self::Pod,
            (Self::Metadata, "labels") | (Self::Pod, "nodeSelector") => Self::Labels,
            (Self::Metadata, "annotations") => Self::Annotations,
            (Self::Metadata, "finalizers") => Self::Set,
            (Self::Metadata, "ownerReferences") => Self::Keyed(const { &Keyed::by("uid", Self::Plain) }),
            (Self::Pod, "containers" | "initContainers" | "ephemeralContainers") => {
                Self::Keyed(const { &Keyed::by("name", Self::Container) })
            }
            (Self::Pod, "volumes") => Self::Keyed(const { &Keyed::by("name", Self::Volume) }),
            (Self::Pod, "resourceClaims") => Self::Keyed(const { &Keyed::by("name", Self::ResourceClaim) }),
            (Self::Pod, "imagePullSecrets" | "schedulingGates") => {
                Self::Keyed(const { &Keyed::by("name", Self::Plain) })
            }
            (Self::Pod, "hostAliases") => Self::Keyed(const { &Keyed::by("ip", Self::HostAlias) }),
            (Self::Pod, "topologySpreadConstraints") => {
                Self::Keyed(const { &Keyed::by("topologyKey", Self::Plain).and("whenUnsatisfiable", None) })
            }
            (Self::Pod | Self::Container, "resources") => Self::Resources,
            (Self::Resources, "requests" | "limits") => Self::Amounts,
            (Self::Amounts, _) => Self::Amount,
            (Self::Container, "env") => Self::Keyed(const { &Keyed::by("name", Self::Variable) }),
            (Self::Container, "volumeMounts") => Self::Keyed(const { &Keyed::by("mountPath", Self::Mount) }),
            (Self::Container, "volumeDevices") => {
                Self::Keyed(const { &Keyed::by("devicePath", Self::Plain) })
            }
            (Self::Container, "ports") => {
                Self::Keyed(const { &Keyed::by("containerPort", Self::Port).and("protocol", Some("TCP")) })
            }
            (Self::Container, "lifecycle") => Self::Lifecycle,
            (Self::Container, "livenessProbe" | "readinessProbe" | "startupProbe")
            | (Self::Lifecycle, "postStart" | "preStop") => Self::Handler,
            (Self::Variable, "valueFrom") => Self::VariableSource,
            (Self::Volume, "ephemeral") => Self::EphemeralVolume,
            (Self::EphemeralVolume, "volumeClaimTemplate") => Self::ClaimTemplate,
            _ => Self::Plain,
        }
    }

    /// Whether a field is one of a group of which Kubernetes allows only one.
    pub fn is_exclusive(self, name: &str, value: &Value) -> bool {
        match self {
            Self::Variable => matches!(name, "value" | "valueFrom"),
            Self::Handler => matches!(name, "exec" | "httpGet" | "tcpSocket" | "grpc" | "sleep"),
            // Sources are not listed, as new ones keep coming.
            Self::Volume | Self::VariableSource => value.is_object(),
            Self::ResourceClaim => matches!(name, "resourceClaimName" | "resourceClaimTemplateName"),
            _ => false,
        }
    }
}

impl Keyed {
    const fn by(key: &'static str, entry: Shape) -> Self {
        Self { key, qualifier: None, entry }
    }

    const fn and(self, field: &'static str, default: Option<&'static str>) -> Self {
        Self { qualifier: Some(Qualifier { field, default }), ..self }
    }

    /// Whether a partial entry means this one.
    pub fn matches(&self, patch: &Value, entry: &Value) -> bool {
        patch[self.key] == entry[self.key]
            && self.qualifier_of(patch).is_none_or(|wanted| self.qualifier_of(entry) == Some(wanted))
    }

    /// An entry's name in records and messages, such as `redis` or `8052/TCP`.
    pub fn id(&self, entry: &Value) -> String {
        let key = &entry[self.key];
        let key = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
        match self.qualifier_of(entry) {
            Some(qualifier) => format!("{key}/{qualifier}"),
            None => key,
        }
    }

    /// A unique id per entry. Kubernetes allows a variable twice: the second is `NAME=2`, which no name can be.
    pub fn ids(&self, entries: &[Value]) -> Vec<String> {
        let mut counts = HashMap::with_capacity(entries.len());
        let unique = |id: String| match *counts.entry(id.clone()).and_modify(|count| *count += 1).or_insert(1)
        {
            1_usize => id,
            count => format!("{id}={count}"),
        };
        entries.iter().map(|entry| self.id(entry)).map(unique).collect()
    }

    /// The entries of what should be a list, by id.
    pub fn index<'a>(&self, list: Option<&'a Value>) -> HashMap<String, &'a Value> {
        let entries = items(list);
        self.ids(entries).into_iter().zip(entries).collect()
    }

    fn qualifier_of<'a>(&self, entry: &'a Value) -> Option<&'a str> {
        let qualifier = self.qualifier.as_ref()?;
        entry[qualifier.field].as_str().filter(|text| !text.is_empty()).or(qualifier.default)
    }
}

/// The entries of what should be a list.
pub fn items(list: Option<&Value>) -> &[Value] {
    list.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
