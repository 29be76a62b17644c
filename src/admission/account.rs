//! Whether a request is the operator's.
//!
//! The operator's account can have any name, and a run at the running version changes nothing that would give it
//! away. So the name, the program that sends the write, and what the write does are weighed together.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use super::{Context, Subject, json::Json, workload::WorkloadWrite};
use crate::model::{WorkloadKind, annotation};

/// Under kustomize, Helm and OLM.
const STOCK_ACCOUNT: &str = "awx-operator-controller-manager";
/// What is left of that in a fork, or under another `namePrefix`. Other operators' accounts have it too.
const RENAMED_ACCOUNT: &str = "controller-manager";
/// The field managers of the playbook, which are its Python library's, and of the program that runs it.
const PLAYBOOK: [&str; 3] = ["OpenAPI-Generator", "Swagger-Codegen", "ansible-operator"];
/// Words in the accounts and field managers of what applies or restores other people's manifests.
const TOOLS: [&str; 12] = [
    "argo",
    "argocd",
    "fleet",
    "flux",
    "gitops",
    "helm",
    "kapp",
    "kubectl",
    "kustomize",
    "pulumi",
    "terraform",
    "velero",
];

/// The program that sends a write, as its managed fields show.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sender {
    Playbook,
    Tool,
    Other,
    /// A deletion, a write that changes no field, or a manager's second write to its own fields in one second.
    Unknown,
}

/// What the name of a user says of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recognition {
    /// `--operator-user` names it.
    Listed,
    Stock,
    /// It may be the operator's, so its writes decide.
    Likely,
    /// Only a write of a new version gives it away.
    None,
}

impl Recognition {
    pub fn of(user: &str, listed: &[WildMatch]) -> Self {
        // A list of users replaces every guess from a name.
        match service_account(user).filter(|_| listed.is_empty()) {
            _ if listed.iter().any(|glob| glob.matches(user)) => Self::Listed,
            Some((_, name)) if name.contains(STOCK_ACCOUNT) => Self::Stock,
            Some((_, name)) if name.contains(RENAMED_ACCOUNT) || name.contains("awx-operator") => {
                Self::Likely
            }
            _ => Self::None,
        }
    }
}

impl Context<'_> {
    /// `sets_version`: whether the write sets a new operator version label, which gives away an operator
    /// that runs under any name.
    pub(super) fn is_operator(&self, sets_version: bool) -> bool {
        let user = &self.request.user;
        let recognition = Recognition::of(user, &self.options.operator_users);
        if matches!(recognition, Recognition::Listed | Recognition::Stock) {
            return true;
        }
        let Some((namespace, name)) = service_account(user) else {
            return false;
        };
        let subject = &self.request.subject;
        if is_tool(name) && !name.contains(RENAMED_ACCOUNT) && sender(subject) != Sender::Playbook {
            return false;
        }
        let is_in_run = self.fleet.stored.as_ref().is_some_and(|stored| stored.awx.status.is_run_under_way());
        let has_its_name =
            recognition == Recognition::Likely && (is_in_run || name.contains(RENAMED_ACCOUNT));
        match subject {
            // Taking the operator for a person here would scale AWX to zero, so any account that may be it will do.
            Subject::Workload(write) if write.kind == WorkloadKind::StatefulSet => match sender(subject) {
                Sender::Playbook => true,
                Sender::Tool => false,
                Sender::Unknown if name.contains(RENAMED_ACCOUNT) => true,
                Sender::Other | Sender::Unknown => sets_version || is_in_run || is_applied(write),
            },
            _ if !sets_version && !has_its_name => false,
            _ => match sender(subject) {
                Sender::Playbook => true,
                Sender::Tool | Sender::Other => false,
                Sender::Unknown => {
                    let is_nearby = is_in_run || namespace == self.request.object.namespace;
                    sets_version
                        || is_nearby
                        || matches!(subject, Subject::Awx(write) if !write.changes_spec())
                }
            },
        }
    }
}

/// The namespace and the name, if the user is a ServiceAccount.
pub(super) fn service_account(user: &str) -> Option<(&str, &str)> {
    user.strip_prefix("system:serviceaccount:")?.split_once(':')
}

fn is_tool(name: &str) -> bool {
    name.split(['-', '.']).any(|word| TOOLS.iter().any(|tool| word.eq_ignore_ascii_case(tool)))
}

/// Whether it is a client-side apply of something new, as the operator's writes are.
fn is_applied(write: &WorkloadWrite) -> bool {
    write.new.as_ref().zip(write.old.as_ref()).is_some_and(|(new, old)| {
        !new.annotation(annotation::LAST_APPLIED).is_same(old.annotation(annotation::LAST_APPLIED))
    })
}

/// The API server credits a write to its field manager before it calls a webhook.
fn sender(subject: &Subject) -> Sender {
    let [new, old] = match subject {
        Subject::Awx(write) => [&write.objects.new, &write.objects.old]
            .map(|awx| Vec::deserialize(&awx["metadata"]["managedFields"]).unwrap_or_default()),
        Subject::Workload(write) => {
            [&write.new, &write.old].map(|object| object.as_ref().map(managed_fields).unwrap_or_default())
        }
        _ => return Sender::Unknown,
    };
    // Times are in whole seconds. Within one, the writer is the manager that has gained fields.
    let has_written = |now: &&ManagedFieldsEntry| {
        !old.iter().any(|before: &ManagedFieldsEntry| {
            (&before.manager, &before.operation, &before.time) == (&now.manager, &now.operation, &now.time)
                && before.subresource.is_none()
                && size(before) >= size(now)
        })
    };
    let writers = new.iter().filter(|fields| fields.subresource.is_none()).filter(has_written);
    match writers.max_by_key(|fields| &fields.time).and_then(|fields| fields.manager.as_deref()) {
        None => Sender::Unknown,
        Some(manager) if PLAYBOOK.contains(&manager) => Sender::Playbook,
        Some(manager) if is_tool(manager) => Sender::Tool,
        Some(_) => Sender::Other,
    }
}

pub(super) fn managed_fields(workload: &Json) -> Vec<ManagedFieldsEntry> {
    workload.get("metadata").get("managedFields").parse().unwrap_or_default()
}

fn size(fields: &ManagedFieldsEntry) -> usize {
    fn count(set: &Value) -> usize {
        set.as_object().map_or(0, |set| set.values().map(|below| 1 + count(below)).sum())
    }
    fields.fields_v1.as_ref().map_or(0, |set| count(&set.0))
}
