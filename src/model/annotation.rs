//! The guard's annotations. Their names and formats are public and stored.

pub const DOMAIN: &str = "awx-guard.dev";

// Set by users, on an AWX.
pub const PIN: &str = "awx-guard.dev/pin";
pub const APPROVE: &str = "awx-guard.dev/approve";
pub const WAIVE: &str = "awx-guard.dev/waive";
pub const API_SECRET: &str = "awx-guard.dev/api-secret";

/// Set by users, on the AWX CRD or on one of the guard's.
pub const ALLOW_DELETE: &str = "awx-guard.dev/allow-delete";

/// On an AWX: a copy of those parts of its `AWXRollout`'s status that nothing else can tell.
pub const RUNNING: &str = "awx-guard.dev/running";
/// On an AWX or a policy: who has written its `approve`, as `2.19.1 by alice`.
pub const APPROVED: &str = "awx-guard.dev/approved";
/// On the Lease: the version of the replica that holds it, and that replica's identity.
pub const VERSION: &str = "awx-guard.dev/version";
/// On an AWX whose `auto_upgrade: false` the guard has set to true for one rollout.
pub const AUTO_UPGRADE_LIFTED: &str = "awx-guard.dev/auto-upgrade-lifted";

/// On a workload: the overlay it carries, and how to take it off.
pub const OVERLAY: &str = "awx-guard.dev/overlay";
/// On a Deployment that the guard paused: the digest of the pod template that is still serving.
pub const PAUSED: &str = "awx-guard.dev/paused";
/// Beside that: the AWX image in the template that is still serving.
pub const SERVING_IMAGE: &str = "awx-guard.dev/serving-image";
/// On a pinned Deployment: who had last written the database's Secret, and when, as the operator wrote it.
pub const DATABASE: &str = "awx-guard.dev/database";
/// On a Deployment: when and why the guard last asked the operator for a run.
pub const WAKE: &str = "awx-guard.dev/wake";

/// Those that mean something on an AWX.
pub const ON_AWX: [&str; 7] = [PIN, APPROVE, APPROVED, WAIVE, API_SECRET, RUNNING, AUTO_UPGRADE_LIFTED];

/// kubectl's record of the last client-side apply.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
