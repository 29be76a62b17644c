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
    model::{AwxRollout, InstanceKey, Phase, RolloutStatus, Stored},
    policy::{Policies, Settings},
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
    /// The resource version of the `AWXRollout`, with what decides where its slot counts. Each has a watch of its own.
    At { version: Option<String>, awx_uid: String, policies: Vec<String> },
    /// By a request that has failed, or by an earlier leader. Only a live read can tell.
    Perhaps,
}

impl Written {
    fn of(stored: &Stored, rollout: Option<&AwxRollout>, policies: &Policies) -> Self {
        let settings = Settings::new(&stored.awx, policies, &stored.namespace_labels);
        Self::At {
            version: rollout.and_then(ResourceExt::resource_version),
            awx_uid: stored.awx.metadata.uid.clone(),
            policies: settings.policies().iter().map(|policy| policy.name.clone()).collect(),
        }
    }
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
            let Some(live) = cluster.member(&key, policies).await? else { continue };
            // The cache may have gone past what is noted, and would never show it.
            if let Some(entry) = self.unseen.lock().get_mut(&key).filter(|entry| **entry == noted) {
                *entry = Written::of(&live, live.rollout.as_deref(), policies);
            }
            members.push(live);
        }
        Ok(self.census().waves_with(policies, &members))
    }

    fn note_earlier_terms(&self, listed: BTreeMap<InstanceKey, AwxRollout>) {
        let (census, mut unseen) = (self.census(), self.unseen.lock());
        for (key, rollout) in listed {
            let cached = census.member(&key).and_then(|member| member.rollout.as_ref()?.resource_version());
            let phase = rollout.status.as_ref().and_then(|status| status.phase);
            if cached != rollout.resource_version() || phase.is_some_and(Phase::takes_a_slot) {
                unseen.insert(key, Written::Perhaps);
            }
        }
    }

    fn forget_what_is_seen(&self) {
        let census = self.census();
        let shown =
            |member: &Stored| Written::of(member, member.rollout.as_deref(), census.waves().policies());
        self.lagging.lock().retain(|key| census.member(key).is_some());
        self.unseen.lock().retain(|key, written| census.member(key).is_some_and(|it| *written != shown(it)));
    }

    fn census(&self) -> MappedMutexGuard<'_, Census> {
        let mut census =
            MutexGuard::map(self.census.lock(), |it| it.get_or_insert_with(|| Census::take(&self.cache)));
        census.catch_up(&self.cache);
        census
    }
}
