//! The built program, with no control plane.

// Helpers outside a `#[test]` function fail a test by panicking too.
#![allow(clippy::unwrap_used)]

mod https;

mod audit;
mod bad_input;
mod demo;
mod fleet;
mod folder;
mod fuzzed;
mod plan;
mod preview;
mod repositories;
mod review;
#[path = "../support/shared.rs"]
mod shared;
