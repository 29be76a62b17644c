//! An AdmissionReview, and what it is about.

use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use super::{
    bare_pod::NewPod,
    crd,
    credit::{RolloutWrite, User},
    json::Json,
    limits,
    restore::RestoreWrite,
    rollback::ScaleUp,
    size::Size,
    workload::WorkloadWrite,
};
use crate::model::{Awx, FieldError, InstanceKey, Role, StringMap, annotation, operator};

pub(super) const API_VERSION: &str = "admission.k8s.io/v1";

/// The API server takes no object of more than 3 MiB.
const LARGEST_CREATION: usize = 4 << 20;

pub struct Request<'a> {
    pub uid: Cow<'a, str>,
    pub user: Cow<'a, str>,
    pub operation: Operation,
    pub kind: Cow<'a, str>,
    /// The namespace and name of the object itself.
    pub object: InstanceKey,
    pub is_dry_run: bool,
    pub subject: Subject<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

pub enum Subject<'a> {
    Awx(AwxWrite),
    Policy(Write),
    Restore(Box<RestoreWrite>),
    Crd(Write),
    Workload(WorkloadWrite<'a>),
    Pod(NewPod),
    Rollout(RolloutWrite),
    ScaleUp(ScaleUp),
    /// Nothing that the guard judges. The webhook configurations leave most of these out already.
    Exempt,
}

/// An object before and after. Null stands for none.
pub struct Write {
    pub new: Value,
    pub old: Value,
    /// What the write makes too large.
    pub(super) too_large: Vec<FieldError>,
    /// The spec's fields that were too large to read, before or after. A placeholder stands for the value there.
    pub(super) unread: BTreeSet<String>,
    /// Whether the new spec is past the limit, by this write or an earlier one.
    is_oversized: bool,
}

impl Write {
    fn of(new: Option<Json>, old: Option<Json>) -> Result<Self, String> {
        let specs = new.iter().chain(&old).flat_map(|object| object.get("spec").fields());
        Ok(Self {
            too_large: new.iter().flat_map(|new| limits::check(new, old.as_ref())).collect(),
            unread: specs.filter(|(_, value)| value.is_unread()).map(|(name, _)| name.to_owned()).collect(),
            is_oversized: new.as_ref().is_some_and(|new| new.get("spec").size().exceeds(limits::SPEC)),
            new: tree(new, "object")?,
            old: tree(old, "oldObject")?,
        })
    }

    /// The spec's fields that cannot be compared with what they were. On their way back below the limit, they pass.
    pub(super) fn unchecked(&self) -> impl Iterator<Item = &str> {
        self.unread.iter().map(String::as_str).filter(|_| self.is_oversized)
    }
}

pub struct AwxWrite {
    pub objects: Write,
    pub new: Arc<Awx>,
    pub old: Option<Arc<Awx>>,
}

impl AwxWrite {
    pub fn changes_spec(&self) -> bool {
        self.old.as_ref().is_none_or(|old| old.spec != self.new.spec)
    }

    /// Whether all that it changes is the guard's copy of the instance's state.
    pub(super) fn only_copies_state(&self) -> bool {
        let is_copy = |(name, _): &(&String, &String)| *name == annotation::RUNNING;
        self.old.as_ref().is_some_and(|old| {
            let [(copy, others), (old_copy, old_others)]: [(Vec<_>, Vec<_>); 2] =
                [&self.new, old].map(|awx| awx.metadata.annotations.iter().partition(is_copy));
            copy != old_copy
                && others == old_others
                && self.new.metadata.labels == old.metadata.labels
                && !self.changes_spec()
        })
    }

    /// Whether a pin can be judged only with the stored AWX at hand.
    pub fn is_partly_read(&self) -> bool {
        self.old.is_some() && !self.objects.unread.is_empty()
    }

    /// The AWX before the write, or a new one. `stored` is the cluster's, for when the review's will not do.
    pub fn before(&self, stored: Option<Arc<Awx>>) -> Arc<Awx> {
        let reviewed = self.old.as_ref().unwrap_or(&self.new);
        stored
            .filter(|stored| stored.metadata.uid == reviewed.metadata.uid)
            .unwrap_or_else(|| reviewed.clone())
    }

    /// The AWX after a door: `before`, with the labels and annotations that the write changes.
    pub(super) fn after_door(&self, before: &Awx) -> Awx {
        let repeat = |onto: &mut StringMap, old: &StringMap, new: &StringMap| {
            onto.retain(|key, _| new.contains_key(key) || !old.contains_key(key));
            onto.extend(new.clone().into_iter().filter(|(key, value)| old.get(key) != Some(value)));
        };
        let (mut after, old, new) = (before.clone(), self.before(None), &self.new.metadata);
        repeat(&mut after.metadata.labels, &old.metadata.labels, &new.labels);
        repeat(&mut after.metadata.annotations, &old.metadata.annotations, &new.annotations);
        after
    }

