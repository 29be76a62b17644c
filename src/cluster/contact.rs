//! Whether this replica still reaches the API server. A watch cannot tell: one that hangs looks like a quiet one.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::{Cluster, Kind};

/// Longer than a restart of the API server, which every replica would otherwise answer by turning unready.
const PATIENCE: Duration = Duration::from_secs(60);
const INTERVAL: Duration = Duration::from_secs(2);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Default)]
pub struct Contact(Mutex<Option<Silence>>);

/// Reads have failed ever since. It takes a failed read to begin one, so no clock alone can.
struct Silence {
    since: Instant,
    /// By the guard's clock, which a test can move on or stop.
    noticed_at: Timestamp,
}

impl Contact {
    pub fn is_lost(&self, now: Timestamp) -> bool {
        self.0.lock().as_ref().is_some_and(|silence| {
            let by_clock = Duration::try_from(now.duration_since(silence.noticed_at)).unwrap_or_default();
            silence.since.elapsed().max(by_clock) >= PATIENCE
        })
    }

    fn renew(&self) {
        if self.0.lock().take().is_some() {
            tracing::info!("the API server answers again");
        }
    }

    /// Reads one small object, the guard's own `namespace`, for ever.
    pub async fn keep(&self, cluster: &Cluster, namespace: &str, now: impl Fn() -> Timestamp) {
        loop {
            let since = Instant::now();
            let error =
                match timeout(REQUEST_TIMEOUT, cluster.api(Kind::Namespace, None).get(namespace)).await {
                    Ok(answer) => answer.err().map(|error| error.to_string()),
                    Err(_) => Some("no answer in time".to_owned()),
                };
            match error {
                None => self.renew(),
                Some(error) => {
                    self.0.lock().get_or_insert_with(|| {
                        let silence = Silence { since, noticed_at: now() };
                        tracing::warn!(error, "the API server is out of reach");
                        silence
                    });
                }
            }
            sleep(INTERVAL).await;
        }
    }
}
