//! Whether the database's Secret has changed since the operator last wrote a Deployment.
//!
//! The operator's checksum cannot say: the LDAP password, the websocket secret and the EE images are in it too. Nor
//! may anything be stored that comes from a password. So this goes by the Secret's managed fields, which tell who
//! wrote the connection's keys, and when. A note of them is kept on each pinned Deployment.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Context, Decision, Fleet, Mode, Options, Request, Subject,
    account::managed_fields,
    json::Json,
    limits,
    workload::{WorkloadWrite, template_value},
};
use crate::{
    model::{Digest, NoticeReason, Pin, WorkloadKind, annotation, operator},
    policy::Settings,
    rollout::Writer,
};

/// The keys that the operator puts into AWX's settings.
const KEYS: [&str; 7] =
    ["host", "port", "database", "username", "password", "sslmode", "target_session_attrs"];

/// What is known of the database's Secret.
#[derive(Default)]
pub enum Database {
    /// It is missing, may not be read, or was not asked for.
    #[default]
    Unread,
    Secret(DatabaseSecret),
    /// Files cannot show that it has changed. They release nothing either, so the answer says what it assumes.
    NoCluster,
}

/// The database's Secret, without anything that depends on its data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DatabaseSecret {
    name: String,
    uid: String,
    created: Timestamp,
    /// The field managers that own one of [`KEYS`], each as `Operation/name`.
    authors: BTreeMap<String, Author>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Author {
    /// When it last changed any field of its own.
    at: Timestamp,
    /// Of the metadata that it owns too, if any: a change to that moves `at` as well.
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Digest>,
}

/// The value of [`annotation::DATABASE`].
#[derive(Default, Serialize, Deserialize)]
struct Note {
    /// The Secret that the pod template's checksum stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    used: Option<DatabaseSecret>,
    /// A later one, found when the checksum had not changed. The run may have read the Secret too early.
    #[serde(skip_serializing_if = "Option::is_none")]
    seen: Option<DatabaseSecret>,
}

