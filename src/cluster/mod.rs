//! The `cluster` module.

pub mod lease;
