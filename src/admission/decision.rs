//! What the guard makes of one request.

use std::collections::BTreeSet;

use json_patch::{AddOperation, PatchOperation, RemoveOperation, jsonptr::PointerBuf};
use serde_json::{Value, value::RawValue};

use crate::{
    model::{Digest, FieldError, Finding, Level, Notice, Observed, printable},
    policy::Settings,
    rules,
};

pub(super) const MANAGED_FIELDS: &str = "/metadata/managedFields";

/// The default allows a write as it is.
#[derive(Debug, Default)]
pub struct Decision {
    pub refusal: Option<Refusal>,
    pub patch: Vec<PatchOperation>,
    /// The managed fields to restore after `patch`, as they are stored. The API server compares them byte for
    /// byte, and orders ports by number where a `Value` orders keys as text.
    pub managed_fields: Option<Box<RawValue>>,
    pub warnings: Vec<String>,
    /// Whether a pin refuses or delays it.
    pub is_held: bool,
    /// The write changes nothing, so this holds even if it was decided from a cache that lags.
    pub is_routine: bool,
    /// A pin refuses a door, and nothing is released. Workloads that are out of date can delay a run, and start none.
    pub awaits_release: bool,
    /// Pod templates whose dry run was taken to have failed. Try them, and decide again with the results.
    pub untried: Vec<Untried>,
    /// A person has written a new pod template, so a "yes" holds only if the fleet had its samples.
    pub needs_samples: bool,
    /// The instance's new `status.observed`, to be stored before the answer is given.
    pub record: Option<Observed>,
    pub notices: Vec<Notice>,
    /// For the audit log: the rules that the write waives, or that a waiver has lowered for it.
    pub waived: BTreeSet<String>,
    /// For the audit log: the refusal that `--mode warn` has left out.
    pub would_refuse: Option<String>,
}

#[derive(Debug)]
pub struct Refusal {
    pub message: String,
    pub causes: Vec<FieldError>,
}

#[derive(Debug)]
pub struct Untried {
    pub digest: Digest,
    pub namespace: String,
    pub template: Value,
}

/// What a dry run tells of a pod template.
#[derive(Clone, Debug, PartialEq)]
pub enum Trial {
    Valid,
    /// Each field that is wrong, and how.
    Invalid(Vec<String>),
    /// It failed for another cause, such as a timeout, a quota or a webhook.
    Unknown(String),
}

impl Decision {
    pub(super) fn routine() -> Self {
        Self { is_routine: true, ..Self::default() }
    }

    pub fn held(message: String) -> Self {
        Self { refusal: Some(Refusal { message, causes: Vec::new() }), is_held: true, ..Self::default() }
    }

    /// The answer to a write that [needs samples](Self::needs_samples), when they could not be read.
    pub(super) fn without_samples(cause: &str) -> Self {
        let message =
            format!("awx-guard cannot try the new pod template on the workloads ({cause}). Try again.");
        Self { refusal: Some(Refusal { message, causes: Vec::new() }), ..Self::default() }
    }

    /// kubectl prints only the message of a 403, so that holds the causes too.
    pub(super) fn refusing(self, causes: Vec<FieldError>) -> Self {
        const SHOWN: usize = 50;
        let mut lines: Vec<_> = causes.iter().take(SHOWN).map(ToString::to_string).collect();
        if causes.len() > 1 {
            lines.insert(0, format!("{} fields are wrong:", causes.len()));
        }
        let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
        let causes = causes.into_iter().take(SHOWN).collect();
        Self { refusal: Some(Refusal { message: lines.join("\n* "), causes }), ..self }
    }

    /// Warns of the findings that only warn, and returns the others.
    pub(super) fn denials_among(&mut self, findings: impl IntoIterator<Item = Finding>) -> Vec<FieldError> {
        let mut denials = Vec::new();
        for Finding { rule, level, field, message } in findings {
            let error = FieldError::new(field, format!("{message} [{rule}]"));
            match level {
                Level::Deny => denials.push(error),
                Level::Warn | Level::Off => self.warnings.push(error.to_string()),
            }
        }
        denials
    }

