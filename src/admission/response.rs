//! A decision as the API server reads it.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{Decision, decision::MANAGED_FIELDS, request::API_VERSION};
use crate::model::printable;

/// Past 4,096 characters in all, the API server cuts every warning to 256.
const WARNING_BUDGET: usize = 3900;
/// In characters. It leaves room for dozens of findings.
const LONGEST_ANNOTATION: usize = 8192;

/// The AdmissionReview that answers the request `uid`.
pub fn response(uid: &str, decision: &Decision) -> Vec<u8> {
    let mut response = json!({"uid": uid, "allowed": decision.is_allowed()});
    if let Some(message) = decision.message() {
        response["status"] =
            json!({"status": "Failure", "code": 403, "reason": "Forbidden", "message": message});
        let causes = decision.refusal.iter().flat_map(|refusal| &refusal.causes);
        let causes: Vec<_> = causes
            .map(|cause| json!({"reason": "FieldValueInvalid", "field": cause.field, "message": cause.message}))
            .collect();
        if !causes.is_empty() {
            response["status"]["details"] = json!({"causes": causes});
        }
    } else if decision.mutates() {
        response["patchType"] = "JSONPatch".into();
        response["patch"] = BASE64_STANDARD.encode(decision.patch_text()).into();
    }
    if !decision.warnings.is_empty() {
        response["warnings"] = within_budget(&decision.warnings).into();
    }
    for (key, text) in audit_annotations(decision) {
        response["auditAnnotations"][key] = text.chars().take(LONGEST_ANNOTATION).collect::<String>().into();
    }
    let mut review = json!({"apiVersion": API_VERSION, "kind": "AdmissionReview"});
    review["response"] = response;
    serde_json::to_vec(&review).unwrap_or_default()
}

/// The API server puts the webhook's name in front of each key.
fn audit_annotations(decision: &Decision) -> impl Iterator<Item = (&'static str, String)> {
    let waived = Vec::from_iter(decision.waived.iter().map(String::as_str)).join(",");
    [
        ("refused", decision.message()),
        ("would-refuse", decision.would_refuse.clone()),
        ("waived", Some(waived)),
    ]
    .into_iter()
    .filter_map(|(key, text)| Some((key, text.filter(|text| !text.is_empty())?)))
}

impl Decision {
    /// The whole JSON patch.
    pub fn patch_text(&self) -> String {
        let changes = self.patch.iter().map(|operation| serde_json::to_string(operation).unwrap_or_default());
        let restored = (self.managed_fields.iter())
            .map(|stored| format!(r#"{{"op":"add","path":"{MANAGED_FIELDS}","value":{stored}}}"#));
        format!("[{}]", Vec::from_iter(changes.chain(restored)).join(","))
    }

    /// The refusal's text, safe for a terminal. Only a list of causes has several lines.
    pub fn message(&self) -> Option<String> {
        let refusal = self.refusal.as_ref()?;
        Some(if refusal.causes.is_empty() {
            printable(&refusal.message).into_owned()
        } else {
            refusal.message.clone()
        })
    }
}

fn within_budget(warnings: &[String]) -> Vec<Value> {
    let (mut kept, mut used) = (Vec::new(), 0);
    for warning in warnings.iter().map(|warning| printable(warning)) {
        used += warning.len();
        if used > WARNING_BUDGET && !kept.is_empty() {
            let left = warnings.len() - kept.len();
            kept.push(
                format!("{left} more warnings are left out; `awx-guard audit` lists every finding").into(),
            );
            break;
        }
        kept.push(warning.into());
    }
    kept
}
