//! What `doctor` has found.

use serde::Serialize;

use crate::{cluster, ops::words};

#[derive(Default, Serialize)]
pub struct Report {
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    subject: String,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(Serialize)]
#[serde(tag = "result", rename_all = "lowercase")]
pub enum Verdict {
    Ok {
        message: String,
    },
    /// It may be meant so.
    Warning {
        message: String,
        fix: String,
    },
    Fault {
        message: String,
        fix: String,
    },
    Unknown {
        message: String,
    },
}

impl Verdict {
    pub fn fine(message: impl Into<String>) -> Self {
        Self::Ok { message: message.into() }
    }

    pub fn warning(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Warning { message: message.into(), fix: fix.into() }
    }

    pub fn fault(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Fault { message: message.into(), fix: fix.into() }
    }

    pub fn unknown(message: impl ToString) -> Self {
        Self::Unknown { message: message.to_string() }
    }
}

impl Report {
    /// A request that fails leaves its check open, and stops no other.
    pub(super) fn add(&mut self, subject: impl Into<String>, verdict: cluster::Result<Verdict>) {
        self.checks
            .push(Check { subject: subject.into(), verdict: verdict.unwrap_or_else(Verdict::unknown) });
    }

    pub fn has_fault(&self) -> bool {
        self.checks.iter().any(|check| matches!(check.verdict, Verdict::Fault { .. }))
    }

    pub fn lines(&self) -> Vec<String> {
        let (mut rows, [mut faults, mut warnings, mut unknown]) = (Vec::new(), [0; 3]);
        for Check { subject, verdict } in &self.checks {
            let (result, message, fix, count) = match verdict {
                Verdict::Ok { message } => ("ok", message, None, &mut 0),
                Verdict::Warning { message, fix } => ("warning", message, Some(fix), &mut warnings),
                Verdict::Fault { message, fix } => ("FAULT", message, Some(fix), &mut faults),
                Verdict::Unknown { message } => ("unknown", message, None, &mut unknown),
            };
            *count += 1;
            rows.push([result.to_owned(), subject.clone(), message.clone()]);
            rows.extend(fix.map(|fix| [String::new(), String::new(), format!("Fix: {fix}")]));
        }
        let sum = format!(
            "{}, {}, {unknown} not checked.",
            words::count(faults, "fault"),
            words::count(warnings, "warning")
        );
        [words::columns(rows), vec![String::new(), sum]].concat()
    }
}
