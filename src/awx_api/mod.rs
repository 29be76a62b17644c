//! The `awx_api` module.