    /// The AWX after the write. What it leaves as it is and was not read comes from `before`.
    pub(super) fn after(&self, before: &Awx) -> Cow<'_, Awx> {
        let (mut after, Write { new, old, unread, .. }) = (Cow::Borrowed(&*self.new), &self.objects);
        for field in unread.iter().filter(|field| new["spec"][field] == old["spec"][field]) {
            after.to_mut().spec.extend(before.spec.get(field).map(|value| (field.clone(), value.clone())));
        }
        after
    }

    pub fn changed_templates(&self) -> impl Iterator<Item = Role> {
        Role::ALL.into_iter().filter(|role| {
            let field = role.template_field();
            self.new.field(field) != self.old.as_ref().and_then(|old| old.field(field))
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an AdmissionReview")]
struct Review<'a> {
    #[serde(borrow)]
    api_version: Cow<'a, str>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
    request: Option<Wire<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an admission request")]
struct Wire<'a> {
    #[serde(borrow)]
    uid: Cow<'a, str>,
    kind: GroupKind<'a>,
    sub_resource: Option<String>,
    name: Option<String>,
    namespace: Option<String>,
    operation: Operation,
    #[serde(default)]
    user_info: UserInfo<'a>,
    object: Option<Json<'a>>,
    old_object: Option<Json<'a>>,
    dry_run: Option<bool>,
}

#[derive(Deserialize)]
#[serde(expecting = "a group and a kind")]
struct GroupKind<'a> {
    #[serde(borrow, default)]
    group: Cow<'a, str>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
}

#[derive(Default, Deserialize)]
#[serde(expecting = "a user")]
struct UserInfo<'a> {
    #[serde(borrow, default)]
    username: Cow<'a, str>,
    uid: Option<&'a RawValue>,
    groups: Option<&'a RawValue>,
    extra: Option<&'a RawValue>,
}

impl UserInfo<'_> {
    /// Only a rollback needs more than the name.
    fn in_full(&self) -> User {
        fn read<T: DeserializeOwned>(raw: Option<&RawValue>) -> Option<T> {
            serde_json::from_str(raw?.get()).ok()
        }
        let username = self.username.to_string();
        User { username, uid: read(self.uid), groups: read(self.groups), extra: read(self.extra) }
    }
}

impl<'a> Request<'a> {
    /// The error names the field and the cause.
    pub fn parse(body: &'a [u8]) -> Result<Self, String> {
        let text = std::str::from_utf8(body).map_err(|error| format!("the body is not UTF-8: {error}"))?;
        let review: Review = serde_json::from_str(text).map_err(|error| explain(text, &error))?;
        if review.api_version != API_VERSION || review.kind != "AdmissionReview" {
            return Err(format!("apiVersion and kind must be {API_VERSION} and AdmissionReview"));
        }
        let mut wire = review.request.ok_or("not a valid AdmissionReview: missing field `request`")?;
        let object = wire.key();
        Ok(Self {
            subject: wire.subject(&object, text)?,
            uid: wire.uid,
            user: wire.user_info.username,
            operation: wire.operation,
            kind: wire.kind.kind,
            object,
            is_dry_run: wire.dry_run == Some(true),
        })
    }
}

/// Parses again, slowly, to find the field.
fn explain(text: &str, error: &serde_json::Error) -> String {
    let cause =
        match serde_path_to_error::deserialize::<_, Review>(&mut serde_json::Deserializer::from_str(text)) {
            Err(found) if found.path().iter().len() > 0 => format!(" at {}: {error}", found.path()),
            _ => format!(": {error}"),
        };
    format!("not a valid AdmissionReview{cause:.400}")
}

impl<'a> Wire<'a> {
    /// The deletion of a whole collection has no name, and an object may leave out its namespace.
    fn key(&self) -> InstanceKey {
        let part = |given: &Option<String>, field: &str| {
            let objects = self.object.iter().chain(&self.old_object);
            let found = objects.filter_map(|object| object.get("metadata").get(field).text()).next();
            given.clone().filter(|given| !given.is_empty()).or(found.map(Cow::into_owned)).unwrap_or_default()
        };
        InstanceKey::new(part(&self.namespace, "namespace"), part(&self.name, "name"))
    }

