//! The threads that every command runs on.

use std::{
    cell::Cell,
    io,
    time::{Duration, Instant},
};

use tokio::runtime::{Builder, Runtime};

const TRIM_INTERVAL: Duration = Duration::from_secs(5);

pub fn new() -> io::Result<Runtime> {
    Builder::new_multi_thread().enable_all().on_thread_park(trim_memory).build()
}

/// By itself the allocator gives memory back only while it is busy, so an idle guard would keep what a burst has used.
fn trim_memory() {
    thread_local!(static LAST: Cell<Instant> = Cell::new(Instant::now()));
    if LAST.get().elapsed() >= TRIM_INTERVAL {
        LAST.set(Instant::now());
        mimalloc::collect(true);
    }
}
