//! The certificate that the webhook serves: from files, self-made for localhost, or from a CA in a Secret.

mod authority;
mod bundle;
mod directory;
mod pair;
mod secret;
#[cfg(test)]
mod tests;

use std::{fmt, path::PathBuf, sync::Arc};

use clap::Args;
use futures::future::BoxFuture;
use parking_lot::RwLock;
use rustls::{
    crypto::CryptoProvider,
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};

use self::pair::Pair;
pub use self::{pair::expiry, secret::AUTHORITY_SECRET};
use crate::{
    model::Duration,
    telemetry::{CertificateRole, Metrics},
};

/// The cryptography behind every TLS connection.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds small and static anywhere")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// The flags of `serve` that choose the source.
#[derive(Args)]
pub struct CertificateArgs {
    /// Serve tls.crt and tls.key from this directory, and reload them [default: from the guard's own CA]
    #[arg(long, env = "AWX_GUARD_CERT_DIR", value_name = "DIR")]
    cert_dir: Option<PathBuf>,
    /// For tests: how long a certificate from the guard's own CA lasts
    #[arg(long, env = "AWX_GUARD_CERTIFICATE_LIFETIME", default_value = "90d", hide = true)]
    certificate_lifetime: Duration,
}

impl CertificateArgs {
    /// The files in `--cert-dir`, else the CA in a Secret in `namespace`.
    pub fn in_cluster(
        &self,
        client: kube::Client,
        namespace: &str,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Certificates> {
        let lifetime = std::time::Duration::from_secs(self.certificate_lifetime.as_secs().unsigned_abs());
        match &self.cert_dir {
            Some(dir) => directory::from_dir(dir, metrics),
            None => Ok(secret::from_secret(client, namespace, lifetime, metrics)),
        }
    }

    /// For `--from`: a pair for localhost, kept in `--cert-dir` if that is given.
    pub fn without_cluster(&self, metrics: Arc<Metrics>) -> anyhow::Result<Certificates> {
        directory::for_localhost(self.cert_dir.as_deref(), metrics)
    }
}

/// For a server and its client in one process: a pair for localhost, and its CA's certificate as PEM.
pub fn ephemeral(metrics: Arc<Metrics>) -> anyhow::Result<(Arc<Resolver>, String)> {
    let (ca, leaf) = authority::for_localhost()?;
    let resolver = Resolver::new(metrics);
    resolver.serve(leaf.check(jiff::Timestamp::now())?);
    Ok((resolver, ca))
}

/// A source of certificates.
pub struct Certificates {
    /// For the server.
    pub resolver: Arc<Resolver>,
    /// Keeps the resolver's certificate fresh. Run it for as long as the server; it never ends.
    pub upkeep: BoxFuture<'static, ()>,
}

/// Gives each new connection the current certificate. Open connections are not disturbed by a change.
pub struct Resolver {
    current: RwLock<Option<Arc<CertifiedKey>>>,
    metrics: Arc<Metrics>,
}

impl Resolver {
    fn new(metrics: Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self { current: RwLock::default(), metrics })
    }

    pub fn is_ready(&self) -> bool {
        self.current.read().is_some()
    }

    fn serve(&self, pair: Pair) {
        *self.current.write() = Some(pair.key);
        self.metrics.set_certificate_expiry(CertificateRole::Serving, pair.not_after);
        tracing::info!(expires = %pair.not_after, "serving a new certificate");
    }
}

impl ResolvesServerCert for Resolver {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current.read().clone()
    }
}

impl fmt::Debug for Resolver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resolver").finish_non_exhaustive()
    }
}
