//! What one instance's release depends on among the others: order, soak and slots.
//!
//! Messages name policies and never instances, whose names can belong to other tenants and change often.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::Hash,
};

use jiff::Timestamp;

use super::{stored, wait::Wait};
use crate::{
    model::{InstanceKey, OperatorVersion, Stored, WaitReason},
    policy::{Policies, Policy, Settings, Sourced},
};

/// The instances of each policy, summed up.
#[derive(Clone, Debug, PartialEq)]
pub struct Waves {
    policies: Policies,
    by_policy: BTreeMap<String, Wave>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Wave {
    size: u32,
    slots: BTreeSet<InstanceKey>,
    /// How many run each version.
    versions: HashMap<OperatorVersion, u32>,
    /// How many became healthy at each moment. `None` counts those that are not.
    healthy_since: HashMap<Option<Timestamp>, u32>,
}

impl Wave {
    fn count(&mut self, stored: &Stored, by: i32) {
        let status = stored.status();
        self.size = self.size.saturating_add_signed(by);
        tally(&mut self.healthy_since, status.and_then(|status| status.healthy_since), by);
        if let Some(running) = status.and_then(|status| status.running.as_ref()) {
            tally(&mut self.versions, running.operator_version.clone(), by);
        }
    }

    /// When the last of them became healthy, if all are.
    fn healthy_since(&self) -> Option<Timestamp> {
        *self.healthy_since.keys().max().filter(|_| !self.healthy_since.contains_key(&None))?
    }
}

impl Waves {
    pub fn new<'a>(policies: &Policies, instances: impl IntoIterator<Item = &'a Stored>) -> Self {
        let mut all = Self { policies: policies.clone(), by_policy: BTreeMap::new() };
        instances.into_iter().for_each(|stored| all.add(stored));
        all
    }

    pub fn policies(&self) -> &Policies {
        &self.policies
    }

    pub fn add(&mut self, stored: &Stored) {
        for policy in selecting(&self.policies, stored) {
            let wave = self.by_policy.entry(policy.name.clone()).or_default();
            wave.count(stored, 1);
            wave.slots.extend(takes_a_slot(stored).then(|| stored.awx.key()));
        }
    }

    /// Takes out an instance, as it was when it was added.
    pub fn remove(&mut self, stored: &Stored) {
        for policy in selecting(&self.policies, stored) {
            let Some(wave) = self.by_policy.get_mut(&policy.name) else { continue };
            wave.count(stored, -1);
            wave.slots.remove(&stored.awx.key());
            if wave.size == 0 {
                self.by_policy.remove(&policy.name);
            }
        }
    }

    /// How many instances a policy selects.
    pub fn size(&self, policy: &str) -> u32 {
        self.by_policy.get(policy).map_or(0, |wave| wave.size)
    }

    /// Counts a slot as taken before the stored status says so.
    pub fn reserve(&mut self, policy: &str, instance: &InstanceKey) {
        self.by_policy.entry(policy.to_owned()).or_default().slots.insert(instance.clone());
    }

    pub fn has_free_slot(&self, limit: Sourced<u32>) -> bool {
        self.by_policy.get(limit.policy).is_none_or(|wave| wave.slots.len() < limit.value as usize)
    }

    pub(super) fn check_slot(&self, settings: &Settings) -> Result<(), Wait> {
        let has_one = |wave: &Wave| wave.slots.contains(&settings.awx.key());
        match settings.max_concurrent().filter(|limit| !self.has_free_slot(*limit)) {
            Some(Sourced { policy, value }) if !self.by_policy.get(policy).is_some_and(has_one) => {
                Err(WaitReason::Slot
                    .saying(format!("waits for a slot: policy {policy} rolls {value} at a time")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_order(
        &self,
        settings: &Settings,
        version: &OperatorVersion,
        now: Timestamp,
    ) -> Result<(), Wait> {
        let Some(after) = settings.after() else { return Ok(()) };
        let invalid =
            |why: String| WaitReason::InvalidPolicy.saying(format!("policy {} {why}", after.policy));
        if self.leads_back(after.policy) {
            return Err(invalid("comes after itself: its `after` is cyclic".to_owned()));
        }
        // An instance that two policies select is in the earlier wave, and does not wait for itself.
        let others =
            after.value.iter().filter(|name| settings.policies().iter().all(|own| own.name != **name));
        for name in others {
            if self.policies.get(name).is_none() {
                return Err(invalid(format!("comes after the unknown policy {name}")));
            }
            let Some(wave) = self.by_policy.get(name) else {
                return Err(invalid(format!(
                    "comes after policy {name}, which is empty: it selects no instance"
                )));
            };
            if wave
                .versions
                .keys()
                .any(|running| !running.compare(version).is_some_and(|order| order.is_ge()))
            {
                return Err(WaitReason::Order.saying(format!("waits for policy {name} to run {version}")));
            }
            let Some(since) = wave.healthy_since() else {
                return Err(WaitReason::Order.saying(format!("waits for policy {name} to be healthy")));
            };
            let soaked = settings.soak().after(since);
            if now < soaked {
                return Err(
                    WaitReason::Soak.saying(format!("waits for policy {name} to soak until {soaked:.0}"))
                );
            }
        }
        Ok(())
    }

    /// Counts from 1: how long the chain of `after` is that ends at this instance.
    pub fn number(&self, settings: &Settings) -> usize {
        let mut earlier: BTreeSet<&String> = settings.after().iter().flat_map(|after| after.value).collect();
        earlier.retain(|name| settings.policies().iter().all(|own| own.name != **name));
        let mut number = 1;
        // A cycle ends here too.
        while !earlier.is_empty() && number <= self.policies.iter().count() {
            let rollouts =
                earlier.into_iter().filter_map(|name| self.policies.get(name)?.spec.rollout.as_ref());
            (earlier, number) =
                (rollouts.flat_map(|rollout| rollout.after.iter().flatten()).collect(), number + 1);
        }
        number
    }

    fn leads_back(&self, start: &str) -> bool {
        let (mut seen, mut open) = (BTreeSet::new(), vec![start]);
        while let Some(name) = open.pop() {
            let rollout = self.policies.get(name).and_then(|policy| policy.spec.rollout.as_ref());
            let earlier = rollout.and_then(|rollout| rollout.after.as_ref()).into_iter().flatten();
            open.extend(earlier.map(String::as_str).filter(|name| seen.insert(*name)));
        }
        seen.contains(start)
    }
}

/// An instance that is being deleted is in no wave.
fn selecting<'a>(policies: &'a Policies, stored: &Stored) -> impl Iterator<Item = &'a Policy> {
    let Stored { awx, namespace_labels, .. } = stored;
    policies.selecting(awx, namespace_labels).filter(|_| !awx.is_being_deleted())
}

fn tally<K: Eq + Hash>(counts: &mut HashMap<K, u32>, key: K, by: i32) {
    let count = counts.remove(&key).unwrap_or(0).saturating_add_signed(by);
    if count > 0 {
        counts.insert(key, count);
    }
}

fn takes_a_slot(stored: &Stored) -> bool {
    if let Some(status) = stored.status().filter(|status| status.phase.is_some()) {
        return status.takes_a_slot();
    }
    let record = stored::read(stored);
    record.running.is_some() && stored::phase(&record).takes_a_slot()
}
