//! Events that no answer waits for.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    cluster::Cluster,
    model::{Digest, Notice, Stored},
};

/// Hundreds of job pods can have the same news at once.
const QUIET: Duration = Duration::from_secs(60);
const MOST_WHILE_QUIET: usize = 100;

#[derive(Default)]
pub struct LaterEvents(Mutex<HashMap<Digest, Instant>>);

impl LaterEvents {
    pub fn publish(&self, cluster: &Cluster, stored: &Stored, notice: &Notice) {
        let mut sent = self.0.lock();
        sent.retain(|_, at| at.elapsed() < QUIET);
        let news = Digest::of(&(&stored.awx.metadata.uid, &notice.message));
        if sent.len() < MOST_WHILE_QUIET && !sent.contains_key(&news) {
            sent.insert(news, Instant::now());
            let (cluster, stored, notice) = (cluster.clone(), stored.clone(), notice.clone());
            tokio::spawn(async move { cluster.publish(&stored, &notice).await });
        }
    }
}
