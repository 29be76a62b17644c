//! Requests to one AWX, and how their answers are read.

use hyper::{
    Method, Request, Response, StatusCode, Uri,
    body::Bytes,
    header::{ACCEPT, CONTENT_TYPE, HOST, LOCATION, USER_AGENT},
    http::request::Builder,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Error, Result, transport::Transport};
use crate::model::Ping;

/// It holds no credentials.
pub struct Connection {
    transport: Transport,
    /// The path of `/api/v2/`.
    pub(super) root: String,
}

impl Connection {
    pub(super) fn new(transport: Transport, prefix: &str) -> Result<Self> {
        if !prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-._~%".contains(&byte)) {
            return Err(Error::Prefix);
        }
        let segments = prefix.split('/').filter(|segment| !segment.is_empty()).chain(["api", "v2"]);
        let root = segments.fold("/".to_owned(), |path, segment| path + segment + "/");
        Ok(Self { transport, root })
    }

    pub async fn ping(&self) -> Result<Ping> {
        self.send(self.request(Method::GET, "ping/"), None).await
    }

    pub(super) fn request(&self, method: Method, target: &str) -> Builder {
        Request::builder()
            .method(method)
            .uri(format!("{}{target}", self.root))
            .header(HOST, self.transport.host())
            .header(ACCEPT, "application/json")
            .header(USER_AGENT, concat!("awx-guard/", env!("CARGO_PKG_VERSION")))
    }

    pub(super) async fn send<T: DeserializeOwned>(&self, request: Builder, body: Option<Value>) -> Result<T> {
        let request = match body {
            Some(body) => request.header(CONTENT_TYPE, "application/json").body(body.to_string().into()),
            None => request.body(Bytes::new().into()),
        };
        let request = request.map_err(|error| Error::Connection(error.to_string()))?;
        read(&self.transport.send(request).await?, &self.root)
    }
}

/// Only a 200 or 201 with the expected JSON says anything about AWX.
pub(super) fn read<T: DeserializeOwned>(response: &Response<Bytes>, root: &str) -> Result<T> {
    let media = response.headers().get(CONTENT_TYPE);
    let is_json = media.is_some_and(|media| media.as_bytes().starts_with(b"application/json"));
    match response.status() {
        StatusCode::OK | StatusCode::CREATED if is_json => {
            serde_json::from_slice(response.body()).map_err(|_| Error::Unreadable)
        }
        StatusCode::OK | StatusCode::CREATED => Err(Error::Unreadable),
        StatusCode::BAD_REQUEST if is_json => Err(Error::Invalid),
        StatusCode::UNAUTHORIZED => Err(Error::Unauthorized),
        StatusCode::FORBIDDEN => Err(Error::Forbidden),
        StatusCode::NOT_FOUND if is_json => Err(Error::Gone),
        StatusCode::NOT_FOUND => Err(Error::NoApi(root.to_owned())),
        status if status.is_redirection() => Err(redirect(response)),
        status => Err(Error::Status(status)),
    }
}

/// It is never followed, but its target tells a pending migration from a login page or a switch to TLS.
fn redirect(response: &Response<Bytes>) -> Error {
    let status = response.status();
    let Some(target) = response.headers().get(LOCATION).and_then(|to| Uri::try_from(to.as_bytes()).ok())
    else {
        return Error::Status(status);
    };
    if target.path().ends_with("/migrations_notran/") {
        return Error::Migrating;
    }
    // Without its user and its query, which can hold secrets.
    let origin = target.scheme().zip(target.host()).map(|(scheme, host)| format!("{scheme}://{host}"));
    Error::Redirect { status, target: origin.unwrap_or_default() + target.path() }
}
