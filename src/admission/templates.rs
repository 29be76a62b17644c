//! Checks users' pod templates when they are written, so that none reaches a workload and fails there.

use serde_json::Value;

use super::{
    Decision, Fleet,
    fit::{Misfit, Target, fit_bare},
    limits,
    size::Size,
};
use crate::{
    model::{FieldError, Role, Workload},
    overlay::{self, BarePod, Layers, Overlaid},
    policy::Settings,
};

/// A template that a write sets or changes.
pub(super) struct Changed<'a> {
    pub role: Role,
    pub path: String,
    pub template: &'a Value,
    pub before: Option<&'a Value>,
}

/// An instance to try a template on, with its settings after the write.
pub(super) struct Candidate<'a> {
    pub settings: Settings<'a>,
    pub workloads: &'a [(Workload, Value)],
}

/// How a template has fared in one pod.
struct Tried<'a> {
    title: String,
    namespace: &'a str,
    /// With a sentence for each entry that matched no container.
    outcome: Result<Vec<String>, Misfit>,
}

impl Changed<'_> {
    /// Checks its size, and then merges it into each candidate's pods.
    pub fn check(&self, candidates: &[Candidate], fleet: &Fleet, decision: &mut Decision) -> Vec<FieldError> {
        let added = limits::added_by([self.template], self.role);
        if let Some(growth) = added.growth_past(limits::SPEC, limits::added_by(self.before, self.role)) {
            return vec![self.error(format!("is too large: merged into every container, it adds {growth}"))];
        }
        let is_oversized = added.exceeds(limits::SPEC) || Size::of(self.template).bytes > overlay::MAX_BYTES;
        if is_oversized && self.shrinks() {
            decision.warnings.push(self.error("is still too large, so it is not checked").to_string());
            return Vec::new();
        }
        match overlay::validate(self.template, self.role, &self.path) {
            errors if errors.is_empty() => self.try_on(candidates, fleet, decision),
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

    fn try_on(&self, candidates: &[Candidate], fleet: &Fleet, decision: &mut Decision) -> Vec<FieldError> {
        let (mut errors, mut untried, mut is_tried) = (Vec::new(), Vec::new(), false);
        for Tried { title, namespace, outcome } in self.trials(candidates, fleet, decision) {
            match outcome {
                // The others would only repeat it.
                _ if !errors.is_empty() => break,
                Ok(skipped) => {
                    is_tried = true;
                    decision.warnings.extend(skipped.iter().map(|entry| self.error(entry).to_string()));
                }
                Err(Misfit::Invalid(found)) => {
                    errors.extend(found.iter().map(|e| self.error(format!("gives {title} an invalid pod: {e}"))));
                }
                Err(Misfit::Conflicts(found)) => errors.extend(found.iter().map(|c| self.error(c.explain()))),
                Err(Misfit::TooLarge(text)) if self.shrinks() => {
                    decision.warnings.push(self.error(format!("is still too large for {title}: {text}")).to_string());
                }
                Err(Misfit::TooLarge(text)) => errors.push(self.error(format!("is too large for {title}: {text}"))),
                Err(misfit @ Misfit::Untried(_)) => untried.push(self.error(format!(
                    "cannot be tried on {title}: {}. Try again, and if it keeps failing, let the guard make that dry \
                     run in the namespace {namespace}",
                    misfit.explain(),
                ))),
            }
        }
        if !errors.is_empty() {
            return errors;
        }
        if !is_tried && !candidates.is_empty() {
            return untried;
        }
        // One namespace that allows no dry run must not block a policy for all the others.
        decision.warnings.extend(untried.iter().map(ToString::to_string));
        Vec::new()
    }

    fn trials<'a>(
        &self,
        candidates: &'a [Candidate],
        fleet: &'a Fleet,
        decision: &mut Decision,
    ) -> Vec<Tried<'a>> {
        let layers = |candidate: &Candidate| Layers::of(&candidate.settings, self.role);
        let Some(bare) = BarePod::of(self.role) else {
            let workloads =
                candidates.iter().flat_map(|it| it.workloads.iter().map(move |workload| (it, workload)));
            let trials = workloads.filter(|(_, (it, _))| it.role == self.role).map(
                |(candidate, (workload, object))| Tried {
                    title: format!("{} {}", workload.kind, workload.name),
                    namespace: &workload.instance.namespace,
                    outcome: fit(workload, object, &layers(candidate), fleet, decision),
                },
            );
            return trials.collect();
        };
        let mut places = Vec::from_iter(
            candidates.iter().map(|it| (it.settings.awx.metadata.namespace.as_str(), layers(it))),
        );
        // No later dry run stands between this template and a pod, so it is tried even before it selects anything.
        if places.is_empty() {
            let any = fleet.members.iter().flatten().map(|it| it.awx.metadata.namespace.as_str()).next();
            places.push((any.unwrap_or("default"), Layers::only(self.template)));
        }
        let trials = places.into_iter().map(|(namespace, layers)| Tried {
            title: format!("a {}", self.role),
            namespace,
            outcome: fit_bare(bare, namespace, &layers, fleet, decision),
        });
        trials.collect()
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
