//! The requests of a drain, and how their answers are read.

use futures::{StreamExt, stream};
use hyper::{
    Method, Request, Response, StatusCode,
    body::Bytes,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST, HeaderValue, USER_AGENT},
    http::request::Builder,
};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};

use super::{Error, Result, transport::Transport};
use crate::model::ControlNode;

/// Of 200 rows each, which is the most that AWX gives.
const MOST_PAGES: usize = 25;
/// The job query names each node twice, and nginx refuses a request line past 8 KB.
const NAME_BYTES_PER_QUERY: usize = 3000;
/// A web pod has five workers, and its users need some.
const WRITES_AT_ONCE: usize = 3;

pub struct Client {
    transport: Transport,
    authorization: HeaderValue,
    /// The path of `/api/v2/`.
    root: String,
}

/// A control node, as a row of AWX's instances.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Node {
    pub id: u64,
    pub hostname: String,
    pub enabled: bool,
    /// AWX has it from 21.7.
    node_state: Option<String>,
}

impl Node {
    pub fn is_ready(&self) -> bool {
        self.node_state.as_deref().is_none_or(|state| state == "ready")
    }
}

#[derive(Deserialize)]
pub(super) struct Page<T> {
    pub count: u64,
    next: Option<IgnoredAny>,
    pub results: Vec<T>,
}

#[derive(Deserialize)]
pub(super) struct User {
    is_superuser: bool,
}

#[derive(Deserialize)]
pub(super) struct Ping {
    #[serde(rename = "instances")]
    _instances: Vec<IgnoredAny>,
}

