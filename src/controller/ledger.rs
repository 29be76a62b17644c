//! What this leader knows and the cache has yet to show. Only the leader gives an instance a slot, so with the statuses that
//! it has stored, the cache counts slots as well as a list of the whole fleet would.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use kube::ResourceExt;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::census::Census;
use crate::{
    cluster::{self, Cache, Cluster},
    model::{AwxRollout, InstanceKey, RolloutStatus, Stored},
    policy::Policies,
    rollout::Waves,
};

pub struct Ledger {
    cache: Arc<Cache>,
    /// Taken when it is first needed, so only by a leader.
    census: Mutex<Option<Census>>,
    /// The instances that the census may count wrongly.
    unseen: Mutex<BTreeMap<InstanceKey, Written>>,
    /// Whether it has what earlier leaders have stored.
    is_complete: AtomicBool,
    /// The instances whose last live read differed from the cache.
    lagging: Mutex<BTreeSet<InstanceKey>>,
}

#[derive(Clone, PartialEq)]
enum Written {
    /// With this resource version of the `AWXRollout`.
    At { version: Option<String>, slot: Option<Slot> },
    /// By a request that has failed. Only a live read can tell.
    Perhaps,
    /// By an earlier leader, whose cache may have had instances that this one lacks.
    Earlier,
}

/// What decides where a slot counts. The AWX, its namespace and the policies each have a watch of their own.
#[derive(Clone, PartialEq)]
struct Slot {
    awx_uid: String,
    policies: Vec<String>,
}

impl Written {
    fn of(stored: &Stored, rollout: Option<&AwxRollout>, policies: &Policies) -> Self {
        // Only with a slot, or a new policy that the cache lacks would have the whole fleet read for each count.
        let slot = rollout.filter(|rollout| takes_a_slot(rollout)).map(|_| {
            let selecting = policies.selecting(&stored.awx, &stored.namespace_labels);
            Slot {
                awx_uid: stored.awx.metadata.uid.clone(),
                policies: selecting.map(|policy| policy.name.clone()).collect(),
            }
        });
        Self::At { version: rollout.and_then(ResourceExt::resource_version), slot }
    }
}

fn takes_a_slot(rollout: &AwxRollout) -> bool {
    rollout.status.as_ref().is_some_and(RolloutStatus::takes_a_slot)
}

/// While this replica leads. A census that nobody brings up to date would keep old objects in memory.
pub struct Term<'a>(&'a Ledger);

impl Drop for Term<'_> {
    fn drop(&mut self) {
        self.0.census.lock().take();
    }
}

impl Ledger {
    pub fn new(cache: Arc<Cache>) -> Self {
        Self {
            cache,
            census: Mutex::default(),
            unseen: Mutex::default(),
            is_complete: AtomicBool::new(false),
            lagging: Mutex::default(),
        }
    }

    pub fn begin_term(&self) -> Term<'_> {
        self.is_complete.store(false, Relaxed);
        self.unseen.lock().clear();
        Term(self)
    }

    pub async fn store(
        &self,
        cluster: &Cluster,
        stored: &Stored,
        policies: &Policies,
        status: &RolloutStatus,
    ) -> cluster::Result<AwxRollout> {
        let result = cluster.store_status(stored, status).await;
        // A conflict too: the client repeats a request that timed out, which then meets its own first try.
        let written = result.as_ref().map_or(Written::Perhaps, |it| Written::of(stored, Some(it), policies));
        self.unseen.lock().insert(stored.awx.key(), written);
        result
    }

    pub fn note_read(&self, live: &Stored, policies: &Policies) {
        match self.cache.agrees_with(live, policies) {
            true => self.lagging.lock().remove(&live.awx.key()),
            false => self.lagging.lock().insert(live.awx.key()),
        };
    }

    /// Whether a move from the cache could take the instance back in time.
    pub fn lags(&self, key: &InstanceKey) -> bool {
        self.lagging.lock().contains(key)
    }

    pub fn cached_waves(&self) -> Waves {
        self.forget_what_is_seen();
        self.census().waves().clone()
    }

    /// The waves, with every status that a leader has stored.
    pub async fn stored_waves(&self, cluster: &Cluster, policies: &Policies) -> cluster::Result<Waves> {
        if !self.is_complete.load(Relaxed) {
            for scope in self.cache.scopes() {
                self.note_earlier_terms(cluster.rollouts(scope).await?);
            }
            self.is_complete.store(true, Relaxed);
        }
        self.forget_what_is_seen();
        let (unseen, mut members) = (self.unseen.lock().clone(), Vec::new());
        for (key, noted) in unseen {
            let live = cluster.member(&key, policies).await?;
            let is_cached = self.census().member(&key).is_some();
            // The cache may have gone past what is noted, and would never show it.
            if let Some(entry) = self.unseen.lock().get_mut(&key).filter(|entry| **entry == noted) {
                *entry = match &live {
                    Some(live) if !is_cached && live.rollout.as_deref().is_some_and(takes_a_slot) => noted,
                    Some(live) => Written::of(live, live.rollout.as_deref(), policies),
                    None => Written::Perhaps,
                };
            }
            members.extend(live);
        }
        Ok(self.census().waves_with(policies, &members))
    }

    fn note_earlier_terms(&self, listed: BTreeMap<InstanceKey, AwxRollout>) {
        let (census, mut unseen) = (self.census(), self.unseen.lock());
        for (key, rollout) in listed {
            let cached = census.member(&key).and_then(|member| member.rollout.as_ref()?.resource_version());
            if cached != rollout.resource_version() || takes_a_slot(&rollout) {
                unseen.insert(key, Written::Earlier);
            }
        }
    }

    fn forget_what_is_seen(&self) {
        let census = self.census();
        let shown =
            |member: &Stored| Written::of(member, member.rollout.as_deref(), census.waves().policies());
        self.lagging.lock().retain(|key| census.member(key).is_some());
        self.unseen.lock().retain(|key, written| match census.member(key) {
            Some(member) => *written != shown(member),
            None => *written == Written::Earlier,
        });
    }

    fn census(&self) -> MappedMutexGuard<'_, Census> {
        let mut census =
            MutexGuard::map(self.census.lock(), |it| it.get_or_insert_with(|| Census::take(&self.cache)));
        census.catch_up(&self.cache);
        census
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::policy::Policy;

    #[test]
    fn a_policy_that_the_cache_lacks_costs_a_live_read_only_of_those_with_a_slot() {
        let live = Policies::from_iter([Policy::read(&json!({"metadata": {"name": "new"}, "spec": {}}))]);
        for (phase, is_read) in [("Current", false), ("Held", false), ("Rolling", true)] {
            let status = json!({"phase": phase, "running": {"operatorVersion": "2.18.0"}});
            let rollout = AwxRollout::read(&json!({"status": status}));
            let under = |policies| Written::of(&Stored::default(), Some(&rollout), policies);
            assert_eq!(under(&live) != under(&Policies::default()), is_read, "{phase}");
        }
    }
}
