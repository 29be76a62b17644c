//! A bound on what clients can hold, which those who stall cannot use to lock others out.
//!
//! With a semaphore, whoever came first and then went quiet keeps the permit. Here a newcomer evicts them.

use std::{cmp::Reverse, collections::BTreeMap};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// The order of eviction: the largest claim first, and of those the oldest.
type Rank = (Reverse<usize>, u64);

pub struct Pool(Mutex<State>);

struct State {
    free: usize,
    serial: u64,
    evictable: BTreeMap<Rank, CancellationToken>,
}

/// A share of a [`Pool`], given back on drop.
pub struct Claim<'a> {
    pool: &'a Pool,
    rank: Rank,
    secured: bool,
}

impl Pool {
    pub fn new(capacity: usize) -> Self {
        Self(Mutex::new(State { free: capacity, serial: 0, evictable: BTreeMap::new() }))
    }

    /// Takes `size`, evicting others as needed; `evicted` is cancelled if this claim's turn comes.
    /// `None` if secured claims leave no room.
    pub fn claim(&self, size: usize, evicted: &CancellationToken) -> Option<Claim<'_>> {
        let mut state = self.0.lock();
        while state.free < size {
            let ((Reverse(freed), _), holder) = state.evictable.pop_first()?;
            state.free += freed;
            holder.cancel();
        }
        state.free -= size;
        state.serial += 1;
        let rank = (Reverse(size), state.serial);
        state.evictable.insert(rank, evicted.clone());
        Some(Claim { pool: self, rank, secured: false })
    }
}

impl Claim<'_> {
    /// Exempts the claim from eviction. `None` if it has been evicted already.
    pub fn secure(mut self) -> Option<Self> {
        self.pool.0.lock().evictable.remove(&self.rank)?;
        self.secured = true;
        Some(self)
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut state = self.pool.0.lock();
        if self.secured || state.evictable.remove(&self.rank).is_some() {
            let (Reverse(size), _) = self.rank;
            state.free += size;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newcomer_evicts_the_largest_and_of_those_the_oldest() {
        let pool = Pool::new(9);
        let holders = [1, 4, 4].map(|size| {
            let evicted = CancellationToken::new();
            (pool.claim(size, &evicted).unwrap(), evicted)
        });
        let newcomer = pool.claim(2, &CancellationToken::new());
        assert_eq!(holders.each_ref().map(|(_, evicted)| evicted.is_cancelled()), [false, true, false]);
        drop((holders, newcomer));
        assert_eq!(pool.0.lock().free, 9);
    }

    #[test]
    fn a_secured_claim_stays_and_an_evicted_one_cannot_be_secured() {
        let (pool, token) = (Pool::new(4), CancellationToken::new());
        let first = pool.claim(3, &token).unwrap();
        let second = pool.claim(3, &token).unwrap().secure().unwrap();
        assert!(first.secure().is_none());
        assert!(pool.claim(2, &token).is_none());
        drop(second);
        assert_eq!(pool.0.lock().free, 4);
    }
}