    pub(super) fn note_waivers<'a>(&mut self, ids: impl Iterator<Item = &'a str>, settings: &Settings) {
        self.waived.extend(ids.filter(|id| rules::is_waived(id, settings)).map(str::to_owned));
    }

    pub fn is_allowed(&self) -> bool {
        self.refusal.is_none()
    }

    pub fn mutates(&self) -> bool {
        !self.patch.is_empty() || self.managed_fields.is_some()
    }

    /// `None` removes the field.
    pub(super) fn set(&mut self, path: &[&str], value: Option<Value>) {
        let path = PointerBuf::from_tokens(path.iter().copied());
        self.patch.push(match value {
            Some(value) => PatchOperation::Add(AddOperation { path, value }),
            None => PatchOperation::Remove(RemoveOperation { path }),
        });
    }

    /// `at` is the JSON pointer of both values.
    pub(super) fn patch_differences(&mut self, at: &str, from: &Value, to: &Value) {
        self.patch_below(&PointerBuf::parse(at).unwrap_or_default(), from, to);
    }

    /// `json_patch::diff` builds the path of every value that it visits, so it gets only the parts that differ.
    fn patch_below(&mut self, prefix: &PointerBuf, from: &Value, to: &Value) {
        match (from, to) {
            (Value::Object(from), Value::Object(to)) if from.keys().eq(to.keys()) => {
                for ((key, from), to) in from.iter().zip(to.values()).filter(|((_, from), to)| from != to) {
                    self.patch_below(&prefix.with_trailing_token(key), from, to);
                }
            }
            (Value::Array(from), Value::Array(to)) if from.len() <= to.len() => {
                for (index, to) in to.iter().enumerate().filter(|(index, to)| from.get(*index) != Some(to)) {
                    let path = prefix.with_trailing_token(index);
                    match from.get(index) {
                        Some(from) => self.patch_below(&path, from, to),
                        None => {
                            self.patch.push(PatchOperation::Add(AddOperation { path, value: to.clone() }))
                        }
                    }
                }
            }
            _ => self.patch_whole(prefix, from, to),
        }
    }

    fn patch_whole(&mut self, prefix: &PointerBuf, from: &Value, to: &Value) {
        for mut operation in json_patch::diff(from, to).0 {
            if let PatchOperation::Add(AddOperation { path, .. })
            | PatchOperation::Remove(RemoveOperation { path })
            | PatchOperation::Replace(json_patch::ReplaceOperation { path, .. }) = &mut operation
            {
                *path = prefix.concat(path);
            }
            self.patch.push(operation);
        }
    }

    /// For `--mode warn`: refuses, changes and records nothing.
    pub(super) fn into_warnings(self) -> Self {
        const PATHS_SHOWN: usize = 5;
        let refusals = self.refusal.iter().flat_map(|refusal| match refusal.causes.as_slice() {
            [] => vec![refusal.message.clone()],
            causes => causes.iter().map(ToString::to_string).collect(),
        });
        let mut said: Vec<_> = refusals.map(|message| format!("would refuse: {message}")).collect();
        if self.mutates() {
            let restored = self.managed_fields.iter().map(|_| MANAGED_FIELDS);
            let mut paths =
                Vec::from_iter(self.patch.iter().map(|change| change.path().as_str()).chain(restored));
            let more = if paths.len() > PATHS_SHOWN { " and more" } else { "" };
            paths.truncate(PATHS_SHOWN);
            said.push(format!("would change {}{more}", paths.join(", ")));
        }
        said.extend(self.warnings.iter().map(|warning| format!("would warn: {warning}")));
        let warnings = said.iter().map(|text| format!("awx-guard {text}")).collect();
        let would_refuse = self.message();
        let Self { is_routine, untried, waived, .. } = self;
        Self { warnings, is_routine, untried, waived, would_refuse, ..Self::default() }
    }
}
