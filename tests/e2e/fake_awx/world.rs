//! What the fake AWX knows. Tests read and change it directly.

use serde::{Deserialize, Serialize};

#[derive(Default)]
pub struct World {
    /// Of the accounts `admin`, `auditor`, `igadmin` and `nobody`.
    pub password: String,
    /// The `ingress_path`, with no slash at its end.
    pub prefix: String,
    pub nodes: Vec<Node>,
    pub jobs: Vec<Job>,
    pub fault: Option<Fault>,
    pub requests: usize,
    /// Each accepted PATCH: the node, and the `enabled` that it set.
    pub writes: Vec<(String, Option<bool>)>,
    last_id: u64,
}

/// The superuser's tokens.
pub const WRITE_TOKEN: &str = "token-with-write-scope";
pub const READ_TOKEN: &str = "token-with-read-scope";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Migrating,
    BackendDown,
    DatabaseDown,
    Hang,
    /// Answers so many writes. It makes the next one too, and hangs from then on.
    HangAfterWrite {
        answered: usize,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub id: u64,
    pub hostname: String,
    pub node_type: String,
    pub node_state: String,
    pub enabled: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub id: u64,
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub controller_node: Option<String>,
    pub execution_node: Option<String>,
}

impl World {
    pub(super) fn new(password: &str) -> Self {
        Self { password: password.to_owned(), ..Self::default() }
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// A control node's heartbeat. One that has no row gets a new one, enabled.
    pub fn register(&mut self, hostname: &str) {
        if !self.nodes.iter().any(|node| node.hostname == hostname) {
            let (id, hostname) = (self.next_id(), hostname.to_owned());
            self.nodes.push(Node {
                id,
                hostname,
                node_type: "control".into(),
                node_state: "ready".into(),
                enabled: true,
            });
        }
    }

    /// A peer deletes a node's row, and the node's next heartbeat makes another.
    pub fn register_anew(&mut self, hostname: &str) {
        self.nodes.retain(|node| node.hostname != hostname);
        self.register(hostname);
    }

    /// A node's pod is gone. Its row stays, and its jobs fail.
    pub fn lose(&mut self, hostname: &str) {
        self.register(hostname);
        self.node(hostname).node_state = "unavailable".into();
        for job in self.busy_jobs().filter(|job| job.controller_node.as_deref() == Some(hostname)) {
            job.status = "failed".into();
        }
    }

    pub fn node(&mut self, hostname: &str) -> &mut Node {
        self.nodes.iter_mut().find(|node| node.hostname == hostname).unwrap()
    }

    /// The names of the nodes that are alive.
    pub fn ready(&self) -> Vec<String> {
        self.names(|node| node.node_state == "ready")
    }

    pub fn enabled(&self) -> Vec<String> {
        self.names(|node| node.enabled)
    }

    fn names(&self, matches: impl Fn(&Node) -> bool) -> Vec<String> {
        self.nodes.iter().filter(|node| matches(node)).map(|node| node.hostname.clone()).collect()
    }

    /// Starts a job under a node, enabled or not. It runs in a container group, so it has no execution node.
    pub fn start_job(&mut self, controller: &str) {
        self.add_job("job", Some(controller));
    }

    pub fn start_workflow(&mut self) {
        self.add_job("workflow_job", None);
    }

    fn add_job(&mut self, kind: &str, controller: Option<&str>) {
        let (id, controller_node) = (self.next_id(), controller.map(str::to_owned));
        self.jobs.push(Job {
            id,
            kind: kind.into(),
            status: "running".into(),
            controller_node,
            execution_node: None,
        });
    }

    /// The oldest job on a node succeeds.
    pub fn finish_job(&mut self) {
        self.busy_jobs().next().unwrap().status = "successful".into();
    }

    pub fn failed_jobs(&self) -> usize {
        self.jobs.iter().filter(|job| job.status == "failed").count()
    }

    fn busy_jobs(&mut self) -> impl Iterator<Item = &mut Job> {
        self.jobs.iter_mut().filter(|job| job.status == "running" && job.controller_node.is_some())
    }
}
