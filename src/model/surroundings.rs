//! The objects around an instance that the checks of an upgrade look at. None of them is watched: a check asks for
//! what it needs, the caller reads that, and the check runs again.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::Digest;

/// As it is named in a manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
pub enum ObjectKind {
    #[strum(serialize = "AWXBackup")]
    AwxBackup,
    #[strum(serialize = "AWXRestore")]
    AwxRestore,
    CustomResourceDefinition,
    /// Only the operator's own.
    Deployment,
    Job,
    PersistentVolume,
    PersistentVolumeClaim,
    Pod,
    ResourceQuota,
    /// Only its keys `type` and `host`, and a hash of `secret_key`.
    Secret,
    StorageClass,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lookup {
    One(ObjectKind, String),
    All(ObjectKind),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Surroundings {
    /// What a cluster has answered so far.
    Cluster(BTreeMap<Lookup, Answer>),
    /// Files show that an object exists, and never that one does not.
    Files(Arc<[(ObjectKind, Value)]>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Objects(Vec<Value>),
    Forbidden(String),
    Failed(String),
}

/// Why a check cannot tell.
#[derive(Clone, Debug, PartialEq)]
pub enum Unseen {
    NotAsked(Lookup),
    Because(String),
}

impl ObjectKind {
    /// Whether only those in the instance's namespace count.
    pub fn is_nearby(self) -> bool {
        !matches!(
            self,
            Self::CustomResourceDefinition | Self::Deployment | Self::PersistentVolume | Self::StorageClass
        )
    }

    /// What is kept of an object.
    pub fn trim(self, object: Value) -> Value {
        if self != Self::Secret {
            return object;
        }
        let [name, namespace] = ["name", "namespace"].map(|field| &object["metadata"][field]);
        let [kind, host] = ["type", "host"].map(|key| {
            let stored = object["data"][key].as_str();
            let decoded = || String::from_utf8(BASE64_STANDARD.decode(stored?).ok()?).ok();
            // In a file it may be encrypted, or a variable.
            object["stringData"][key]
                .as_str()
                .map(str::to_owned)
                .or_else(decoded)
                .or(stored.map(str::to_owned))
        });
        json!({
            "metadata": {"name": name, "namespace": namespace},
            "stringData": {"type": kind, "host": host},
            "keyHash": object["data"]["secret_key"].as_str().map(|key| Digest::of(&key)),
        })
    }
}

impl Default for Surroundings {
    fn default() -> Self {
        Self::Cluster(BTreeMap::new())
    }
}

impl Surroundings {
    /// `None` if it is known not to exist.
    pub fn one(&self, kind: ObjectKind, namespace: &str, name: &str) -> Result<Option<&Value>, Unseen> {
        match self {
            Self::Cluster(_) => Ok(self.answer(Lookup::One(kind, name.to_owned()))?.first()),
            Self::Files(_) => {
                let found =
                    self.some(kind, namespace)?.into_iter().rfind(|one| one["metadata"]["name"] == name);
                found.map(Some).ok_or_else(|| Unseen::Because(format!("the files have no {kind} {name}")))
            }
        }
    }

    /// Every one that there is.
    pub fn all(&self, kind: ObjectKind) -> Result<&[Value], Unseen> {
        self.answer(Lookup::All(kind))
    }

    /// Those that are known, which in files need not be all.
    pub fn some(&self, kind: ObjectKind, namespace: &str) -> Result<Vec<&Value>, Unseen> {
        let Self::Files(objects) = self else { return Ok(self.all(kind)?.iter().collect()) };
        let is_near = |object: &&Value| !kind.is_nearby() || object["metadata"]["namespace"] == namespace;
        Ok(objects.iter().filter(|(of, _)| *of == kind).map(|(_, object)| object).filter(is_near).collect())
    }

    /// The requests that have failed, each with its error.
    pub fn failures(&self) -> impl Iterator<Item = (ObjectKind, &str)> {
        let answers = if let Self::Cluster(answers) = self { Some(answers) } else { None };
        answers.into_iter().flatten().filter_map(|(Lookup::One(kind, _) | Lookup::All(kind), answer)| {
            match answer {
                Answer::Failed(error) => Some((*kind, error.as_str())),
                Answer::Objects(_) | Answer::Forbidden(_) => None,
            }
        })
    }

    /// Whether a cluster was asked about that kind, and has not told.
    pub fn has_withheld(&self, kind: ObjectKind) -> bool {
        let Self::Cluster(answers) = self else { return false };
        answers.iter().any(|(Lookup::One(asked, _) | Lookup::All(asked), answer)| {
            *asked == kind && !matches!(answer, Answer::Objects(_))
        })
    }

    pub fn is_cluster(&self) -> bool {
        matches!(self, Self::Cluster(_))
    }

    fn answer(&self, lookup: Lookup) -> Result<&[Value], Unseen> {
        match (self, &lookup) {
            (Self::Cluster(answers), _) => match answers.get(&lookup) {
                Some(Answer::Objects(objects)) => Ok(objects),
                Some(Answer::Forbidden(why) | Answer::Failed(why)) => Err(Unseen::Because(why.clone())),
                None => Err(Unseen::NotAsked(lookup)),
            },
            (Self::Files(_), Lookup::One(kind, _) | Lookup::All(kind)) => {
                Err(Unseen::Because(format!("files do not show every {kind} of the cluster")))
            }
        }
    }
}

/// For a check that can do without an answer, once it has asked.
pub fn if_seen<T>(answer: Result<T, Unseen>) -> Result<Option<T>, Lookup> {
    match answer {
        Ok(seen) => Ok(Some(seen)),
        Err(Unseen::Because(_)) => Ok(None),
        Err(Unseen::NotAsked(lookup)) => Err(lookup),
    }
}

impl From<Lookup> for Unseen {
    fn from(lookup: Lookup) -> Self {
        Self::NotAsked(lookup)
    }
}
