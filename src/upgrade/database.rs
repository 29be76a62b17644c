//! Whose the database is, and what the operator names the parts of its own.

use serde_json::Value;

use crate::model::{Awx, Lookup, ObjectKind, Release, Role, Stored, Unseen, Workload, if_seen};

/// The one that has no number in its names.
const FIRST_MAJOR: u32 = 12;

pub enum Database<'a> {
    Managed(Postgres<'a>),
    External,
    Unknown(String),
}

/// A database that the operator runs.
pub struct Postgres<'a> {
    pub major: Option<u32>,
    pub workload: Option<&'a Workload>,
    /// The Secret that the operator takes, if it was seen.
    pub secret: Option<&'a Value>,
}

impl<'a> Database<'a> {
    /// `running` is the release that installed it.
    pub fn of(stored: &'a Stored, running: Option<&Release>) -> Result<Self, Lookup> {
        let (metadata, surroundings) = (&stored.awx.metadata, &stored.surroundings);
        let default = default_secret(&metadata.name);
        let read = |name: &str| surroundings.one(ObjectKind::Secret, &metadata.namespace, name);
        let named = stored.awx.written("postgres_configuration_secret").filter(|name| *name != default);
        let secret = match named.as_deref().map(read) {
            Some(Ok(Some(secret))) => Some(secret),
            // A StatefulSet proves nothing here: the operator leaves it behind when AWX moves to another database.
            Some(Err(Unseen::Because(why))) => return Ok(Self::Unknown(why)),
            Some(Err(Unseen::NotAsked(lookup))) => return Err(lookup),
            Some(Ok(None)) | None => if_seen(read(&default))?.flatten(),
        };
        let sets = stored.workloads.iter().filter(|workload| workload.role == Role::Postgres);
        let sets = sets.filter_map(|set| Some((major_of(set)?, &**set)));
        // During a move there are two, and AWX's data is in the one of the operator that runs.
        let installed = running.map(|release| release.postgres_major);
        let (major, workload) = sets.max_by_key(|(major, _)| (Some(*major) == installed, *major)).unzip();
        let is_external = match secret.map(|secret| secret["stringData"]["type"].as_str().unwrap_or_default())
        {
            Some(kind) if kind.contains(['[', '$', '{', '<']) => {
                return Ok(Self::Unknown("the database's Secret is encrypted, or has a variable".to_owned()));
            }
            Some(kind) => kind != "managed",
            None => workload.is_none() && surroundings.is_cluster() && stored.deployments().next().is_some(),
        };
        Ok(if is_external {
            Self::External
        } else {
            Self::Managed(Postgres { major: major.or(installed), workload, secret })
        })
    }
}

impl Postgres<'_> {
    /// Whether the Secret names the Service of this StatefulSet. `None` if its host was not seen.
    pub fn is_reached_at(&self, stateful_set: &str) -> Option<bool> {
        Some(self.secret?["stringData"]["host"].as_str()?.split('.').next() == Some(stateful_set))
    }

    /// The label by which the operator finds its pod.
    pub fn selector(&self, instance: &str) -> Option<String> {
        Some(format!("app.kubernetes.io/instance={}-{instance}", stem(self.major?)))
    }
}

pub fn default_secret(instance: &str) -> String {
    format!("{instance}-postgres-configuration")
}

/// Its Service has the same name, and its pod that with `-0`.
pub fn stateful_set_of(instance: &str, major: u32) -> String {
    format!("{instance}-{}", stem(major))
}

pub fn claim_of(instance: &str, major: u32) -> String {
    format!("{}-{}-0", stem(major), stateful_set_of(instance, major))
}

/// The spec's, or else the default among these. It is not the old claim's. Empty for a claim without a class.
pub fn class_of_new_claim<'a>(awx: &'a Awx, classes: impl IntoIterator<Item = &'a Value>) -> Option<&'a str> {
    awx.text("postgres_storage_class").or(default_class(classes))
}

pub fn default_class<'a>(classes: impl IntoIterator<Item = &'a Value>) -> Option<&'a str> {
    let is_default = |class: &&Value| {
        ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"]
            .iter()
            .any(|name| class["metadata"]["annotations"][name] == "true")
    };
    let default =
        classes.into_iter().filter(is_default).max_by_key(|it| it["metadata"]["creationTimestamp"].as_str());
    default?["metadata"]["name"].as_str()
}

fn stem(major: u32) -> String {
    if major == FIRST_MAJOR { "postgres".to_owned() } else { format!("postgres-{major}") }
}

pub fn major_of(set: &Workload) -> Option<u32> {
    match set.name.strip_prefix(&set.instance.name)?.strip_prefix("-postgres")? {
        "" => Some(FIRST_MAJOR),
        number => number.strip_prefix('-')?.parse().ok(),
    }
}
