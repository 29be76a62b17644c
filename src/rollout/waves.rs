//! What one instance's release depends on among the others: order, soak and slots.
//!
//! Messages name policies and never instances, whose names can belong to other tenants and change often.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;

use super::{stored, wait::Wait};
use crate::{
    model::{InstanceKey, OperatorVersion, Stored, WaitReason},
    policy::{Policies, Settings},
};

/// The instances of each policy, summed up.
pub struct Waves {
    policies: Policies,
    by_policy: BTreeMap<String, Wave>,
}

#[derive(Default)]
struct Wave {
    size: u32,
    slots: BTreeSet<InstanceKey>,
    versions: HashSet<OperatorVersion>,
    has_unhealthy: bool,
    /// When the last of them became healthy.
    healthy_since: Option<Timestamp>,
}

impl Waves {
    pub fn new<'a>(policies: &Policies, instances: impl IntoIterator<Item = &'a Stored>) -> Self {
        let mut all = Self { policies: policies.clone(), by_policy: BTreeMap::new() };
        for stored in instances.into_iter().filter(|stored| !stored.awx.is_being_deleted()) {
            let running = stored.status().and_then(|status| status.running.as_ref());
            let healthy_since = stored.status().and_then(|status| status.healthy_since);
            for policy in Settings::new(&stored.awx, policies, &stored.namespace_labels).policies() {
                let wave = all.by_policy.entry(policy.name.clone()).or_default();
                wave.size = wave.size.saturating_add(1);
                wave.slots.extend(takes_a_slot(stored).then(|| stored.awx.key()));
                wave.versions.extend(running.map(|running| running.operator_version.clone()));
                wave.has_unhealthy |= healthy_since.is_none();
                wave.healthy_since = wave.healthy_since.max(healthy_since);
            }
        }
        all
    }

    /// How many instances a policy selects.
    pub fn size(&self, policy: &str) -> u32 {
        self.by_policy.get(policy).map_or(0, |wave| wave.size)
    }

    /// Counts a slot as taken before the stored status says so.
    pub fn reserve(&mut self, settings: &Settings) {
        for policy in settings.policies() {
            self.by_policy.entry(policy.name.clone()).or_default().slots.insert(settings.awx.key());
        }
    }

    pub fn has_slot_for(&self, settings: &Settings) -> bool {
        let Some(limit) = settings.max_concurrent() else { return true };
        let Some(wave) = self.by_policy.get(limit.policy) else { return true };
        wave.slots.len() < limit.value as usize || wave.slots.contains(&settings.awx.key())
    }

    pub(super) fn check_slot(&self, settings: &Settings) -> Result<(), Wait> {
        let Some(limit) = settings.max_concurrent().filter(|_| !self.has_slot_for(settings)) else {
            return Ok(());
        };
        let (policy, limit) = (limit.policy, limit.value);
        Err(WaitReason::Slot.saying(format!("waits for a slot: policy {policy} rolls {limit} at a time")))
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
                .iter()
                .any(|running| !running.compare(version).is_some_and(|order| order.is_ge()))
            {
                return Err(WaitReason::Order.saying(format!("waits for policy {name} to run {version}")));
            }
            let Some(since) = wave.healthy_since.filter(|_| !wave.has_unhealthy) else {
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

/// A first install restarts nothing, and takes none.
fn takes_a_slot(stored: &Stored) -> bool {
    if let Some(status) = stored.status()
        && let Some(phase) = status.phase
    {
        return phase.takes_a_slot() && status.running.is_some();
    }
    let record = stored::read(stored);
    record.running.is_some() && stored::phase(&record).takes_a_slot()
}
