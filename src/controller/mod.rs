//! The `controller` module.
