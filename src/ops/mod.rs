//! The `ops` module.

pub mod preview;