impl Client {
    pub(super) fn new(transport: Transport, prefix: &str, authorization: HeaderValue) -> Result<Self> {
        if !prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-._~%".contains(&byte)) {
            return Err(Error::Prefix);
        }
        let segments = prefix.split('/').filter(|segment| !segment.is_empty()).chain(["api", "v2"]);
        let root = segments.fold("/".to_owned(), |path, segment| path + segment + "/");
        Ok(Self { transport, authorization, root })
    }

    /// Sends no credentials.
    pub async fn ping(&self) -> Result<()> {
        self.send::<Ping>(self.request(Method::GET, "ping/"), None).await.map(drop)
    }

    /// AWX does not refuse a weaker account a list. It leaves out the rows.
    pub async fn require_superuser(&self) -> Result<()> {
        let me: Page<User> = self.get("me/", &[]).await?;
        me.results.first().filter(|user| user.is_superuser).map(drop).ok_or(Error::NotSuperuser)
    }

    /// Checks that the account can disable nodes, and changes nothing.
    pub async fn preflight(&self) -> Result<()> {
        self.require_superuser().await?;
        // A superuser's token may be read-only, and only a write shows that.
        match self.control_nodes().await?.last() {
            Some(node) => self.patch(node, json!({})).await.map(drop),
            None => Ok(()),
        }
    }

    pub async fn control_nodes(&self) -> Result<Vec<Node>> {
        let (mut nodes, mut count) = (Vec::new(), None);
        for number in 1..=MOST_PAGES {
            let number = number.to_string();
            let mut query =
                vec![("node_type__in", "control,hybrid"), ("order_by", "id"), ("page_size", "200")];
            query.extend(count.map(|_| ("page", number.as_str())));
            let page: Page<Node> = self.get("instances/", &query).await?;
            // A row that goes shifts the later ones, and one of them is then on no page.
            if *count.get_or_insert(page.count) != page.count {
                return Err(Error::ListChanged);
            }
            nodes.extend(page.results);
            if page.next.is_none() {
                return Ok(nodes);
            }
        }
        Err(Error::TooLarge)
    }

    /// The jobs that these nodes run or control. Workflows hold no node, and survive a restart.
    pub async fn count_jobs(&self, nodes: &[Node]) -> Result<u64> {
        let longest = nodes.iter().map(|node| node.hostname.len()).max().unwrap_or(0);
        let mut jobs: u64 = 0;
        for batch in nodes.chunks((NAME_BYTES_PER_QUERY / (longest + "%2C".len())).max(1)) {
            let names = batch.iter().map(|node| node.hostname.as_str()).collect::<Vec<_>>().join(",");
            let query = [
                ("status__in", "running,waiting"),
                ("or__controller_node__in", &names),
                ("or__execution_node__in", &names),
                ("order_by", "id"),
                ("page_size", "1"),
            ];
            jobs = jobs.saturating_add(self.get::<Page<IgnoredAny>>("unified_jobs/", &query).await?.count);
        }
        if jobs == 0 {
            self.require_superuser().await?;
        }
        Ok(jobs)
    }

    pub async fn disable(&self, nodes: Vec<Node>) -> Result<()> {
        self.set_all(nodes, false, |_| {}).await
    }

    /// Enables `stored`, and leaves in the list those that may still be disabled. It goes by name: a node
    /// that has registered anew has another id.
    pub(super) async fn restore(&self, stored: &mut Vec<ControlNode>) -> Result<()> {
        let mut disabled = self.control_nodes().await?;
        self.require_superuser().await?;
        disabled.retain(|node| !node.enabled && stored.iter().any(|ours| ours.hostname == node.hostname));
        stored.retain(|ours| disabled.iter().any(|node| node.hostname == ours.hostname));
        self.set_all(disabled, true, |node| stored.retain(|ours| ours.hostname != node.hostname)).await
    }

    /// One node that fails does not stop the others, but an AWX that hangs is not waited for once per node.
    async fn set_all(&self, nodes: Vec<Node>, enabled: bool, mut done: impl FnMut(&Node)) -> Result<()> {
        let mut writes = stream::iter(nodes).map(|node| self.set(node, enabled)).buffered(WRITES_AT_ONCE);
        let mut outcome = Ok(());
        while let Some(result) = writes.next().await {
            match result {
                Ok(node) => done(&node),
                Err(Error::Timeout) => return Err(Error::Timeout),
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    async fn set(&self, node: Node, enabled: bool) -> Result<Node> {
        match self.patch(&node, json!({"enabled": enabled})).await? {
            // AWX answers 200 to a field that it does not know.
            Some(changed) if changed.enabled != enabled => Err(Error::NotApplied(node.hostname)),
            _ => Ok(node),
        }
    }

    /// `None` if a peer has deleted the row meanwhile.
    async fn patch(&self, node: &Node, body: Value) -> Result<Option<Node>> {
        let request = self.authorized(Method::PATCH, &format!("instances/{}/", node.id));
        match self.send(request, Some(body)).await {
            Err(Error::Gone) => Ok(None),
            answer => answer.map(Some),
        }
    }

    async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T> {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let target = if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") };
        self.send(self.authorized(Method::GET, &target), None).await
    }

    fn request(&self, method: Method, target: &str) -> Builder {
        Request::builder()
            .method(method)
            .uri(format!("{}{target}", self.root))
            .header(HOST, self.transport.host())
            .header(ACCEPT, "application/json")
            .header(USER_AGENT, concat!("awx-guard/", env!("CARGO_PKG_VERSION")))
    }

    fn authorized(&self, method: Method, target: &str) -> Builder {
        self.request(method, target).header(AUTHORIZATION, &self.authorization)
    }

    async fn send<T: DeserializeOwned>(&self, request: Builder, body: Option<Value>) -> Result<T> {
        let request = match body {
            Some(body) => request.header(CONTENT_TYPE, "application/json").body(body.to_string().into()),
            None => request.body(Bytes::new().into()),
        };
        let request = request.map_err(|error| Error::Connection(error.to_string()))?;
        read(&self.transport.send(request).await?, &self.root)
    }
}

/// Only a 200 with the expected JSON says anything about AWX.
pub(super) fn read<T: DeserializeOwned>(response: &Response<Bytes>, root: &str) -> Result<T> {
    let media = response.headers().get(CONTENT_TYPE);
    let is_json = media.is_some_and(|media| media.as_bytes().starts_with(b"application/json"));
    match response.status() {
        StatusCode::OK if is_json => serde_json::from_slice(response.body()).map_err(|_| Error::Unreadable),
        StatusCode::OK => Err(Error::Unreadable),
        StatusCode::UNAUTHORIZED => Err(Error::Unauthorized),
        StatusCode::FORBIDDEN => Err(Error::Forbidden),
        StatusCode::NOT_FOUND if is_json => Err(Error::Gone),
        StatusCode::NOT_FOUND => Err(Error::NoApi(root.to_owned())),
        status if status.is_redirection() => Err(Error::Redirect(status)),
        status => Err(Error::Status(status)),
    }
}
