//! The `pki` module.
