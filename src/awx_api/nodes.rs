//! The requests of a drain: reading and changing control nodes, and counting their jobs.

use futures::{StreamExt, stream};
use hyper::Method;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{
    Client, Error, Result,
    client::Page,
    control_plane::{ControlPlane, Flags, Group, Node, Write},
};
use crate::model::{CONTROL_PLANE, NodeFlag};

/// Of 200 rows each, which is the most that AWX gives.
const MOST_PAGES: usize = 25;
/// The job query names each node twice, and nginx refuses a request line past 8 KB.
const NAME_BYTES_PER_QUERY: usize = 3000;
/// A web pod has five workers, and its users need some.
const WRITES_AT_ONCE: usize = 3;

impl Client {
    /// A superuser's token may be read-only, and only a write shows that. AWX checks the permission before the
    /// value, so this one is invalid: any other would save the whole row, over a change made at the same moment.
    pub async fn check_may_write(&self) -> Result<()> {
        let Some(node) = self.control_nodes().await?.pop() else { return Ok(()) };
        match self.patch(&node, json!({"enabled": "probe"})).await {
            Err(Error::Invalid) => Ok(()),
            answer => answer.map(drop),
        }
    }

    pub async fn control_plane(&self) -> Result<ControlPlane> {
        let nodes = self.control_nodes().await?;
        let mut groups: Page<Group> = self.get("instance_groups/", &[("name", CONTROL_PLANE)]).await?;
        let group = groups.results.pop().ok_or(Error::NoControlPlane)?;
        let members = self.connection.ping().await?.control_plane().map(str::to_owned).collect();
        Ok(ControlPlane { nodes, group, members })
    }

    pub(super) async fn control_nodes(&self) -> Result<Vec<Node>> {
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
        Ok(jobs)
    }

    /// One node that fails does not stop the others, unless each would hang too, or be another failed login.
    pub async fn write_all(&self, writes: Vec<Write>) -> Result<()> {
        let mut results = stream::iter(writes).map(|write| self.write(write)).buffered(WRITES_AT_ONCE);
        let mut outcome = Ok(());
        while let Some(result) = results.next().await {
            match result {
                Err(Error::Timeout | Error::Unauthorized) => return result,
                Err(_) => outcome = result,
                Ok(()) => {}
            }
        }
        outcome
    }

    async fn write(&self, write: Write) -> Result<()> {
        match write {
            Write::Set(node, flags) => self.set(&node, flags).await,
            Write::Repeat(node) => {
                let managed = |value| Flags::from([(NodeFlag::ManagedByPolicy, value)]);
                self.set(&node, managed(!node.managed_by_policy)).await?;
                self.set(&node, managed(node.managed_by_policy)).await
            }
        }
    }

    async fn set(&self, node: &Node, flags: Flags) -> Result<()> {
        match self.patch(node, json!(flags)).await? {
            // AWX answers 200 to a field that it does not know.
            Some(changed) if flags.iter().any(|(flag, value)| changed.has(*flag) != *value) => {
                Err(Error::NotApplied(node.hostname.clone()))
            }
            _ => Ok(()),
        }
    }

    /// `None` if a peer has deleted the row meanwhile.
    async fn patch(&self, node: &Node, body: Value) -> Result<Option<Node>> {
        match self.send(Method::PATCH, &format!("instances/{}/", node.id), Some(body)).await {
            Err(Error::Gone) => Ok(None),
            answer => answer.map(Some),
        }
    }
}