impl DatabaseSecret {
    /// The names to try, in the operator's order. None, if the decision on `request` does not depend on it.
    pub fn wanted(request: &Request, fleet: &Fleet, options: &Options) -> Vec<String> {
        let context = Context { request, fleet, options, is_unchecked: false };
        match (&request.subject, &fleet.stored) {
            (Subject::Workload(write), Some(stored))
                if is_pinned(fleet) && is_operators_deployment(write, &context) =>
            {
                let custom = stored.awx.text("postgres_configuration_secret").map(str::to_owned);
                custom
                    .into_iter()
                    .chain([format!("{}-postgres-configuration", write.instance.name)])
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn read(secret: &Value) -> Option<Self> {
        let metadata = ObjectMeta::deserialize(&secret["metadata"]).ok()?;
        let author = |managed: &ManagedFieldsEntry| {
            let fields = &managed.fields_v1.as_ref()?.0;
            // A server-side apply owns the keys of `stringData` under that name.
            let owns = |key| {
                ["f:data", "f:stringData"].iter().any(|map| fields[map][format!("f:{key}")].is_object())
            };
            KEYS.into_iter().any(owns).then_some(())?;
            let id = format!("{}/{}", managed.operation.as_deref()?, managed.manager.as_deref()?);
            let metadata = owned_metadata(&fields["f:metadata"], &secret["metadata"]);
            Some((id, Author { at: managed.time.as_ref()?.0, metadata }))
        };
        Some(Self {
            authors: metadata.managed_fields.iter().flatten().filter_map(author).collect(),
            name: metadata.name?,
            uid: metadata.uid?,
            created: metadata.creation_timestamp?.0,
        })
    }

    fn written_at(&self) -> Timestamp {
        self.authors.values().map(|author| author.at).fold(self.created, Timestamp::max)
    }

    /// Whether it has changed since the operator wrote `deployment`.
    pub(super) fn is_newer_than(&self, deployment: &Json) -> bool {
        match Note::on(deployment).used {
            Some(used) => {
                self.uid != used.uid || self.authors.iter().any(|(id, now)| has_written(id, now, &used))
            }
            // With no note a new label looks the same, but holding a new password would take AWX down.
            None => checksum_written_at(deployment).is_some_and(|written| self.written_at() > written),
        }
    }
}

fn has_written(id: &str, now: &Author, before: &DatabaseSecret) -> bool {
    match before.authors.get(id) {
        Some(then) => now.at != then.at && now.metadata == then.metadata,
        // An update owns only what it has changed. An apply also owns what it repeats beside a new label.
        None => id.starts_with("Update/") || now.metadata.is_none(),
    }
}

/// Annotations count by name alone: kubectl's holds the whole Secret, and other tools keep a hash of it in theirs.
fn owned_metadata(owned: &Value, metadata: &Value) -> Option<Digest> {
    let names = |map: &str| -> Vec<&str> {
        let keys = owned[map].as_object().into_iter().flat_map(|set| set.keys());
        keys.filter_map(|key| Some(key.split_once(':')?.1))
            .filter(|key| *key != annotation::LAST_APPLIED)
            .collect()
    };
    let labels: Vec<_> =
        names("f:labels").into_iter().map(|name| (name, &metadata["labels"][name])).collect();
    let others = ["f:annotations", "f:ownerReferences", "f:finalizers"].map(names);
    (!labels.is_empty() || others.iter().any(|names| !names.is_empty()))
        .then(|| Digest::of(&(labels, others)))
}

/// No earlier than the checksum itself: the time is that of its manager's last write.
fn checksum_written_at(deployment: &Json) -> Option<Timestamp> {
    let path = format!("/f:spec/f:template/f:metadata/f:annotations/f:{}", operator::CREDENTIALS_CHECKSUM);
    let owners = managed_fields(deployment)
        .into_iter()
        .filter(|managed| managed.fields_v1.as_ref().is_some_and(|fields| fields.0.pointer(&path).is_some()));
    owners.filter_map(|managed| Some(managed.time?.0)).max()
}

impl Note {
    fn on(deployment: &Json) -> Self {
        let text = deployment.annotation(annotation::DATABASE).text();
        text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    fn using(secret: &DatabaseSecret) -> Self {
        Self { used: Some(secret.clone()), seen: None }
    }

    /// After a write that leaves the checksum as it is. That clears a changed Secret only the second time.
    fn after_repeat(secret: &DatabaseSecret, old: &Json) -> Self {
        let note = Self::on(old);
        if secret.is_newer_than(old) && note.seen.as_ref() != Some(secret) {
            Self { seen: Some(secret.clone()), ..note }
        } else {
            Self::using(secret)
        }
    }
}

/// Adds the note to the mutation of the operator's write to a Deployment.
pub(super) fn note(write: &WorkloadWrite, context: &Context, mut decision: Decision) -> Decision {
    let Some(new) = write.new.as_ref().filter(|new| new.get("metadata").get("annotations").is_map()) else {
        return decision;
    };
    let (is_pinned, noted) = (is_pinned(context.fleet), new.annotation(annotation::DATABASE).text());
    if context.options.mode == Mode::Warn
        || !is_pinned && noted.is_none()
        || !is_operators_deployment(write, context)
    {
        return decision;
    }
    // No cache has Secrets.
    decision.is_routine &= !is_pinned;
    let repeated =
        write.old.as_ref().filter(|old| !write.changes_template() || checksum(old) == checksum(new));
    let note = match (&context.fleet.database, repeated) {
        // A run that has nothing to do writes nothing.
        (Database::Secret(secret), Some(old)) if noted.is_none() && !secret.is_newer_than(old) => {
            return decision;
        }
        (Database::Secret(secret), Some(old)) => Some(Note::after_repeat(secret, old)),
        (Database::Secret(secret), None) => Some(Note::using(secret)),
        (Database::Unread, Some(_)) | (Database::NoCluster, _) => return decision,
        // The note would be of an earlier checksum.
        (Database::Unread, None) => None,
    };
    let text =
        note.filter(|_| limits::has_room_for_a_note(new)).and_then(|note| serde_json::to_string(&note).ok());
    if text.as_deref() != noted.as_deref() {
        decision.set(&["metadata", "annotations", annotation::DATABASE], text.map(Value::from));
    }
    decision
}

/// The answer to a write that restarts a pinned Deployment for the Secret's sake.
pub(super) fn announce_restart(write: &WorkloadWrite, database: &Database) -> Decision {
    let restarts = format!("Deployment {} restarts in spite of the pin", write.name);
    let mut decision = Decision::default();
    match database {
        // The time makes each change an Event of its own.
        Database::Secret(secret) => decision.notices.push(NoticeReason::CredentialsRotated.saying(format!(
            "{restarts}: the database's Secret {} was changed at {}.",
            secret.name,
            secret.written_at()
        ))),
        Database::NoCluster => decision
            .warnings
            .push(format!("{restarts} only if the database's Secret has changed, which files cannot show.")),
        Database::Unread => {}
    }
    decision
}

fn checksum(deployment: &Json) -> Value {
    template_value(deployment)["metadata"]["annotations"][operator::CREDENTIALS_CHECKSUM].clone()
}

fn is_pinned(fleet: &Fleet) -> bool {
    let mut stored = fleet.stored.iter();
    stored
        .any(|stored| Settings::new(&stored.awx, &fleet.policies, &stored.namespace_labels).pin() != Pin::Off)
}

fn is_operators_deployment(write: &WorkloadWrite, context: &Context) -> bool {
    write.kind == WorkloadKind::Deployment && write.new.is_some() && write.writer(context) == Writer::Operator
}
