//! What an upgrade will do. Doc comments here become the `AWXRollout` CRD's descriptions.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Digest, Level, OperatorVersion, RolloutId};

/// The plan of one rollout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RolloutPlan {
    /// The rollout's id.
    pub id: RolloutId,
    /// A hash of the spec, levels and waivers that it was made with.
    pub inputs: Digest,
    /// When it last changed.
    pub since: Timestamp,
    #[serde(flatten)]
    pub plan: Plan,
}

/// What an upgrade will do, and what its checks find.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// What runs.
    pub from: Versions,
    /// What will run.
    pub to: Versions,
    /// Whether the operator scales AWX to zero. Absent if that is unknown.
    pub stops_awx: Option<bool>,
    /// Whether it copies the database onto a new volume. Absent if that is unknown.
    pub copies_database: Option<bool>,
    /// What would break.
    pub findings: Vec<UpgradeFinding>,
    /// The checks that cannot tell.
    pub not_run: Vec<NotRun>,
}

/// Each is absent if it is unknown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Versions {
    /// The version of awx-operator.
    pub operator: Option<OperatorVersion>,
    /// The version of AWX.
    pub awx: Option<String>,
    /// The major version of a managed database.
    pub postgres: Option<u32>,
}

/// One thing that would break.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UpgradeFinding {
    /// The check's id.
    pub rule: String,
    /// Whether it holds the upgrade.
    pub level: Level,
    /// A field of the AWX, or another object.
    pub field: String,
    /// What would happen.
    pub message: String,
    /// What to do about it.
    pub fix: String,
}

/// A check that cannot tell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NotRun {
    /// The check's id.
    pub rule: String,
    /// What it could not see.
    pub reason: String,
}

impl Plan {
    pub fn at(&self, level: Level) -> impl Iterator<Item = &UpgradeFinding> {
        self.findings.iter().filter(move |finding| finding.level == level)
    }

    /// The ids of the checks that hold the upgrade.
    pub fn denied_by(&self) -> Vec<&str> {
        let mut ids = Vec::from_iter(self.at(Level::Deny).map(|finding| finding.rule.as_str()));
        ids.dedup();
        ids
    }

    /// What the checks have come to, in a few words.
    pub fn tally(&self) -> String {
        let counts = [
            (self.at(Level::Deny).count(), "to fix"),
            (self.at(Level::Warn).count(), "to read"),
            (self.not_run.len(), "not run"),
        ];
        let parts =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
        parts.reduce(|line, part| format!("{line}, {part}")).unwrap_or_else(|| "all pass".to_owned())
    }
}
