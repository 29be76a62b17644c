//! What people write into an `AWXRollout`'s spec. Doc comments here become the CRD's descriptions.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Digest, InstallUuid, LONGEST_REASON, ReleasedBy, RolloutId, Signature};

/// An approval of one rollout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    /// The rollout's id, from `status.pending.id` or from a refusal.
    pub id: RolloutId,
    /// Who has given it. The webhook sets it.
    pub by: Option<String>,
    /// Why, for the record.
    #[schemars(length(max = LONGEST_REASON))]
    pub reason: Option<String>,
    /// Skip windows, order and slots.
    #[serde(default)]
    pub now: bool,
    /// Do not wait for running jobs.
    #[serde(default)]
    pub no_drain: bool,
    /// Make no backup.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_backup: bool,
    /// Start even during a freeze.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_freeze: bool,
    /// The ids of checks that only warn for this rollout.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waive: Vec<String>,
    /// The id that reason, noBackup, ignoreFreeze and waive were given for. Under a later id they have no effect.
    pub given_for: Option<RolloutId>,
    /// When it was given, if a step had failed before. Any change of the spec starts another try.
    pub retried_at: Option<Timestamp>,
    /// The same id again, to complete without the step Verify. Left over under a later id, it has no effect.
    pub no_verify: Option<RolloutId>,
    /// Only resume these paused Deployments, each while it has the pod template with this hash.
    pub workloads_only: Option<BTreeMap<String, Digest>>,
    /// The install_uuid of a database that has replaced the old one on purpose. Verify then expects it.
    pub accept_install_uuid: Option<InstallUuid>,
}

impl Approval {
    /// A client that does not know these fields, such as release 0.1, leaves them in place when it patches the id.
    pub(super) fn without_leftovers(self) -> Self {
        match &self.given_for {
            Some(id) if *id != self.id => Self {
                reason: None,
                no_backup: false,
                ignore_freeze: false,
                waive: Vec::new(),
                given_for: None,
                ..self
            },
            _ => self,
        }
    }

    pub fn skips_verify_of(&self, id: &RolloutId) -> bool {
        self.no_verify.as_ref() == Some(id)
    }

    /// The flags of `approve` with which it waits for less before the door.
    pub fn shortcuts(&self) -> impl Iterator<Item = &'static str> {
        let all = [
            (self.now, "--now"),
            (self.ignore_freeze, "--ignore-freeze"),
            (self.no_drain, "--no-drain"),
            (self.no_backup, "--no-backup"),
        ];
        all.into_iter().filter_map(|(is_given, flag)| is_given.then_some(flag))
    }

    /// `is_check` keeps text that waives nothing out of the status, where it could be of any size.
    pub fn signature(&self, is_check: impl Fn(&str) -> bool) -> Signature {
        let waived = BTreeSet::from_iter(self.waive.iter().filter(|id| is_check(id)));
        let others = [
            self.skips_verify_of(&self.id).then(|| "--no-verify".to_owned()),
            self.workloads_only.as_ref().map(|_| "--workloads-only".to_owned()),
            self.accept_install_uuid.as_ref().map(|_| "--id, for another database".to_owned()),
        ];
        let flags = (self.shortcuts().map(str::to_owned))
            .chain(waived.into_iter().map(|id| format!("--waive={id}")))
            .chain(others.into_iter().flatten());
        Signature {
            flags: flags.collect(),
            ..Signature::new(ReleasedBy::Cli, self.by.as_deref(), self.reason.as_deref())
        }
    }
}

/// The withdrawal of every approval that one rollout had.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cancellation {
    /// The rollout's id.
    pub id: RolloutId,
    /// Who has cancelled it. The webhook sets it, so it is absent if the guard was down.
    pub by: Option<String>,
    /// Why, for the record.
    #[schemars(length(max = LONGEST_REASON))]
    pub reason: Option<String>,
    /// The values of the approve annotation and of the policy's `approve` that no longer count for it.
    #[serde(default)]
    pub withdrawn: Vec<String>,
}

impl Cancellation {
    pub fn signature(&self) -> Signature {
        Signature::new(ReleasedBy::Cli, self.by.as_deref(), self.reason.as_deref())
    }
}
