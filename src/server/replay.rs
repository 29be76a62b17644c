//! One recorded request through both passes, as the API server would send it.

use serde::Serialize;
use serde_json::Value;

use super::Offline;
use crate::{admission::Request, model::Route};

/// The fields that serialize are the public output of `review -o json`.
#[derive(Serialize)]
pub struct Replayed {
    pub allowed: bool,
    pub code: u16,
    /// Empty unless it is refused.
    pub message: String,
    pub warnings: Vec<String>,
    /// The mutated object; null for a deletion.
    pub object: Value,
    #[serde(skip)]
    pub is_mutated: bool,
    /// The operation, and what on.
    #[serde(skip)]
    pub title: String,
}

impl Offline {
    pub fn replay(&self, recorded: &str) -> Result<Replayed, String> {
        let request = Request::parse(recorded.as_bytes())?;
        let mutation = self.decide(Route::Mutate, &request);
        let patch: json_patch::Patch =
            serde_json::from_str(&mutation.patch_text()).map_err(|error| error.to_string())?;
        let mut warnings = mutation.warnings;

        let mut review: Value = serde_json::from_str(recorded).map_err(|error| error.to_string())?;
        if let Some(object) = review.pointer_mut("/request/object") {
            json_patch::patch(object, &patch)
                .map_err(|error| format!("cannot patch request.object: {error}"))?;
        }
        let verdict = self.decide(Route::Validate, &Request::parse(review.to_string().as_bytes())?);
        let message = verdict.message().unwrap_or_default();
        let allowed = verdict.is_allowed();
        warnings.extend(verdict.warnings);
        let object = request.object.to_string();
        Ok(Replayed {
            allowed,
            code: if allowed { 200 } else { 403 },
            message,
            warnings,
            object: review.pointer_mut("/request/object").map(Value::take).unwrap_or_default(),
            is_mutated: !patch.is_empty(),
            title: format!("{} {} {}", request.operation, request.kind, object.trim_start_matches('/')),
        })
    }
}
