//! The rules that judge an upgrade. They look at more than the AWX, and one that cannot see enough says so.

use std::cmp::Reverse;

use super::{Rule, UPGRADE_RULES, shortened};
use crate::{
    model::{Level, Lookup, NotRun, Plan, Unseen, UpgradeFinding, printable},
    upgrade::Upgrade,
};

/// Keeps a status small whatever a namespace holds.
const MAX_FINDINGS_PER_RULE: usize = 5;
const LONGEST_TEXT: usize = 600;

pub type UpgradeRule = Rule<fn(&Upgrade) -> Judgement>;
pub type Judgement = Result<Vec<Hazard>, Unseen>;

/// What would break. No part holds a value that could be secret.
pub struct Hazard {
    /// A field of the AWX, or another object.
    field: String,
    message: String,
    fix: String,
    /// Only a warning, unless a policy sets the rule's level.
    is_mild: bool,
}

/// Runs every check. `waived` has the ids that the rollout's approval names. The error is what to read first.
pub fn plan(upgrade: &Upgrade, waived: &[String]) -> Result<Plan, Vec<Lookup>> {
    let (mut findings, mut not_run, mut lookups) = (Vec::new(), Vec::new(), Vec::new());
    for rule in UPGRADE_RULES {
        let policy_level = upgrade.settings.rule_level(rule.id);
        let is_waived = upgrade.settings.waives(rule.id) || waived.iter().any(|id| id == rule.id);
        let finding = |hazard: Hazard| {
            let level = policy_level.unwrap_or(if hazard.is_mild { Level::Warn } else { rule.level });
            let [field, message, fix] = [hazard.field, hazard.message, hazard.fix].map(|text| shown(&text));
            let level = if is_waived { Level::Warn } else { level };
            UpgradeFinding { rule: rule.id.to_owned(), level, field, message, fix }
        };
        match (policy_level != Some(Level::Off)).then(|| (rule.check)(upgrade)) {
            None => {}
            Some(Ok(hazards)) => {
                findings.extend(hazards.into_iter().take(MAX_FINDINGS_PER_RULE).map(finding))
            }
            Some(Err(Unseen::Because(why))) => {
                not_run.push(NotRun { rule: rule.id.to_owned(), reason: shown(&why) })
            }
            Some(Err(Unseen::NotAsked(lookup))) => lookups.push(lookup),
        }
    }
    if !lookups.is_empty() {
        return Err(lookups);
    }
    findings.sort_by_key(|finding| Reverse(finding.level));
    let [from, to] = upgrade.versions();
    let copies_database = upgrade.data_move().ok().map(|found| found.is_some());
    Ok(Plan { from, to, stops_awx: upgrade.stops_awx(), copies_database, findings, not_run })
}

fn shown(text: &str) -> String {
    printable(&shortened(text, LONGEST_TEXT)).into_owned()
}

impl Hazard {
    pub(super) fn new(field: impl Into<String>, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into(), fix: fix.into(), is_mild: false }
    }

    pub(super) fn mild_if(self, is_mild: bool) -> Self {
        Self { is_mild, ..self }
    }
}

/// A command that sets fields of the AWX. They are JSON, and hold none of the user's text.
pub(super) fn patch_command(upgrade: &Upgrade, fields: &str) -> String {
    upgrade.awx().key().patch_command(&format!("{{{fields}}}"))
}
