//! `-o sarif`: SARIF 2.1.0, which code scanning services show in a pull request.

use serde_json::{Value, json};

use super::{Report, Row};
use crate::{model::Level, rules};

pub fn log(report: &Report) -> Value {
    let rules = rules::catalogue().map(|rule| {
        json!({"id": rule.id, "shortDescription": {"text": rule.summary}, "defaultConfiguration": {"level": level(rule.level)}})
    });
    let errors = report.errors.iter().map(|error| {
        json!({"level": "error", "message": {"text": error.cause}, "locations": [in_file(&error.file, error.line)]})
    });
    let gaps = report.gaps.iter().map(|gap| json!({"level": "warning", "message": {"text": gap}}));
    let mut log = json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "awx-guard", "version": env!("CARGO_PKG_VERSION"), "rules": Value::from_iter(rules)}},
            "invocations": [{
                "executionSuccessful": report.errors.is_empty(),
                "toolExecutionNotifications": Value::from_iter(errors.chain(gaps)),
            }],
        }],
    });
    // Outside the macro, which would copy them.
    log["runs"][0]["results"] = report.rows.iter().map(result).collect();
    log
}

fn result(Row { object, finding, location }: &Row) -> Value {
    let mut place = location.as_ref().map_or_else(|| json!({}), |at| in_file(&at.file, Some(at.line)));
    place["logicalLocations"] =
        json!([{"fullyQualifiedName": format!("{object}/{}", finding.field), "kind": "property"}]);
    json!({
        "ruleId": finding.rule,
        "level": level(finding.level),
        "message": {"text": format!("{}: {}", finding.field, finding.message)},
        "locations": [place],
    })
}

fn level(level: Level) -> &'static str {
    match level {
        Level::Deny => "error",
        Level::Warn => "warning",
        Level::Off => "none",
    }
}

fn in_file(file: &str, line: Option<usize>) -> Value {
    let mut physical = json!({"artifactLocation": {"uri": uri(file)}});
    if let Some(line) = line {
        physical["region"] = json!({"startLine": line});
    }
    json!({"physicalLocation": physical})
}

/// A relative path stays relative, without `./`: that is how a service finds the file in the repository.
fn uri(file: &str) -> String {
    let path = file.replace(std::path::MAIN_SEPARATOR, "/");
    let mut uri = String::from(if path.starts_with('/') { "file://" } else { "" });
    for byte in path.trim_start_matches("./").bytes() {
        match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'.' | b'_' | b'~' | b'/' => {
                uri.push(byte.into())
            }
            _ => uri.push_str(&format!("%{byte:02X}")),
        }
    }
    uri
}
