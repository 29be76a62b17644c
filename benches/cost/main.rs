//! What the guard costs: beside OPA, and in a fleet on a real API server. docs/performance.md has the method.
//!
//! `cargo bench` runs both parts; `cargo bench -- peer` or `cargo bench -- fleet` runs one.

// A step that fails ends the run.
#![allow(clippy::unwrap_used)]

mod fleet;
#[expect(unused, reason = "the benchmark needs only part of it")]
#[path = "../../tests/e2e/harness/mod.rs"]
mod harness;
#[path = "../../tests/cli/https.rs"]
mod https;
mod measure;
mod peer;
mod sample;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` starts benchmarks too, without this flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let skips = |other: &str| arguments.iter().any(|argument| argument == other);
    let sample = sample::Sample::load();
    println!("{}\n{}", measure::machine(), sample.describe());
    if !skips("fleet") {
        peer::run(&sample);
    }
    if !skips("peer") {
        fleet::run(&sample);
    }
}
