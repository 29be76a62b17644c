//! Why AWX's state is unknown. These texts go into a status, so none quotes a credential or an answer.

use hyper::StatusCode;

use crate::{cluster, model::printable};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error("the Secret {:.253} {problem}", printable(name))]
    Secret { name: String, problem: &'static str },
    #[error("the Service {name} {problem}")]
    Service { name: String, problem: &'static str },
    #[error("ingress_path is not a plain URL path")]
    Prefix,
    #[error("no web pod is ready")]
    NoWebPod,
    #[error("cannot forward a port to AWX: {0}")]
    PortForward(String),
    #[error("found no way to AWX: by its cluster IP, {direct}; by a port-forward, {cause}")]
    NoRoute { direct: Box<Error>, cause: String },
    #[error("cannot reach AWX: {0}")]
    Connection(String),
    #[error("no TLS connection to AWX; check ca.crt and server-name in the api-secret: {}", printable(.0))]
    Tls(String),
    #[error("AWX did not answer in time")]
    Timeout,
    #[error("AWX's answer is too large")]
    TooLarge,
    #[error("AWX did not accept the credentials (401)")]
    Unauthorized,
    #[error("AWX refused the request (403): the drain needs a superuser, and a token needs write scope")]
    Forbidden,
    #[error("the AWX account is not a superuser, so it can neither disable nodes nor see every job")]
    NotSuperuser,
    #[error("AWX answered with a redirect ({}), as it does while a migration is pending", .0.as_u16())]
    Redirect(StatusCode),
    /// AWX's own 404, unlike that of a wrong path.
    #[error("AWX no longer has what was asked for (404)")]
    Gone,
    #[error("found no AWX API at {0:.200} (404): ingress_path is wrong, or a migration is pending")]
    NoApi(String),
    #[error("AWX answered {0}")]
    Status(StatusCode),
    #[error("the answer is not what AWX's API gives")]
    Unreadable,
    #[error("AWX's list of instances changed while it was read")]
    ListChanged,
    #[error("AWX accepted the change to {:.253} but did not make it", printable(.0))]
    NotApplied(String),
    #[error("the task pod {0} has no ready instance in AWX yet")]
    NotReady(String),
}

impl Error {
    /// Whether it comes from the guard's own setup, and so says nothing about AWX's health.
    pub fn is_misconfiguration(&self) -> bool {
        match self {
            Self::Cluster(error) => error.status().is_some_and(|status| status.is_forbidden()),
            Self::Secret { .. } | Self::Service { .. } | Self::Prefix | Self::Tls(_) => true,
            Self::Unauthorized | Self::Forbidden | Self::NotSuperuser => true,
            _ => false,
        }
    }
}
