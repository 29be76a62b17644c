//! A certificate with its key, as text and checked.

use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use jiff::Timestamp;
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use x509_parser::certificate::X509Certificate;

/// The names of the two parts, in a directory and in a Secret.
pub const CERTIFICATE: &str = "tls.crt";
pub const KEY: &str = "tls.key";

#[derive(Clone, PartialEq)]
pub struct Pem {
    pub certificate: String,
    pub key: String,
}

/// A certificate that has not expired, and the key that belongs to it.
pub struct Pair {
    pub key: Arc<CertifiedKey>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub is_ca: bool,
}

impl Pem {
    /// The PEM parser's own errors are left out: they quote lines, and a key can be in either part.
    pub fn check(&self, now: Timestamp) -> anyhow::Result<Pair> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(without_bom(&self.certificate))
            .collect::<Result<_, _>>()
            .map_err(|_| anyhow!("{CERTIFICATE} is not complete PEM"))?;
        let first = chain.first().with_context(|| format!("{CERTIFICATE} holds no PEM certificate"))?;
        let (_, first) = x509_parser::parse_x509_certificate(first)
            .with_context(|| format!("{CERTIFICATE} is not an X.509 certificate"))?;
        let not_before =
            Timestamp::from_second(first.validity().not_before.timestamp()).unwrap_or(Timestamp::MIN);
        let not_after = end_of(&first);
        let is_ca = first.is_ca();
        ensure!(now < not_after, "{CERTIFICATE} expired at {not_after}");

        let key = PrivateKeyDer::from_pem_slice(without_bom(&self.key))
            .map_err(|_| anyhow!("{KEY} holds no unencrypted PEM private key"))?;
        let key = CertifiedKey::from_der(chain, key, &super::provider()).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => anyhow!("{KEY} is not the key of {CERTIFICATE}"),
            error => anyhow!("{CERTIFICATE} and {KEY} cannot be used: {error}"),
        })?;
        Ok(Pair { key: Arc::new(key), not_before, not_after, is_ca })
    }
}

/// When the first certificate of a chain expires, or the last of a bundle of CAs. `None` if there is none.
pub fn expiry(pem: &str) -> Option<Timestamp> {
    let mut all = CertificateDer::pem_slice_iter(without_bom(pem)).flatten().filter_map(|der| {
        let (_, certificate) = x509_parser::parse_x509_certificate(&der).ok()?;
        Some((certificate.is_ca(), end_of(&certificate)))
    });
    let (is_bundle, first) = all.next()?;
    Some(all.filter(|_| is_bundle).fold(first, |latest, (_, end)| latest.max(end)))
}

fn end_of(certificate: &X509Certificate) -> Timestamp {
    Timestamp::from_second(certificate.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX)
}

fn without_bom(text: &str) -> &[u8] {
    text.trim_start_matches('\u{feff}').as_bytes()
}
