//! kube's `Api` on plain JSON, as the model reads objects. Each request has a time limit.

use std::time::Duration;

use futures::future::{BoxFuture, FutureExt, TryFutureExt};
use kube::api::{Api, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams, TypeMeta};
use serde_json::{Value, json};

use super::{Cluster, Error, Kind, Result, error::Cause};
use crate::model::is_name;

/// Above the API server's limit for one webhook call, which a write may have to wait for twice.
const TIMEOUT: Duration = Duration::from_secs(30);
/// A workload is some 30 KB, and ten times that while it is parsed.
pub(super) const PAGE_SIZE: u32 = 25;
pub const FIELD_MANAGER: &str = "awx-guard";

/// One collection: a kind in a namespace, or in all of them.
pub struct Collection<'a> {
    pub(super) api: Api<DynamicObject>,
    kind: Kind,
    namespace: Option<&'a str>,
}

impl Cluster {
    pub fn api<'a>(&self, kind: Kind, namespace: Option<&'a str>) -> Collection<'a> {
        let api = match namespace {
            Some(namespace) => Api::namespaced_with(self.client(), namespace, &kind.resource()),
            None => Api::all_with(self.client(), &kind.resource()),
        };
        Collection { api, kind, namespace }
    }
}

impl Collection<'_> {
    pub async fn get(&self, name: &str) -> Result<Option<Value>> {
        if !is_name(name) {
            return Ok(None);
        }
        unless_missing(self.send("get", name, self.api.get(name).map_ok(plain).boxed()).await)
    }

    /// Converts page by page, so that a large fleet is never in memory as JSON. A kind whose CRD is not
    /// installed has no objects.
    pub async fn list<T>(&self, labels: &str, mut read: impl FnMut(Value) -> Option<T>) -> Result<Vec<T>> {
        let mut params = ListParams::default().labels(labels).limit(PAGE_SIZE);
        let mut found = Vec::new();
        while let Some(page) = unless_missing(self.send("list", "", self.api.list(&params).boxed()).await)? {
            found.extend(page.items.into_iter().map(plain).filter_map(&mut read));
            let Some(token) = page.metadata.continue_.filter(|token| !token.is_empty()) else { break };
            params.continue_token = Some(token);
        }
        Ok(found)
    }

    /// Finds a few among many, in the API server's own cache. For a list it may decode every object in etcd.
    pub async fn search(&self, labels: &str) -> Result<Vec<Value>> {
        let params = ListParams::default().labels(labels).match_any();
        Ok(self.send("list", "", self.api.list(&params).boxed()).await?.into_iter().map(plain).collect())
    }

    /// Fills in `apiVersion` and `kind`.
    pub async fn create(&self, object: Value, dry_run: bool) -> Result<Value> {
        let params = PostParams { dry_run, field_manager: Some(FIELD_MANAGER.to_owned()) };
        let create = async {
            let (resource, object) = (self.kind.resource(), serde_json::from_value(object));
            let types = Some(TypeMeta { api_version: resource.api_version, kind: resource.kind });
            self.api
                .create(&params, &DynamicObject { types, ..object.map_err(kube::Error::SerdeError)? })
                .await
        };
        self.send("create", "", create.boxed()).await.map(plain)
    }

    /// Sends a JSON merge patch.
    pub async fn patch(&self, name: &str, patch: &Value) -> Result<Value> {
        let (params, patch) = (PatchParams::apply(FIELD_MANAGER), Patch::Merge(patch));
        self.send("patch", name, self.api.patch(name, &params, &patch).boxed()).await.map(plain)
    }

    pub(super) async fn patch_status(&self, name: &str, patch: json_patch::Patch) -> Result<Value> {
        let (params, patch) = (PatchParams::apply(FIELD_MANAGER), Patch::<()>::Json(patch));
        self.send("update the status of", name, self.api.patch_status(name, &params, &patch).boxed())
            .await
            .map(plain)
    }

    /// With what it owns, such as a Job's pods. An object that is gone already is no error.
    pub async fn delete(&self, name: &str) -> Result<()> {
        let params = DeleteParams::background();
        unless_missing(self.send("delete", name, self.api.delete(name, &params).boxed()).await).map(drop)
    }

    async fn send<T>(&self, verb: &str, name: &str, request: BoxFuture<'_, kube::Result<T>>) -> Result<T> {
        let failed = |why: &str| Cause::NoAnswer(why.to_owned());
        // kube puts names into the path as they are.
        let answer = if self.namespace.is_none_or(is_name) && (name.is_empty() || is_name(name)) {
            let answer = tokio::time::timeout(TIMEOUT, request.err_into()).await;
            answer.unwrap_or_else(|_| Err(failed("the API server did not answer in time")))
        } else {
            Err(failed("that is not a valid Kubernetes name"))
        };
        answer.map_err(|cause| {
            let what = format!("{verb} {} {name}", self.kind.resource().plural);
            let place = self.namespace.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
            Error { action: format!("{}{place}", what.trim_end()), cause }
        })
    }
}

pub(super) fn plain(DynamicObject { types, metadata, mut data }: DynamicObject) -> Value {
    data["metadata"] = json!(metadata);
    if let Some(TypeMeta { api_version, kind }) = types {
        (data["apiVersion"], data["kind"]) = (api_version.into(), kind.into());
    }
    data
}

fn unless_missing<T>(answer: Result<T>) -> Result<Option<T>> {
    answer.map(Some).or_else(|error| if error.is_not_found() { Ok(None) } else { Err(error) })
}
