//! `-o json`. Its keys are public.

use serde::Serialize;

use super::{Report, Row};
use crate::model::Level;

#[derive(Serialize)]
pub struct Document<'a> {
    findings: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    rule: &'a str,
    level: Level,
    namespace: &'a str,
    name: &'a str,
    field: &'a str,
    message: &'a str,
    file: Option<&'a str>,
    line: Option<usize>,
}

pub fn document(report: &Report) -> Document<'_> {
    let entries = report.rows.iter().map(|Row { object, finding, location }| Entry {
        rule: &finding.rule,
        level: finding.level,
        namespace: &object.key.namespace,
        name: &object.key.name,
        field: &finding.field,
        message: &finding.message,
        file: location.as_ref().map(|location| location.file.as_str()),
        line: location.as_ref().map(|location| location.line),
    });
    Document { findings: entries.collect() }
}
