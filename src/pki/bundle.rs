//! The `caBundle` of the webhook configurations: the only part of them that the guard writes.

use anyhow::Context;
use futures::{Stream, StreamExt, stream};
use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
};
use kube::{
    Api, Client, Resource,
    api::{Patch, PatchParams},
    runtime::{WatchStreamExt, watcher},
};
use serde::de::DeserializeOwned;
use serde_json::json;

/// The name of both configurations.
const NAME: &str = "awx-guard";

/// What every `caBundle` must hold, as PEM.
pub struct Bundle<'a> {
    pub current: &'a str,
    /// Written beside `current`, while a leaf that it signed is still served.
    pub previous: &'a str,
    /// Whether other CAs must go.
    pub exclusive: bool,
}

impl Bundle<'_> {
    fn is_met_by(&self, stored: Option<&ByteString>) -> bool {
        let stored = stored.and_then(|bytes| str::from_utf8(&bytes.0).ok()).unwrap_or_default();
        if self.exclusive {
            stored.trim() == self.current.trim()
        } else {
            stored.contains(self.current.trim()) && stored.contains(self.previous.trim())
        }
    }

    fn text(&self) -> ByteString {
        ByteString(format!("{}\n{}", self.current.trim(), self.previous).into_bytes())
    }
}

pub struct Configurations {
    mutating: Api<MutatingWebhookConfiguration>,
    validating: Api<ValidatingWebhookConfiguration>,
}

impl Configurations {
    pub fn new(client: Client) -> Self {
        Self { mutating: Api::all(client.clone()), validating: Api::all(client) }
    }

    /// Yields whenever one may have changed. A failed watch counts, as changes can hide behind it.
    pub fn changes(&self) -> impl Stream<Item = ()> + use<> {
        let by_name = watcher::Config::default().fields(&format!("metadata.name={NAME}"));
        let mutating = watcher(self.mutating.clone(), by_name.clone()).default_backoff().map(drop);
        let validating = watcher(self.validating.clone(), by_name).default_backoff().map(drop);
        stream::select(mutating, validating).ready_chunks(16).map(drop)
    }

    /// Repairs each configuration that exists.
    pub async fn publish(&self, bundle: &Bundle<'_>) -> anyhow::Result<()> {
        let mutating = repair(&self.mutating, bundle, |stored| {
            stored.webhooks.into_iter().flatten().map(|hook| hook.client_config.ca_bundle).collect()
        });
        let validating = repair(&self.validating, bundle, |stored| {
            stored.webhooks.into_iter().flatten().map(|hook| hook.client_config.ca_bundle).collect()
        });
        let (mutating, validating) = tokio::join!(mutating, validating);
        mutating.and(validating)
    }
}

async fn repair<K>(
    api: &Api<K>,
    bundle: &Bundle<'_>,
    bundles: fn(K) -> Vec<Option<ByteString>>,
) -> anyhow::Result<()>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + std::fmt::Debug,
{
    let kind = K::kind(&());
    let stored = api.get_opt(NAME).await.with_context(|| format!("cannot read {kind} {NAME}"))?;
    // By index: if the list changes meanwhile this fails or sets a neighbour's bundle, and never adds a webhook.
    let operations: Vec<_> = (stored.map(bundles).unwrap_or_default().iter().enumerate())
        .filter(|(_, stored)| !bundle.is_met_by(stored.as_ref()))
        .map(|(index, _)| {
            json!({"op": "add", "path": format!("/webhooks/{index}/clientConfig/caBundle"), "value": bundle.text()})
        })
        .collect();
    if !operations.is_empty() {
        let patch = Patch::<()>::Json(serde_json::from_value(operations.into())?);
        let params = PatchParams { field_manager: Some(NAME.to_owned()), ..PatchParams::default() };
        api.patch(NAME, &params, &patch).await.with_context(|| format!("cannot patch {kind} {NAME}"))?;
        tracing::info!(%kind, "set caBundle");
    }
    Ok(())
}
