//! Certificates for the servers that tests start.

use std::sync::Arc;

use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use super::api::tls_provider;

/// A server's side of TLS for `name`, and its certificate.
pub fn tls_for(name: &str) -> (TlsAcceptor, String) {
    let issued = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(issued.signing_key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(tls_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![issued.cert.der().clone()], key);
    (TlsAcceptor::from(Arc::new(config.unwrap())), issued.cert.pem())
}
