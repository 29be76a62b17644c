//! The `files` module.
