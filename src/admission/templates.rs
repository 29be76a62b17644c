//! Checks users' pod templates when they are written, so that none reaches a workload and fails there.

use serde_json::Value;

use super::{
    Decision, Fleet, Sample,
    fit::{Misfit, Target},
    limits,
    size::Size,
};
use crate::{
    model::{FieldError, Role, Workload},
    overlay::{self, Layers, Overlaid},
    policy::Settings,
};

/// A template that a write sets or changes.
pub(super) struct Changed<'a> {
    pub role: Role,
    pub path: String,
    pub template: &'a Value,
    pub before: Option<&'a Value>,
}

impl Changed<'_> {
    /// Checks its size, and then merges it into each sample's workloads, as its settings would have it after the write.
    pub fn check(
        &self,
        samples: &[(&Sample, Settings)],
        fleet: &Fleet,
        decision: &mut Decision,
    ) -> Vec<FieldError> {
        let added = limits::added_by([self.template], self.role);
        if let Some(growth) = added.growth_past(limits::SPEC, limits::added_by(self.before, self.role)) {
            return vec![self.error(format!("is too large: merged into every container, it adds {growth}"))];
        }
        let is_oversized = added.exceeds(limits::SPEC) || Size::of(self.template).bytes > overlay::MAX_BYTES;
        if is_oversized && self.shrinks() {
            decision.warnings.push(self.error("is still too large, so it is not checked").to_string());
            return Vec::new();
        }
        match overlay::validate(self.template, &self.path) {
            errors if errors.is_empty() => self.try_on(samples, fleet, decision),
            errors if is_oversized => errors,
            // The rule `pod-template` reports them, and excuses those that are stored.
            _ => Vec::new(),
        }
    }

    /// Whether it could be wrong in a way that only the workloads show.
    pub fn needs_samples(&self) -> bool {
        self.template.as_object().is_some_and(|fields| !fields.is_empty())
    }

    pub fn error(&self, message: impl Into<String>) -> FieldError {
        FieldError::new(&self.path, message)
    }

    fn shrinks(&self) -> bool {
        self.before.is_some_and(|before| !Size::of(self.template).exceeds(Size::of(before)))
    }

    fn try_on(
        &self,
        samples: &[(&Sample, Settings)],
        fleet: &Fleet,
        decision: &mut Decision,
    ) -> Vec<FieldError> {
        let (mut errors, mut untried, mut is_tried) = (Vec::new(), Vec::new(), false);
        for (sample, settings) in samples {
            let layers = Layers::of(settings, self.role);
            for (workload, object) in sample.workloads.iter().filter(|(found, _)| found.role == self.role) {
                let title = format!("{} {}", workload.kind, workload.name);
                match fit(workload, object, &layers, fleet, decision) {
                    Ok(skipped) => {
                        is_tried = true;
                        decision.warnings.extend(skipped.iter().map(|entry| self.error(entry).to_string()));
                    }
                    Err(Misfit::Invalid(found)) => errors
                        .extend(found.iter().map(|e| self.error(format!("gives {title} an invalid pod: {e}")))),
                    Err(Misfit::Conflicts(found)) => errors.extend(found.iter().map(|c| self.error(c.explain()))),
                    Err(Misfit::TooLarge(text)) if self.shrinks() => {
                        decision.warnings.push(self.error(format!("is still too large for {title}: {text}")).to_string());
                    }
                    Err(Misfit::TooLarge(text)) => errors.push(self.error(format!("is too large for {title}: {text}"))),
                    Err(misfit @ Misfit::Untried(_)) => untried.push(self.error(format!(
                        "cannot be tried on {title}: {}. Try again, and if it keeps failing, let the guard make \
                         that dry run in the namespace {}",
                        misfit.explain(),
                        workload.instance.namespace
                    ))),
                }
            }
            // The others would only repeat it.
            if !errors.is_empty() {
                return errors;
            }
        }
        if !is_tried {
            return untried;
        }
        // One namespace that allows no dry run must not block a policy for all the others.
        decision.warnings.extend(untried.iter().map(ToString::to_string));
        Vec::new()
    }
}

/// As for an empty patch. Returns a sentence for each entry that matched no container.
fn fit(
    workload: &Workload,
    object: &Value,
    layers: &Layers,
    fleet: &Fleet,
    decision: &mut Decision,
) -> Result<Vec<String>, Misfit> {
    let stored = Overlaid::of(object);
    let annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    let lengths = annotations.map(|(key, value)| (key.as_str(), value.as_str().map_or(0, str::len)));
    let target = Target {
        instance: &workload.instance,
        role: workload.role,
        incoming: stored,
        stored: Some(stored),
        kept: &Layers::recorded(stored.record),
        claims: &object["spec"]["volumeClaimTemplates"],
        annotations: limits::others_bytes(lengths),
        is_operators: false,
    };
    target.fit(layers, fleet, decision).map(|rendered| rendered.skipped)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{
        admission::{Fleet, LastSeen, Mode, Options, Request, unchecked},
        model::Route,
    };

    #[test]
    fn a_new_template_is_refused_while_the_workloads_cannot_be_read() {
        let refusal = |template| {
            let request = json!({
                "uid": "1",
                "kind": {"group": "awx-guard.dev", "kind": "AWXPolicy"},
                "operation": "CREATE",
                "object": {"metadata": {"name": "site"}, "spec": {"podTemplates": {"web": template}}},
            });
            let review =
                json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
            let (body, fleet) = (review.to_string(), Fleet { has_controller: true, ..Fleet::default() });
            let options = Options { mode: Mode::Enforce, operator_users: Vec::new(), ipv6_disabled: false };
            let seen = LastSeen { fleet: &fleet, awx: None, cause: "too slow" };
            unchecked(Route::Validate, &Request::parse(body.as_bytes()).unwrap(), &seen, &options).message()
        };
        assert!(refusal(json!({"spec": {"hostname": "a"}})).unwrap().contains("(too slow). Try again"));
        assert_eq!(refusal(json!({})), None);
    }
}
