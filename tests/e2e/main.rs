//! The built program against a real Kubernetes control plane. `harness` says how to write a test.

// Helpers outside a `#[test]` function fail a test by panicking too.
#![allow(clippy::unwrap_used)]

mod harness;

mod fake_awx;
mod manifests;
mod plugin;
mod stand_in_operator;
