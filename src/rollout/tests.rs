//! Scenarios for the rollout decisions.
