//! The `rollout` module.
