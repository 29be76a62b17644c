//! An AWX: the rows of its control nodes, its jobs, its backups, and its bad days.

use serde_json::{Value, json};

use super::backups::FakeBackups;
use crate::model::{Ping, Stored};

const TASK_PODS: usize = 2;

#[derive(Clone, Default, PartialEq)]
pub struct FakeAwx {
    /// A row outlives its pod.
    nodes: Vec<Node>,
    pub jobs: u64,
    pub is_failing: bool,
    pub backups: FakeBackups,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub id: u64,
    pub hostname: String,
    pub is_open: bool,
    has_pod: bool,
}

impl FakeAwx {
    /// Those that have a pod.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.has_pod)
    }

    pub fn ping(&self, stored: &Stored) -> Ping {
        let version = stored.web_image_version().unwrap_or_default();
        let row = |node: &Node| json!({"node": node.hostname, "version": version, "capacity": 1});
        let open = Vec::from_iter(self.nodes().filter(|node| node.is_open).map(|node| &node.hostname));
        let ping = json!({
            "version": version, "install_uuid": "0", "instances": self.nodes().map(row).collect::<Value>(),
            "instance_groups": [{"name": "controlplane", "instances": open}],
        });
        serde_json::from_value(ping).unwrap()
    }

    pub fn set_open(&mut self, hostname: &str, is_open: bool) {
        self.nodes.iter_mut().find(|node| node.hostname == hostname).unwrap().is_open = is_open;
    }

    pub fn launch_job(&mut self) {
        if self.nodes().any(|node| node.is_open) {
            self.jobs += 1;
        }
    }

    pub fn stop_task_pods(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.has_pod = false);
        self.jobs = 0;
    }

    /// A new pod has a new name, and takes jobs.
    pub fn start_missing_task_pods(&mut self) {
        while self.nodes().count() < TASK_PODS {
            let id = self.nodes.len() as u64 + 1;
            self.nodes.push(Node { id, hostname: format!("demo-task-{id}"), is_open: true, has_pod: true });
        }
    }

    /// A pod that is restored under its old name finds its row as it was.
    pub fn bring_back(&mut self, nodes: &[Node]) {
        for node in &mut self.nodes {
            node.has_pod = nodes.iter().any(|old| old.id == node.id);
        }
    }
}
