//! Requests on plain JSON. Each has a time limit, and an error that says what was asked.

use std::time::Duration;

use kube::{
    Client,
    api::{
        ApiResource, DeleteParams, GetParams, GroupVersionKind, ListParams, Patch, PatchParams, PostParams,
    },
    core::{DynamicObject, Request, Resource, Status, request},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::model::{ObjectKind, WorkloadKind, is_name, operator};

/// Above the API server's limit for one webhook call, which a write may have to wait for twice.
const TIMEOUT: Duration = Duration::from_secs(30);
/// A workload is some 30 KB, and ten times that while it is parsed.
pub(super) const PAGE_SIZE: u32 = 25;
pub const FIELD_MANAGER: &str = "awx-guard";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Awx,
    AwxBackup,
    AwxRestore,
    Policy,
    Rollout,
    Workload(WorkloadKind),
    AccessReview,
    Crd,
    Event,
    Lease,
    Namespace,
    Pod,
    PodTemplate,
    Secret,
    Service,
    MutatingWebhooks,
    ValidatingWebhooks,
    Other(ObjectKind),
}

impl Kind {
    pub(super) fn resource(self) -> ApiResource {
        const ADMISSION: &str = "admissionregistration.k8s.io";
        let (group, version, kind, plural) = match self {
            Self::Awx => (operator::GROUP, operator::API_VERSION, "AWX", "awxs"),
            Self::AwxBackup | Self::Other(ObjectKind::AwxBackup) => {
                (operator::GROUP, operator::API_VERSION, "AWXBackup", "awxbackups")
            }
            Self::AwxRestore | Self::Other(ObjectKind::AwxRestore) => {
                (operator::GROUP, operator::API_VERSION, "AWXRestore", "awxrestores")
            }
            Self::Policy => ("awx-guard.dev", "v1alpha1", "AWXPolicy", "awxpolicies"),
            Self::Rollout => ("awx-guard.dev", "v1alpha1", "AWXRollout", "awxrollouts"),
            Self::Workload(WorkloadKind::Deployment) | Self::Other(ObjectKind::Deployment) => {
                ("apps", "v1", "Deployment", "deployments")
            }
            Self::Workload(WorkloadKind::StatefulSet) => ("apps", "v1", "StatefulSet", "statefulsets"),
            Self::Workload(WorkloadKind::Job) | Self::Other(ObjectKind::Job) => {
                ("batch", "v1", "Job", "jobs")
            }
            Self::Workload(WorkloadKind::CronJob) => ("batch", "v1", "CronJob", "cronjobs"),
            Self::Crd | Self::Other(ObjectKind::CustomResourceDefinition) => {
                ("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions")
            }
            Self::AccessReview => {
                ("authorization.k8s.io", "v1", "SubjectAccessReview", "subjectaccessreviews")
            }
            Self::Event => ("events.k8s.io", "v1", "Event", "events"),
            Self::Lease => ("coordination.k8s.io", "v1", "Lease", "leases"),
            Self::Namespace => ("", "v1", "Namespace", "namespaces"),
            Self::Pod | Self::Other(ObjectKind::Pod) => ("", "v1", "Pod", "pods"),
            Self::PodTemplate => ("", "v1", "PodTemplate", "podtemplates"),
            Self::Secret | Self::Other(ObjectKind::Secret) => ("", "v1", "Secret", "secrets"),
            Self::Service => ("", "v1", "Service", "services"),
            Self::Other(ObjectKind::PersistentVolume) => ("", "v1", "PersistentVolume", "persistentvolumes"),
            Self::Other(ObjectKind::PersistentVolumeClaim) => {
                ("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims")
            }
            Self::Other(ObjectKind::ResourceQuota) => ("", "v1", "ResourceQuota", "resourcequotas"),
            Self::Other(ObjectKind::StorageClass) => {
                ("storage.k8s.io", "v1", "StorageClass", "storageclasses")
            }
            Self::MutatingWebhooks => {
                (ADMISSION, "v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations")
            }
            Self::ValidatingWebhooks => {
                (ADMISSION, "v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations")
            }
        };
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural)
    }
}

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub struct Error {
    action: String,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("{}", .0.message)]
    Answer(Box<Status>),
    #[error("{0}")]
    NoAnswer(String),
}

impl Error {
    /// The API server's answer, if there was one.
    pub fn status(&self) -> Option<&Status> {
        match &self.cause {
            Cause::Answer(status) => Some(status),
            Cause::NoAnswer(_) => None,
        }
    }

