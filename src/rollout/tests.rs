//! What the simulation's one instance cannot show: order among many, and the stored formats.

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::{
    model::{Awx, AwxRollout, Phase, RolloutStatus, Stored, WaitReason, annotation},
    policy::{Policies, Policy},
};

const NOW: &str = "2027-01-02T12:00:00Z";

/// An instance of the policy `wave`, which runs `version` and has seen 2.19.1 at the door.
fn member(name: &str, wave: &str, version: &str, mut status: Value) -> Stored {
    let metadata = json!({"name": name, "namespace": "awx", "labels": {"wave": wave}});
    let base = json!({"running": {"operatorVersion": version}, "observed": {"operatorVersion": "2.19.1"}});
    json_patch::merge(&mut status, &base);
    Stored {
        awx: Arc::new(Awx::read(&json!({"metadata": metadata, "status": {"version": "24.5.0"}})).unwrap()),
        rollout: Some(Arc::new(AwxRollout::read(&json!({"status": status})))),
        ..Stored::default()
    }
}

fn policies(rollouts: &[(&str, Value)]) -> Policies {
    let policy = |(name, rollout): &(&str, Value)| {
        let mut rollout = rollout.clone();
        json_patch::merge(&mut rollout, &json!({"pin": "defer", "approve": "2.19.1"}));
        let selector = if *name == "all" { json!({}) } else { json!({"matchLabels": {"wave": name}}) };
        Policy::read(&json!({"metadata": {"name": name}, "spec": {"selector": selector, "rollout": rollout}}))
    };
    rollouts.iter().map(policy).collect()
}

fn status_of(first: &Stored, others: &[Stored], policies: &Policies) -> RolloutStatus {
    let waves = Waves::new(policies, others.iter().chain([first]));
    next_step(Instance::new(first, policies, NOW.parse().unwrap()), &waves, Vec::new()).status
}

fn wait_of(others: &[Stored], policies: &Policies) -> Option<(WaitReason, String)> {
    let status = status_of(&member("demo", "production", "2.18.0", json!({})), others, policies);
    assert_eq!(status.rolling.is_some(), status.pending.is_none());
    status.pending.map(|pending| (pending.reason, pending.message))
}

#[test]
fn a_wave_waits_for_every_instance_of_the_one_before_it() {
    let policies =
        policies(&[("staging", json!({})), ("production", json!({"after": ["staging"], "soak": "24h"}))]);
    let staging =
        |version, since: Option<&str>| member("b", "staging", version, json!({"healthySince": since}));
    let (long_ago, lately) = (Some("2027-01-01T12:00:00Z"), Some("2027-01-01T12:00:01Z"));
    let soaked = member("a", "staging", "2.19.1", json!({"healthySince": long_ago}));
    for (other, expected) in [
        (staging("2.19.1", long_ago), None),
        (staging("2.20.0", long_ago), None),
        (staging("2.19.1", lately), Some(WaitReason::Soak)),
        (staging("2.19.1", None), Some(WaitReason::Order)),
        (staging("2.9.0", long_ago), Some(WaitReason::Order)),
        (staging("devel", long_ago), Some(WaitReason::Order)),
    ] {
        assert_eq!(wait_of(&[soaked.clone(), other], &policies).map(|(reason, _)| reason), expected);
    }
}

#[test]
fn an_order_that_cannot_be_met_holds_and_says_so() {
    let after = |name| json!({"after": [name]});
    for (rollouts, word) in [
        (vec![("production", after("stagging"))], "unknown"),
        (vec![("production", after("staging")), ("staging", json!({}))], "empty"),
        (vec![("production", after("staging")), ("staging", after("production"))], "cyclic"),
        (vec![("production", after("production"))], "cyclic"),
    ] {
        let (reason, message) = wait_of(&[], &policies(&rollouts)).unwrap();
        assert!(reason == WaitReason::InvalidPolicy && message.contains(word), "{message}");
    }
    let own_wave = policies(&[("all", after("production")), ("production", json!({}))]);
    assert_eq!(wait_of(&[], &own_wave), None);
}

#[test]
fn draining_rolling_and_stalled_instances_take_a_slot() {
    let policies = policies(&[("production", json!({"maxConcurrent": 2})), ("staging", json!({}))]);
    let in_phase = |name, wave, phase: &str| member(name, wave, "2.18.0", json!({"phase": phase}));
    for (phase, waits) in
        [("Current", false), ("Held", false), ("Draining", true), ("Rolling", true), ("Stalled", true)]
    {
        let others = [
            in_phase("a", "production", "Rolling"),
            in_phase("b", "production", phase),
            in_phase("c", "staging", "Rolling"),
        ];
        assert_eq!(wait_of(&others, &policies).is_some(), waits, "{phase}");
    }
}

/// Clusters hold these, and users' Git holds the id. Add a new file for a new format; never edit this one.
#[test]
fn what_the_first_release_stored_still_means_the_same() {
    let objects: Value = serde_json::from_str(include_str!("stored-0.1.json")).unwrap();
    let (awx, rollout) =
        (Arc::new(Awx::read(&objects["awx"]).unwrap()), AwxRollout::read(&objects["rollout"]));
    assert!(awx.annotation(annotation::RUNNING).is_some());
    let stored = rollout.status.clone().unwrap();

    let with_status = Stored { awx: awx.clone(), rollout: Some(Arc::new(rollout)), ..Stored::default() };
    let next = status_of(&with_status, &[], &Policies::default());
    assert_eq!(next.phase, Some(Phase::Held));
    assert_eq!((&next.running, &next.history), (&stored.running, &stored.history));
    assert_eq!(next.pending.map(|p| (p.id, p.changes)), stored.pending.map(|p| (p.id, p.changes)));

    let from_mirror = status_of(&Stored { awx, ..Stored::default() }, &[], &Policies::default());
    assert_eq!((from_mirror.running, from_mirror.counter), (stored.running, stored.counter));
}
