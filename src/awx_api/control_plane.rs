//! Which writes stop AWX's control nodes from taking jobs, and which put them back.
//!
//! A node is given jobs while it is enabled and in the group `controlplane`. Disabling all of them breaks AWX: its
//! web pods hand their background tasks to a ready, enabled node, and answer 500 if there is none. So a node loses
//! `managed_by_policy` instead, and one such task then takes it out of the group.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::Error;
use crate::model::{
    ControlNode,
    NodeFlag::{self, Enabled, ManagedByPolicy},
};

/// The control nodes at one look.
pub struct ControlPlane {
    pub nodes: Vec<Node>,
    pub(super) group: Group,
    /// The hostnames in the group.
    pub(super) members: BTreeSet<String>,
}

/// A row of AWX's instances.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Node {
    pub(super) id: u64,
    pub(super) hostname: String,
    pub(super) enabled: bool,
    pub(super) managed_by_policy: bool,
    /// AWX has it from 21.7.
    pub(super) node_state: Option<String>,
}

/// Who is to be in the group.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Group {
    /// These, whatever their flags. `awx-manage register_queue` fills it, and the API cannot change it.
    pub policy_instance_list: Vec<String>,
    /// And this share of the managed nodes. Each task pod sets it to 100 as it starts.
    pub policy_instance_percentage: u32,
}

pub type Flags = BTreeMap<NodeFlag, bool>;

#[derive(Debug, PartialEq)]
pub enum Write {
    Set(Node, Flags),
    /// The task that changes the group was lost. Only a change of `managed_by_policy` starts another, so it is set
    /// to what the group shows, and back.
    Repeat(Node),
}

pub struct Plan {
    pub writes: Vec<Write>,
    /// What the owner should know is in the way.
    pub obstacle: Option<Error>,
}

impl Node {
    pub(super) fn has(&self, flag: NodeFlag) -> bool {
        match flag {
            Enabled => self.enabled,
            ManagedByPolicy => self.managed_by_policy,
        }
    }

    fn is_ready(&self) -> bool {
        self.node_state.as_deref().is_none_or(|state| state == "ready")
    }

    fn takes_tasks(&self) -> bool {
        self.enabled && self.is_ready()
    }

    fn is_stored_with(&self, flag: NodeFlag, stored: &[ControlNode]) -> bool {
        stored.iter().any(|ours| ours.hostname == self.hostname && ours.turned_off.contains(&flag))
    }
}

impl ControlPlane {
    /// Whether no job can start.
    pub fn is_closed(&self) -> bool {
        // A managed node is in the group, or about to be.
        let is_open = |node: &Node| node.enabled && (node.managed_by_policy || self.is_member(node));
        !self.runs_tasks() || !self.nodes.iter().any(is_open)
    }

    /// Adds to `stored` what has yet to be turned off, and writes only what was in it already. So after a crash at
    /// any point the stored list has all that must be put back.
    pub fn take_out(&self, stored: &mut Vec<ControlNode>, has_pod: impl Fn(&str) -> bool) -> Plan {
        let (known, mut writes) = (stored.clone(), Vec::new());
        let spared = self.spared(&known);
        // A node that its administrator has disabled takes no jobs, and is left alone.
        for node in self.nodes.iter().filter(|node| node.enabled || node.is_stored_with(Enabled, &known)) {
            let flag = self.closing_flag(node, &known).filter(|_| Some(node) != spared);
            note(stored, node, flag, has_pod(&node.hostname));
            if flag.is_some_and(|flag| !node.is_stored_with(flag, &known)) {
                continue;
            }
            let off = flag.filter(|flag| node.has(*flag)).map(|flag| (flag, false));
            let on = (!node.enabled && flag != Some(Enabled)).then_some((Enabled, true));
            writes.extend(self.set(node, off.into_iter().chain(on).collect()));
        }
        let is_late = |node: &&Node| {
            node.enabled && !node.managed_by_policy && self.is_member(node) && !self.stays_in(node, &known)
        };
        let mut plan = self.plan(writes, self.nodes.iter().find(is_late));
        plan.obstacle = spared.map(|node| Error::StaysIn(node.hostname.clone())).or(plan.obstacle);
        plan
    }

