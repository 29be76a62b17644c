//! The `server` module.
