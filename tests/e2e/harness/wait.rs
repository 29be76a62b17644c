//! Waiting for a cluster, which does everything a little later.

use std::{
    fmt::Debug,
    thread::sleep,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::Value;

/// Long enough for a loaded machine. Only a failing test waits that long.
const PATIENCE: Duration = Duration::from_secs(120);

/// One look at something that is awaited: `true`, `Some` and `Ok` end the wait.
pub trait Look {
    type Found;
    fn found(self) -> Result<Self::Found, String>;
}

impl Look for bool {
    type Found = ();
    fn found(self) -> Result<(), String> {
        self.then_some(()).ok_or_else(|| "false".into())
    }
}

impl<T> Look for Option<T> {
    type Found = T;
    fn found(self) -> Result<T, String> {
        self.ok_or_else(|| "None".into())
    }
}

impl<T, E: Debug> Look for Result<T, E> {
    type Found = T;
    fn found(self) -> Result<T, String> {
        self.map_err(|error| format!("{error:?}"))
    }
}

/// Looks until it finds, and returns what it found.
#[track_caller]
pub fn eventually<L: Look>(what: &str, mut look: impl FnMut() -> L) -> L::Found {
    let start = Instant::now();
    loop {
        match look().found() {
            Ok(found) => return found,
            Err(last) => assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}; last saw {last}"),
        }
        sleep((start.elapsed() / 8).clamp(Duration::from_millis(50), Duration::from_millis(500)));
    }
}

#[track_caller]
pub fn eventually_eq<T: PartialEq<E> + Debug, E: Debug>(
    what: &str,
    mut look: impl FnMut() -> T,
    expected: E,
) {
    eventually(&format!("{what} to be {expected:?}"), || {
        let seen = look();
        if seen == expected { Ok(()) } else { Err(seen) }
    });
}

/// Fails unless every look finds, for about three seconds.
#[track_caller]
pub fn consistently<L: Look>(what: &str, mut look: impl FnMut() -> L) {
    for _ in 0..12 {
        if let Err(seen) = look().found() {
            panic!("expected throughout: {what}; saw {seen}");
        }
        sleep(Duration::from_millis(250));
    }
}

/// Managed fields have their times in whole seconds, so a manager's second write within one leaves no trace.
pub fn await_a_later_second(object: &Value) {
    let managed = object["metadata"]["managedFields"].as_array().unwrap().iter();
    let last =
        managed.map(|fields| fields["time"].as_str().unwrap().parse::<Timestamp>().unwrap()).max().unwrap();
    eventually("the next second", || Timestamp::now().as_second() > last.as_second());
}
