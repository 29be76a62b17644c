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
use parking_lot::Mutex;

use crate::{
    cluster::{self, Cache, Cluster},
    model::{AwxRollout, InstanceKey, RolloutStatus, Stored},
    policy::Policies,
};

#[derive(Default)]
pub struct Ledger {
    unseen: Mutex<BTreeMap<InstanceKey, Written>>,
    /// Whether it has what earlier leaders have stored.
    is_complete: AtomicBool,
    /// The instances whose last live read differed from the cache.
    lagging: Mutex<BTreeSet<InstanceKey>>,
}

#[derive(Clone, PartialEq)]
enum Written {
    /// With this resource version.
    At(Option<String>),
    /// The request has failed, and may have had its effect.
    Perhaps,
}

impl Written {
    fn of(rollout: Option<&AwxRollout>) -> Self {
        Self::At(rollout.and_then(ResourceExt::resource_version))
    }
}

impl Ledger {
    pub fn begin_term(&self) {
        self.is_complete.store(false, Relaxed);
        self.unseen.lock().clear();
    }

    pub async fn store(
        &self,
        cluster: &Cluster,
        stored: &Stored,
        status: &RolloutStatus,
    ) -> cluster::Result<AwxRollout> {
        let result = cluster.store_status(stored, status).await;
        // A conflict too: the client repeats a request that timed out, which then meets its own first try.
        let written = result.as_ref().map_or(Written::Perhaps, |rollout| Written::of(Some(rollout)));
        self.unseen.lock().insert(stored.awx.key(), written);
        result
    }

    pub fn note_read(&self, cache: &Cache, live: &Stored, policies: &Policies) {
        match cache.agrees_with(live, policies) {
            true => self.lagging.lock().remove(&live.awx.key()),
            false => self.lagging.lock().insert(live.awx.key()),
        };
    }

    /// Whether a move from the cache could take the instance back in time.
    pub fn lags(&self, key: &InstanceKey) -> bool {
        self.lagging.lock().contains(key)
    }

    pub fn forget_what_is_seen(&self, cache: &Cache) {
        self.lagging.lock().retain(|key| cache.awx(key).is_some());
        self.unseen.lock().retain(|key, written| {
            *written != Written::of(cache.rollout(key).as_deref()) && cache.awx(key).is_some()
        });
    }

    /// [`Cache::members`], with every status that a leader has stored.
    pub async fn members(&self, cluster: &Cluster, cache: &Cache) -> cluster::Result<Vec<Stored>> {
        if !self.is_complete.load(Relaxed) {
            for scope in cache.scopes() {
                let listed = cluster.rollouts(scope).await?;
                let mut unseen = self.unseen.lock();
                for (key, rollout) in listed {
                    unseen.entry(key).or_insert(Written::of(Some(&rollout)));
                }
            }
            self.is_complete.store(true, Relaxed);
        }
        self.forget_what_is_seen(cache);
        let (unseen, mut live) = (self.unseen.lock().clone(), BTreeMap::new());
        for (key, noted) in unseen {
            let rollout = cluster.rollout(&key).await?;
            // The cache may have gone past the noted version, and would never show it.
            if let Some(entry) = self.unseen.lock().get_mut(&key).filter(|entry| **entry == noted) {
                *entry = Written::of(rollout.as_ref());
            }
            live.insert(key, rollout.map(Arc::new));
        }
        let mut members = cache.members();
        for member in &mut members {
            if let Some(rollout) = live.remove(&member.awx.key()) {
                member.rollout = rollout;
            }
        }
        Ok(members)
    }
}