    fn subject(&mut self, key: &InstanceKey, body: &str) -> Result<Subject<'a>, String> {
        if self.is_exempt() {
            return Ok(Subject::Exempt);
        }
        let (mut new, mut old) = match self.operation {
            Operation::Create => (self.object.take(), None),
            Operation::Delete => (None, self.old_object.take()),
            _ => (self.object.take(), self.old_object.take()),
        };
        let is_large = body.len() > Size::READABLE.maps && Size::of_text(body).exceeds(Size::READABLE);
        if is_large {
            old.iter_mut().for_each(|old| old.leave_largest_unread(Json::absent()));
            new.iter_mut().for_each(|new| new.leave_largest_unread(old.as_ref().unwrap_or(Json::absent())));
        }
        let Size { maps, values, .. } = Size::READABLE;
        let too_large = || format!("the review has more than {maps} maps or {values} values");
        let is_delete = self.operation == Operation::Delete;
        let write = |new: Option<Json>, old: Option<Json>| {
            self.require(new.as_ref(), old.as_ref())?;
            if is_large && old.is_none() && body.len() > LARGEST_CREATION {
                return Err(too_large());
            }
            Write::of(new, old)
        };
        Ok(match (self.kind.group.as_ref(), self.kind.kind.as_ref()) {
            (operator::GROUP, "AWX") if !is_delete => Subject::Awx(awx_write(write(new, old)?, key)?),
            (operator::GROUP, "AWXRestore") if !is_delete => {
                RestoreWrite::of(&write(new, old)?, &key.namespace)
                    .map(Box::new)
                    .map_or(Subject::Exempt, Subject::Restore)
            }
            ("awx-guard.dev", "AWXPolicy") if !is_delete => Subject::Policy(write(new, old)?),
            ("apiextensions.k8s.io", "CustomResourceDefinition") if crd::is_guarded(&key.name, is_delete) => {
                // The guard must find its way into the schema, so no part of that can be left unread.
                let write = write(new, old)?;
                if !is_delete && !write.unread.is_empty() {
                    return Err(too_large());
                }
                Subject::Crd(write)
            }
            ("apps" | "batch", kind) => {
                let Ok(kind) = kind.parse() else { return Ok(Subject::Exempt) };
                self.require(new.as_ref(), old.as_ref())?;
                WorkloadWrite::of(kind, key, new, old).map_or(Subject::Exempt, Subject::Workload)
            }
            ("awx-guard.dev", "AWXRollout") => {
                let write = new.map(|new| RolloutWrite::of(&new, old.as_ref(), self.user_info.in_full()));
                write.map_or(Subject::Exempt, Subject::Rollout)
            }
            ("autoscaling", "Scale") => {
                let write = new.zip(old).and_then(|(new, old)| ScaleUp::of(&key.name, &new, &old));
                write.map_or(Subject::Exempt, Subject::ScaleUp)
            }
            ("", "Pod") if self.operation == Operation::Create => {
                let pod = new.and_then(|pod| NewPod::of(&pod, key, &self.user_info.username));
                pod.map_or(Subject::Exempt, Subject::Pod)
            }
            _ => Subject::Exempt,
        })
    }

    fn require(&self, new: Option<&Json>, old: Option<&Json>) -> Result<(), String> {
        let is_object = |json: Option<&Json>| json.is_some_and(Json::is_map);
        let missing = match self.operation {
            Operation::Create | Operation::Update if !is_object(new) => "object",
            Operation::Update if !is_object(old) => "oldObject",
            _ => return Ok(()),
        };
        Err(format!("request.{missing} must be an object in a request to {}", self.operation))
    }

    /// Repeats the match conditions, which older clusters lack. Garbage collection is never held up.
    fn is_exempt(&self) -> bool {
        let user = &self.user_info.username;
        let is_controller = user == "system:kube-controller-manager"
            || user
                .strip_prefix("system:serviceaccount:kube-system:")
                .is_some_and(|name| name == "generic-garbage-collector" || name.ends_with("-controller"));
        let is_being_deleted = |old: &Json| !old.get("metadata").get("deletionTimestamp").is_null();
        // Any account can have such a name, and nobody may sign for another or do without the verb for a rollback.
        let is_spared = is_controller || self.old_object.as_ref().is_some_and(is_being_deleted);
        is_spared && self.kind.group != annotation::DOMAIN
            || self.operation == Operation::Connect
            || self.sub_resource.as_ref().is_some_and(|name| !name.is_empty() && name != "scale")
    }
}

fn tree(object: Option<Json>, field: &str) -> Result<Value, String> {
    object
        .map_or(Ok(Value::Null), |object| object.to_value())
        .map_err(|error| format!("request.{field}: {error}"))
}

fn awx_write(objects: Write, key: &InstanceKey) -> Result<AwxWrite, String> {
    let read = |object: &Value, field: &str| {
        let mut awx: Awx =
            serde_path_to_error::deserialize(object).map_err(|e| format!("request.{field}.{e}"))?;
        awx.metadata.namespace.clone_from(&key.namespace);
        Ok::<_, String>(Arc::new(awx))
    };
    let old = (!objects.old.is_null()).then(|| read(&objects.old, "oldObject")).transpose()?;
    Ok(AwxWrite { new: read(&objects.new, "object")?, old, objects })
}