    /// What was asked, such as `list pods in awx`.
    pub fn action(&self) -> &str {
        &self.action
    }

    /// Whether the same request would get the same answer.
    pub fn is_refusal(&self) -> bool {
        self.status().is_some_and(|status| matches!(status.code, 400 | 403 | 422))
    }

    pub fn is_not_found(&self) -> bool {
        self.status().is_some_and(|status| status.code == 404)
    }

    /// Whether RBAC or a webhook refused.
    pub fn is_forbidden(&self) -> bool {
        self.status().is_some_and(|status| status.code == 403)
    }

    /// Whether another writer came first.
    pub fn is_conflict(&self) -> bool {
        self.status().is_some_and(|status| status.code == 409)
    }
}

/// One collection: a kind in a namespace, or in all of them.
pub struct Collection<'a> {
    pub(super) client: &'a Client,
    pub(super) kind: Kind,
    pub(super) namespace: Option<&'a str>,
}

type Built = std::result::Result<hyper::Request<Vec<u8>>, request::Error>;

#[derive(Deserialize)]
struct Page {
    items: Vec<Value>,
    metadata: kube::core::ListMeta,
}

impl Collection<'_> {
    pub async fn get(&self, name: &str) -> Result<Option<Value>> {
        if !is_name(name) {
            return Ok(None);
        }
        match self.send("get", name, |url| url.get(name, &GetParams::default())).await {
            Err(error) if error.is_not_found() => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Converts page by page, so that a large fleet is never in memory as JSON. A kind whose CRD is not
    /// installed has no objects.
    pub async fn list<T>(&self, labels: &str, mut read: impl FnMut(Value) -> Option<T>) -> Result<Vec<T>> {
        let mut params = ListParams::default().labels(labels).limit(PAGE_SIZE);
        let mut found = Vec::new();
        loop {
            let page: Page = match self.send("list", "", |url| url.list(&params)).await {
                Err(error) if error.is_not_found() => return Ok(found),
                answer => answer?,
            };
            found.extend(page.items.into_iter().filter_map(&mut read));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(found);
            }
        }
    }

    /// Fills in `apiVersion` and `kind`.
    pub async fn create(&self, mut object: Value, dry_run: bool) -> Result<Value> {
        let resource = self.kind.resource();
        object["apiVersion"] = resource.api_version.into();
        object["kind"] = resource.kind.into();
        let params = PostParams { dry_run, field_manager: Some(FIELD_MANAGER.to_owned()) };
        self.send("create", "", |url| url.create(&params, object.to_string().into_bytes())).await
    }

    /// Sends a JSON merge patch.
    pub async fn patch(&self, name: &str, patch: &Value) -> Result<Value> {
        self.send("patch", name, |url| url.patch(name, &patch_params(), &Patch::Merge(patch))).await
    }

    /// With what it owns, such as a Job's pods. An object that is gone already is no error.
    pub async fn delete(&self, name: &str) -> Result<()> {
        match self.send::<Value>("delete", name, |url| url.delete(name, &DeleteParams::background())).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    pub(super) async fn patch_status(&self, name: &str, patch: json_patch::Patch) -> Result<Value> {
        let patch = Patch::<()>::Json(patch);
        self.send("update the status of", name, |url| {
            url.patch_subresource("status", name, &patch_params(), &patch)
        })
        .await
    }

    async fn send<T: DeserializeOwned>(
        &self,
        verb: &str,
        name: &str,
        build: impl FnOnce(Request) -> Built,
    ) -> Result<T> {
        let resource = self.kind.resource();
        let answer = async {
            if !self.namespace.is_none_or(is_name) || !(name.is_empty() || is_name(name)) {
                return Err(Cause::NoAnswer("that is not a valid Kubernetes name".to_owned()));
            }
            let request = build(Request::new(DynamicObject::url_path(&resource, self.namespace)))
                .map_err(|error| Cause::NoAnswer(error.to_string()))?;
            match tokio::time::timeout(TIMEOUT, self.client.request(request)).await {
                Ok(Ok(answer)) => Ok(answer),
                Ok(Err(kube::Error::Api(status))) => Err(Cause::Answer(status)),
                Ok(Err(error)) => Err(Cause::NoAnswer(anyhow::Error::from(error).root_cause().to_string())),
                Err(_) => Err(Cause::NoAnswer("the API server did not answer in time".to_owned())),
            }
        };
        answer.await.map_err(|cause| {
            let what = format!("{verb} {} {name}", resource.plural);
            let place = self.namespace.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
            Error { action: format!("{}{place}", what.trim_end()), cause }
        })
    }
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() }
}
