//! Writes to an AWXRestore. Someone is waiting for a restore, so what cannot be judged passes.

use serde::Deserialize;
use serde_json::Value;

use super::{Context, Decision, request::Write};
use crate::{
    model::{AwxRestore, RestoreSight, StringMap},
    policy::Settings,
    rules::{self, RestoreInput},
};

pub struct RestoreWrite {
    pub new: AwxRestore,
    pub old: Option<AwxRestore>,
}

/// What a restore is judged with.
pub struct RestoreScene {
    pub sight: RestoreSight,
    /// For an update, which may name another backup.
    pub old_sight: Option<RestoreSight>,
    pub namespace_labels: StringMap,
}

impl RestoreWrite {
    /// `None` for one that is too large to be read.
    pub(super) fn of(write: &Write, namespace: &str) -> Option<Self> {
        let read = |object: &Value| {
            let mut restore = AwxRestore::deserialize(object).ok()?;
            namespace.clone_into(&mut restore.metadata.namespace);
            Some(restore)
        };
        Some(Self { new: read(&write.new).filter(|_| write.unread.is_empty())?, old: read(&write.old) })
    }
}

pub(super) fn validate(write: &RestoreWrite, context: &Context) -> Decision {
    let (restore, old) = (&write.new, write.old.as_ref());
    let is_kept = old.is_some_and(|old| {
        old.spec == restore.spec && old.metadata.annotations == restore.metadata.annotations
    });
    if is_kept || context.is_operator(false) {
        return Decision::routine();
    }
    let Some(RestoreScene { sight, old_sight, namespace_labels }) = &context.fleet.restore else {
        let warnings = vec!["awx-guard cannot read the cluster, so this restore is not checked".to_owned()];
        return Decision { warnings, ..Decision::default() };
    };
    let selected = sight.as_selected(restore);
    let settings = &Settings::new(&selected, &context.fleet.policies, namespace_labels);
    let findings =
        rules::judge_restore(&RestoreInput { restore, sight, settings, old: old.zip(old_sight.as_ref()) });
    let mut decision = Decision::default();
    decision.note_waivers(findings.iter().map(|finding| finding.rule.as_str()), settings);
    let errors = decision.denials_among(findings);
    if errors.is_empty() { decision } else { decision.refusing(errors) }
}
