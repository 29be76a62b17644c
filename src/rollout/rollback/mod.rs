//! A rollback: back to the images from before the last upgrade and, if that may have migrated it, to the database too.
//!
//! ```text
//! Checking ─▶ Draining ─▶ AwaitingOperator ─▶ Stopping ─▶ Restoring ─▶ SettingImages ─▶ Applying
//!    └───────────┴───────────────┴───────────────┴────────────┴─▶ Restarting
//!        withdrawn, or failed with the database unchanged
//! ```
//!
//! Until `Applying` the door is shut and the instance's rollout stands still, to go on if the rollback is given up.
//! From there it is a released rollout like any other. Without a restore it skips `Checking`, `Stopping` and `Restoring`.

pub mod hold;
pub mod job;
pub mod plan;
pub(super) mod stages;
pub mod way_back;

pub use stages::new_request;
