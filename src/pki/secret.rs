//! One CA in a Secret that all replicas share. Each replica signs a leaf of its own and keeps it in memory.

use std::{collections::BTreeMap, pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use futures::{FutureExt, StreamExt};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Certificates, Resolver,
    authority::Authority,
    bundle::{Bundle, Configurations},
    pair::{CERTIFICATE, KEY, Pem},
};
use crate::telemetry::{CertificateRole, Metrics};

pub const AUTHORITY_SECRET: &str = "awx-guard-ca";
const SERVICE: &str = "awx-guard";
/// A CA is replaced this long before it expires, so that no leaf outlives it.
const CA_RENEWAL: SignedDuration = SignedDuration::from_hours(100 * 24);
/// How long other CAs stay in a `caBundle` after a change of CA, while replicas switch.
const CA_OVERLAP: Duration = Duration::from_secs(60);
/// How long API servers get to see a new `caBundle` before a certificate that needs it is served.
const BUNDLE_DELAY: Duration = Duration::from_secs(5);
const RESYNC: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(2);
/// Also the pace of a tug of war with a tool that keeps resetting `caBundle`.
const PAUSE: Duration = Duration::from_millis(200);
const API_TIMEOUT: Duration = Duration::from_secs(20);

/// Keeps the CA, the `caBundle` of both webhook configurations, and a leaf that is replaced after a third of its
/// `lifetime`. The resolver is ready once the upkeep has reached the API server.
pub fn from_secret(
    client: Client,
    namespace: &str,
    lifetime: Duration,
    metrics: Arc<Metrics>,
) -> Certificates {
    let resolver = Resolver::new(metrics);
    let keeper = Keeper {
        secrets: Api::namespaced(client.clone(), namespace),
        configurations: Configurations::new(client),
        names: vec![format!("{SERVICE}.{namespace}.svc"), format!("{SERVICE}.{namespace}.svc.cluster.local")],
        lifetime,
        resolver: resolver.clone(),
        serving: None,
    };
    Certificates { resolver, upkeep: keeper.run().boxed() }
}

struct Keeper {
    secrets: Api<Secret>,
    configurations: Configurations,
    names: Vec<String>,
    lifetime: Duration,
    resolver: Arc<Resolver>,
    serving: Option<Serving>,
}

/// The CA that signed the leaf in use.
struct Serving {
    authority: Authority,
    since: Instant,
    renew_at: Timestamp,
}

impl Keeper {
    async fn run(mut self) {
        // The Secret needs no watch: a replica that changes the CA also changes the bundles.
        let mut changes = pin!(self.configurations.changes());
        loop {
            let result =
                timeout(API_TIMEOUT, self.reconcile()).await.context("the API server does not answer");
            let mut wait = RESYNC.min(self.lifetime / 6);
            if let Err(error) = result.flatten().and(self.renew_leaf()) {
                tracing::warn!(error = format!("{error:#}"), "cannot keep the certificates; trying again");
                wait = wait.min(RETRY);
            }
            sleep(PAUSE).await;
            let _ = timeout(wait, changes.next()).await;
        }
    }

    /// Makes the API server trust the Secret's CA, and only then serves a leaf signed by it.
    async fn reconcile(&mut self) -> anyhow::Result<()> {
        let authority =
            self.agree_on_authority().await.with_context(|| format!("Secret {AUTHORITY_SECRET}"))?;
        let current = authority.pem.certificate.as_str();
        match &self.serving {
            Some(serving) if serving.authority.pem == authority.pem => {
                let exclusive = serving.since.elapsed() > CA_OVERLAP.min(self.lifetime / 2);
                self.configurations.publish(&Bundle { current, previous: "", exclusive }).await
            }
            Some(serving) => {
                let previous = &serving.authority.pem.certificate;
                self.configurations.publish(&Bundle { current, previous, exclusive: false }).await?;
                sleep(BUNDLE_DELAY).await;
                self.adopt(authority)
            }
            None => {
                // With no certificate there is nothing to lose, and another replica may have published the CA.
                let published =
                    self.configurations.publish(&Bundle { current, previous: "", exclusive: false }).await;
                self.adopt(authority).and(published)
            }
        }
    }

    /// Reads the CA, or stores a new one. Of replicas that store at once the API server lets one win, and the
    /// others read what it stored.
    async fn agree_on_authority(&self) -> anyhow::Result<Authority> {
        loop {
            let now = Timestamp::now();
            let stored = self.secrets.get_opt(AUTHORITY_SECRET).await?;
            let flaw = match stored.as_ref().map(|secret| read_authority(secret, now)) {
                Some(Ok(authority)) => return Ok(authority),
                Some(Err(flaw)) => format!("{flaw:#}"),
                None => "the Secret does not exist".to_owned(),
            };
            let authority = Authority::generate(now)?;
            match self.store(stored, &authority.pem).await {
                Ok(_) => {
                    tracing::info!(secret = AUTHORITY_SECRET, because = flaw, "stored a new CA");
                    return Ok(authority);
                }
                Err(kube::Error::Api(status)) if status.code == 409 => sleep(PAUSE).await,
                Err(error) => return Err(error.into()),
            }
        }
    }

    async fn store(&self, stored: Option<Secret>, pem: &Pem) -> kube::Result<Secret> {
        let parts = [(CERTIFICATE, &pem.certificate), (KEY, &pem.key)];
        let data = parts.map(|(name, text)| (name.to_owned(), ByteString(text.clone().into_bytes())));
        if let Some(mut secret) = stored {
            secret.data.get_or_insert_default().extend(data);
            return self.secrets.replace(AUTHORITY_SECRET, &PostParams::default(), &secret).await;
        }
        let labels = BTreeMap::from([("app.kubernetes.io/name".to_owned(), SERVICE.to_owned())]);
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(AUTHORITY_SECRET.to_owned()),
                labels: Some(labels),
                ..ObjectMeta::default()
            },
            type_: Some("kubernetes.io/tls".to_owned()),
            data: Some(data.into()),
            ..Secret::default()
        };
        self.secrets.create(&PostParams::default(), &secret).await
    }

    fn adopt(&mut self, authority: Authority) -> anyhow::Result<()> {
        self.resolver.metrics.set_certificate_expiry(CertificateRole::Ca, authority.not_after);
        self.serving = Some(Serving { authority, since: Instant::now(), renew_at: Timestamp::MIN });
        self.renew_leaf()
    }

    /// Needs no API server, so it goes on through an outage.
    fn renew_leaf(&mut self) -> anyhow::Result<()> {
        let now = Timestamp::now();
        if let Some(serving) = self.serving.as_mut().filter(|serving| serving.renew_at <= now) {
            let leaf = serving.authority.issue(&self.names, now, self.lifetime.try_into()?)?;
            self.resolver.serve(leaf.check(now)?);
            serving.renew_at = now.checked_add(self.lifetime / 3)?;
        }
        Ok(())
    }
}

fn read_authority(secret: &Secret, now: Timestamp) -> anyhow::Result<Authority> {
    let part = |name| {
        let bytes = secret.data.as_ref().and_then(|data| data.get(name));
        bytes.map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned()).unwrap_or_default()
    };
    let authority = Authority::load(Pem { certificate: part(CERTIFICATE), key: part(KEY) }, now)?;
    ensure!(
        authority.not_after.duration_since(now) > CA_RENEWAL,
        "the CA expires at {}",
        authority.not_after
    );
    Ok(authority)
}
