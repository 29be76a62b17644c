//! The guard's own certificate authority.

use std::time::SystemTime;

use anyhow::{Context, ensure};
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};

use super::pair::{CERTIFICATE, KEY, Pem};

const LIFETIME: SignedDuration = SignedDuration::from_hours(3650 * 24);
const LOCALHOST_LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);
/// Certificates start this long ago, as the API server's clock may be behind ours.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);
const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

pub struct Authority {
    pub pem: Pem,
    pub not_after: Timestamp,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub fn generate(now: Timestamp) -> anyhow::Result<Self> {
        let mut params = params("awx-guard CA", Vec::new(), now, LIFETIME)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        let key = KeyPair::generate()?;
        Self::load(Pem { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() }, now)
    }

    pub fn load(pem: Pem, now: Timestamp) -> anyhow::Result<Self> {
        let pair = pem.check(now)?;
        ensure!(pair.is_ca, "{CERTIFICATE} is not a CA certificate");
        let key = KeyPair::from_pem(&pem.key).ok().with_context(|| format!("{KEY} is not a PKCS #8 key"))?;
        let issuer = Issuer::from_ca_cert_der(pair.key.end_entity_cert()?, key)?;
        Ok(Self { pem, not_after: pair.not_after, issuer })
    }

    /// A serving certificate with a new key, for `names` and for loopback.
    pub fn issue(&self, names: &[String], now: Timestamp, lifetime: SignedDuration) -> anyhow::Result<Pem> {
        let names = names.iter().cloned().chain(LOOPBACK_NAMES.map(String::from)).collect();
        let mut params = params("awx-guard", names, now, lifetime)?;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok(Pem { certificate: params.signed_by(&key, &self.issuer)?.pem(), key: key.serialize_pem() })
    }
}

/// A new CA's certificate, and the only leaf that it will ever sign.
pub fn for_localhost() -> anyhow::Result<(String, Pem)> {
    let now = Timestamp::now();
    let authority = Authority::generate(now)?;
    let leaf = authority.issue(&[], now, LOCALHOST_LIFETIME)?;
    Ok((authority.pem.certificate, leaf))
}

fn params(
    common_name: &str,
    names: Vec<String>,
    now: Timestamp,
    lifetime: SignedDuration,
) -> anyhow::Result<CertificateParams> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = SystemTime::from(now.checked_sub(CLOCK_SKEW)?).into();
    params.not_after = SystemTime::from(now.checked_add(lifetime)?).into();
    Ok(params)
}