    /// Drops from `stored` the nodes that are seen to be back, or gone. It goes by name: a node that has registered
    /// anew has another id.
    pub fn put_back(&self, stored: &mut Vec<ControlNode>) -> Plan {
        let (mut writes, mut late) = (Vec::new(), None);
        stored.retain(|ours| {
            let Some(node) = self.nodes.iter().find(|node| node.hostname == ours.hostname) else {
                return false;
            };
            let off = ours.turned_off.iter().filter(|flag| !node.has(**flag));
            let flags: Flags = off.map(|flag| (*flag, true)).collect();
            let is_missed = ours.turned_off.contains(&ManagedByPolicy)
                && self.group.policy_instance_percentage >= 100
                && !self.is_member(node);
            let is_back = flags.is_empty() && !is_missed;
            late = late.or((!is_back).then_some(node));
            writes.extend(self.set(node, flags));
            !is_back
        });
        if writes.is_empty() && late.is_some() && !self.runs_tasks() {
            return Plan { writes, obstacle: Some(Error::NoReadyNode) };
        }
        self.plan(writes, late)
    }

    /// Any write of `managed_by_policy` starts the task, and one task serves every node.
    fn plan(&self, writes: Vec<Write>, late: Option<&Node>) -> Plan {
        match late.filter(|_| writes.is_empty() && self.runs_tasks()) {
            Some(node) => Plan {
                writes: vec![Write::Repeat(node.clone())],
                obstacle: Some(Error::NotMoved(node.hostname.clone())),
            },
            None => Plan { writes, obstacle: None },
        }
    }

    /// Leaves out what AWX would answer with 500, for want of a node to run the task.
    fn set(&self, node: &Node, mut flags: Flags) -> Option<Write> {
        let will_take_tasks = node.is_ready() && flags.get(&Enabled) == Some(&true);
        if !self.runs_tasks() && !will_take_tasks {
            flags.remove(&ManagedByPolicy);
        }
        (!flags.is_empty()).then(|| Write::Set(node.clone(), flags))
    }

    /// What must be off for the node to take no jobs.
    fn closing_flag(&self, node: &Node, stored: &[ControlNode]) -> Option<NodeFlag> {
        if self.stays_in(node, stored) {
            return Some(Enabled);
        }
        (node.managed_by_policy || node.is_stored_with(ManagedByPolicy, stored)).then_some(ManagedByPolicy)
    }

    /// Whether it is in the group for a reason that the guard cannot change.
    fn stays_in(&self, node: &Node, stored: &[ControlNode]) -> bool {
        self.group.policy_instance_list.contains(&node.hostname)
            || self.is_member(node)
                && !node.managed_by_policy
                && !node.is_stored_with(ManagedByPolicy, stored)
    }

    /// The node that goes on taking jobs, because disabling it too would leave none for AWX's tasks.
    fn spared(&self, stored: &[ControlNode]) -> Option<&Node> {
        if self.nodes.iter().any(|node| node.takes_tasks() && !self.stays_in(node, stored)) {
            return None;
        }
        let ready = self.nodes.iter().filter(|node| node.is_ready() && self.stays_in(node, stored));
        let usable = ready.filter(|node| node.enabled || node.is_stored_with(Enabled, stored));
        usable.min_by_key(|node| !node.enabled)
    }

    fn runs_tasks(&self) -> bool {
        self.nodes.iter().any(Node::takes_tasks)
    }

    fn is_member(&self, node: &Node) -> bool {
        self.members.contains(&node.hostname)
    }
}

/// Brings a node's entry up to date, with `flag` as the one that is to be off.
fn note(stored: &mut Vec<ControlNode>, node: &Node, flag: Option<NodeFlag>, has_pod: bool) {
    if stored.iter().all(|ours| ours.hostname != node.hostname) {
        let (id, hostname) = (node.id, node.hostname.clone());
        stored.push(ControlNode { id, hostname, elsewhere: true, turned_off: BTreeSet::new() });
    }
    for ours in stored.iter_mut().filter(|ours| ours.hostname == node.hostname) {
        ours.id = node.id;
        ours.elsewhere &= !has_pod;
        ours.turned_off.retain(|off| *off != Enabled || !node.enabled);
        ours.turned_off.extend(flag);
    }
    stored.retain(|ours| !ours.turned_off.is_empty());
}
