//! The certificate that the webhook serves: from files, self-made for localhost, or from a CA in a Secret.

mod authority;
mod bundle;
mod directory;
mod pair;
mod secret;
#[cfg(test)]
mod tests;

use std::{fmt, sync::Arc};

pub use directory::{for_localhost, from_dir};
use futures::future::BoxFuture;
use parking_lot::RwLock;
use rustls::{
    crypto::CryptoProvider,
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
pub use secret::{LEAF_LIFETIME, from_secret};

use self::pair::Pair;
use crate::telemetry::{CertificateRole, Metrics};

/// The cryptography behind every TLS connection.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds small and static anywhere")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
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
