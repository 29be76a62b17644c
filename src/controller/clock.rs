//! The time that decisions are made at.

use std::{fs, path::Path, sync::Arc};

use jiff::Timestamp;

/// The system's clock, or for tests the timestamp in a file, for as long as that file exists.
#[derive(Clone, Default)]
pub struct Clock(pub Option<Arc<Path>>);

impl Clock {
    /// In whole seconds, as Kubernetes stores times: a finer one would differ from itself once stored.
    pub fn now(&self) -> Timestamp {
        let injected = self.0.as_ref().and_then(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
        let now: Timestamp = injected.unwrap_or_else(Timestamp::now);
        Timestamp::from_second(now.as_second()).unwrap_or(now)
    }
}
