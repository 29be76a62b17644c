//! The waves as the cache shows them. A change costs one instance's share, and no pass over the fleet.

use std::collections::BTreeMap;

use tokio::sync::broadcast::{Receiver, error::TryRecvError};

use crate::{
    cluster::{Cache, Changed},
    model::{InstanceKey, Stored},
    policy::Policies,
    rollout::Waves,
};

pub struct Census {
    changes: Receiver<Changed>,
    /// Each instance as `waves` counts it.
    members: BTreeMap<InstanceKey, Stored>,
    waves: Waves,
}

impl Census {
    pub fn take(cache: &Cache) -> Self {
        // First, so that no change falls between the two.
        let changes = cache.subscribe();
        let members = cache.members();
        let waves = Waves::new(&cache.policies(), &members);
        Self { changes, waves, members: members.into_iter().map(|it| (it.awx.key(), it)).collect() }
    }

    pub fn catch_up(&mut self, cache: &Cache) {
        loop {
            match self.changes.try_recv() {
                Ok(Changed::Fleet) | Err(TryRecvError::Lagged(_)) => *self = Self::take(cache),
                Ok(change) => cache.affected_by(change).into_iter().for_each(|key| self.recount(key, cache)),
                Err(TryRecvError::Empty | TryRecvError::Closed) => return,
            }
        }
    }

    fn recount(&mut self, key: InstanceKey, cache: &Cache) {
        if let Some(earlier) = self.members.remove(&key) {
            self.waves.remove(&earlier);
        }
        if let Some(member) = cache.awx(&key).map(|awx| cache.member(awx)) {
            self.waves.add(&member);
            self.members.insert(key, member);
        }
    }

    pub fn member(&self, key: &InstanceKey) -> Option<&Stored> {
        self.members.get(key)
    }

    pub fn waves(&self) -> &Waves {
        &self.waves
    }

    /// With policies and instances that were read live, in place of the cache's.
    pub fn waves_with(&self, policies: &Policies, live: &[Stored]) -> Waves {
        let mut waves = match self.waves.policies() == policies {
            true => self.waves.clone(),
            false => Waves::new(policies, self.members.values()),
        };
        for member in live {
            if let Some(cached) = self.members.get(&member.awx.key()) {
                waves.remove(cached);
            }
            waves.add(member);
        }
        waves
    }
}
