//! The `controller` module.

pub mod drain;
