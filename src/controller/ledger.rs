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
use parking_lot::{Mutex, MutexGuard};

use super::census::Census;
use crate::{
    cluster::{self, Cache, Cluster},
    model::{AwxRollout, InstanceKey, RolloutStatus, Stored},
    policy::Policies,
    rollout::Waves,
};

pub struct Ledger {
    cache: Arc<Cache>,
    census: Mutex<Census>,
    /// The statuses that the census lacks.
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
    pub fn new(cache: Arc<Cache>) -> Self {
        Self {
            census: Mutex::new(Census::take(&cache)),
            cache,
            unseen: Mutex::default(),
            is_complete: AtomicBool::new(false),
            lagging: Mutex::default(),
        }
    }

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

    /// Brings the census up to date, and forgets what it now shows.
    fn census(&self) -> MutexGuard<'_, Census> {
        let mut census = self.census.lock();
        census.catch_up(&self.cache);
        self.lagging.lock().retain(|key| census.member(key).is_some());
        self.unseen.lock().retain(|key, written| {
            census.member(key).is_some_and(|member| *written != Written::of(member.rollout.as_deref()))
        });
        census
    }

    pub fn cached_waves(&self) -> Waves {
        self.census().waves().clone()
    }

    /// The waves, with every status that a leader has stored.
    pub async fn stored_waves(&self, cluster: &Cluster, policies: &Policies) -> cluster::Result<Waves> {
        if !self.is_complete.load(Relaxed) {
            for scope in self.cache.scopes() {
                let listed = cluster.rollouts(scope).await?;
                let mut unseen = self.unseen.lock();
                for (key, rollout) in listed {
                    unseen.entry(key).or_insert(Written::of(Some(&rollout)));
                }
            }
            self.is_complete.store(true, Relaxed);
        }
        drop(self.census());
        let (unseen, mut live) = (self.unseen.lock().clone(), Vec::new());
        for (key, noted) in unseen {
            let rollout = cluster.rollout(&key).await?;
            // The cache may have gone past the noted version, and would never show it.
            if let Some(entry) = self.unseen.lock().get_mut(&key).filter(|entry| **entry == noted) {
                *entry = Written::of(rollout.as_ref());
            }
            live.push((key, rollout.map(Arc::new)));
        }
        let census = self.census();
        let mut waves = census.waves_under(policies);
        for (key, rollout) in live {
            if let Some(cached) = census.member(&key) {
                waves.remove(cached);
                waves.add(&Stored { rollout, ..cached.clone() });
            }
        }
        Ok(waves)
    }
}
