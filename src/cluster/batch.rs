//! One read for all who ask at the same time. Each still gets an answer that was read after it asked.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

/// After this the others read for themselves, so a connection that hangs fails only its own request.
const PATIENCE: Duration = Duration::from_secs(2);

/// The last answer, and when its read began. Whoever reads holds the lock.
type Batch<V> = Mutex<Option<(Instant, V)>>;

pub struct Batches<K, V>(parking_lot::Mutex<BTreeMap<K, Weak<Batch<V>>>>);

impl<K, V> Default for Batches<K, V> {
    fn default() -> Self {
        Self(parking_lot::Mutex::default())
    }
}

impl<K: Ord, V: Clone> Batches<K, V> {
    pub async fn read<E>(&self, key: K, read: impl Future<Output = Result<V, E>>) -> Result<V, E> {
        let (asked, batch) = (Instant::now(), self.join(key));
        let Ok(mut last) = timeout(PATIENCE, batch.lock()).await else {
            // Nor shall anyone else join it.
            self.0.lock().retain(|_, other| other.as_ptr() != Arc::as_ptr(&batch));
            return read.await;
        };
        if let Some((_, answer)) = last.as_ref().filter(|(began, _)| *began > asked) {
            return Ok(answer.clone());
        }
        let began = Instant::now();
        let answer = read.await?;
        *last = Some((began, answer.clone()));
        Ok(answer)
    }

    fn join(&self, key: K) -> Arc<Batch<V>> {
        let mut batches = self.0.lock();
        batches.retain(|_, batch| batch.strong_count() > 0);
        let batch = batches.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        batches.insert(key, Arc::downgrade(&batch));
        batch
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, future::pending, pin::pin};

    use futures::poll;
    use tokio::task::yield_now;

    use super::*;

    #[tokio::test]
    async fn those_who_ask_during_a_read_share_the_next_one() {
        let (batches, reads) = (Batches::default(), Cell::new(0));
        let ask = |key| {
            batches.read(key, async {
                let number = reads.replace(reads.get() + 1);
                yield_now().await;
                Ok::<_, ()>(number)
            })
        };
        let mut asks = [pin!(ask("a")), pin!(ask("a")), pin!(ask("a")), pin!(ask("b"))];
        for ask in &mut asks {
            assert!(poll!(ask).is_pending());
        }
        for (ask, number) in asks.into_iter().zip([0, 2, 2, 1]) {
            assert_eq!(ask.await, Ok(number));
        }
        assert_eq!(ask("a").await, Ok(3));
    }

    #[tokio::test]
    async fn a_read_that_hangs_fails_no_other() {
        let batches = Batches::default();
        let mut hanging = pin!(batches.read((), pending::<Result<_, ()>>()));
        assert!(poll!(&mut hanging).is_pending());
        assert_eq!(batches.read((), async { Ok::<_, ()>(1) }).await, Ok(1));
        assert!(poll!(pin!(batches.read((), async { Ok::<_, ()>(2) }))).is_ready());
    }
}
