//! The `overlay` module.
