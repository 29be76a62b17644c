//! Why AWX's state is unknown. These texts go into a status, so none quotes a credential or a body.

use hyper::StatusCode;
use jiff::Timestamp;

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
    #[error(
        "AWX did not accept the credentials (401); so as not to lock the account, they are next tried at {0:.0}, \
         or once their Secret changes"
    )]
    LoginPaused(Timestamp),
    #[error("AWX refused the request (403): the guard needs a superuser, and a token needs write scope")]
    Forbidden,
    #[error("the AWX account is not a superuser, so it can neither take out nodes nor see every job")]
    NotSuperuser,
    #[error("AWX found the request invalid (400)")]
    Invalid,
    #[error("a database migration is pending: AWX redirects (302) to its upgrade page")]
    Migrating,
    #[error("AWX redirects ({}) to {:.200}, and the guard follows no redirect", status.as_u16(), printable(target))]
    Redirect { status: StatusCode, target: String },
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
    #[error("AWX has no instance group controlplane")]
    NoControlPlane,
    #[error("AWX has yet to apply the change of {:.253} to controlplane, and is asked again", printable(.0))]
    NotMoved(String),
    #[error(
        "{:.253} still takes jobs: it cannot be taken out of controlplane, and disabling the last control node \
         would break AWX's API",
        printable(.0)
    )]
    StaysIn(String),
    #[error("no control node is ready and enabled, so AWX cannot change controlplane yet")]
    NoReadyNode,
    #[error("the job template \"{:.200}\" {problem}", printable(name))]
    Template { name: String, problem: &'static str },
}

impl Error {
    /// Whether AWX has answered that it does not do what it was asked.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Invalid | Self::Unauthorized | Self::Forbidden | Self::Gone)
    }
}
