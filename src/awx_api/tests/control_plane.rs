//! Random nodes, taken out and put back by a guard that crashes, on an AWX that loses tasks.

use fastrand::Rng;

use super::*;
use crate::awx_api::control_plane::{ControlPlane, Flags, Group};

fn random_plane(rng: &mut Rng) -> ControlPlane {
    let random_node = |id| Node {
        enabled: rng.u8(..5) > 0,
        managed_by_policy: rng.u8(..5) > 0,
        node_state: Some(if id == 0 || rng.u8(..4) > 0 { "ready" } else { "unavailable" }.into()),
        ..node(id, &format!("task-{id}"))
    };
    let mut nodes: Vec<_> = (0..4).map(random_node).collect();
    nodes.truncate(rng.usize(1..=4));
    nodes[0].enabled = true;
    let listed = nodes.iter().filter(|_| rng.u8(..3) == 0).map(|node| node.hostname.clone());
    let group = Group { policy_instance_list: listed.collect(), policy_instance_percentage: 100 };
    let mut plane = ControlPlane { nodes, group, members: Default::default() };
    run_task(&mut plane);
    plane
}

fn run_task(plane: &mut ControlPlane) {
    let belongs =
        |node: &&Node| node.managed_by_policy || plane.group.policy_instance_list.contains(&node.hostname);
    plane.members = plane.nodes.iter().filter(belongs).map(|node| node.hostname.clone()).collect();
}

fn alive(plane: &ControlPlane) -> impl Iterator<Item = &Node> {
    plane.nodes.iter().filter(|node| node.enabled && node.node_state.as_deref() == Some("ready"))
}

/// In any order. With `is_rough`, some are never sent and some lose their task.
fn carry_out(plane: &mut ControlPlane, mut writes: Vec<Write>, is_rough: bool, rng: &mut Rng) {
    rng.shuffle(&mut writes);
    let managed = |value| Flags::from([(NodeFlag::ManagedByPolicy, value)]);
    let patches = writes.into_iter().flat_map(|write| match write {
        Write::Set(node, flags) => vec![(node.id, flags)],
        Write::Repeat(node) => {
            [true, false].map(|flip| (node.id, managed(node.managed_by_policy ^ flip))).into()
        }
    });
    for (id, flags) in patches.take(if is_rough { rng.usize(..4) } else { usize::MAX }) {
        let worked = alive(plane).next().is_some();
        let node = plane.nodes.iter_mut().find(|node| node.id == id).unwrap();
        node.enabled = *flags.get(&NodeFlag::Enabled).unwrap_or(&node.enabled);
        let managed = *flags.get(&NodeFlag::ManagedByPolicy).unwrap_or(&node.managed_by_policy);
        let starts_task = std::mem::replace(&mut node.managed_by_policy, managed) != managed;
        assert!(alive(plane).next().is_some() || !(worked || starts_task), "AWX answers 500");
        if starts_task && !(is_rough && rng.bool()) {
            run_task(plane);
        }
    }
}

#[test]
fn no_write_breaks_the_api_and_every_node_ends_as_it_was() {
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let mut plane = random_plane(rng);
        let (before, mut nodes) = ((plane.nodes.clone(), plane.members.clone()), Vec::new());
        if rng.u8(..4) == 0 {
            // As release 0.1 left them.
            for node in plane.nodes.iter_mut().filter(|node| node.enabled) {
                node.enabled = false;
                nodes.push(stored(&node.hostname, NodeFlag::Enabled));
            }
        }
        let looks = rng.usize(..20);
        for look in 0..looks {
            let mut next = nodes.clone();
            let writes = plane.take_out(&mut next, |_| true).writes;
            carry_out(&mut plane, writes, look < 10, rng);
            if look >= 10 || rng.bool() {
                nodes = next;
            }
        }
        if looks > 15 {
            let plan = plane.take_out(&mut nodes, |_| true);
            let open = alive(&plane).filter(|node| plane.members.contains(&node.hostname)).count();
            assert_eq!((plan.writes, open), (vec![], usize::from(plan.obstacle.is_some())), "seed {seed}");
            assert_eq!(plane.is_closed(), open == 0, "seed {seed}");
            assert!(open == 0 || alive(&plane).count() == 1, "seed {seed}");
        }
        for look in 0..10 {
            let writes = plane.put_back(&mut nodes).writes;
            carry_out(&mut plane, writes, look < 5, rng);
        }
        assert_eq!((nodes, (plane.nodes, plane.members)), (vec![], before), "seed {seed}");
    }
}
