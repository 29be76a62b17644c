//! Checks users' pod templates when they are written, so that none reaches a workload and fails there.

use serde_json::{Value, json};

use super::{Decision, Fleet, Sample, decision::Untried};
use crate::{
    model::{Digest, FieldError, InstanceKey, Role},
    overlay::{self, Layers, Overlaid},
    policy::Settings,
};

/// A template that a write sets or changes.
pub(super) struct Changed<'a> {
    pub role: Role,
    pub path: String,
    pub template: &'a Value,
}

/// The checks that need no workload.
pub(super) fn check(changed: &Changed, decision: &mut Decision) -> Vec<FieldError> {
    decision
        .warnings
        .extend(overlay::unknown_fields(changed.template, &changed.path).iter().map(ToString::to_string));
    overlay::validate(changed.template, &changed.path)
}

/// Merges it into the sample's workloads, as `settings` would have it after the write.
pub(super) fn try_on(
    changed: &Changed,
    sample: &Sample,
    settings: &Settings,
    fleet: &Fleet,
    decision: &mut Decision,
) -> Vec<FieldError> {
    let (key, layers) = (settings.awx.key(), Layers::of(settings, changed.role));
    let mut errors = Vec::new();
    for (workload, object) in sample.workloads.iter().filter(|(workload, _)| workload.role == changed.role) {
        let invalid = |error: String| {
            FieldError::new(
                &changed.path,
                format!("gives {} {} an invalid pod: {error}", workload.kind, workload.name),
            )
        };
        match overlay::render(&key.name, Overlaid::of(object), Some(Overlaid::of(object)), &layers) {
            Ok(rendered) => {
                let claims = &object["spec"]["volumeClaimTemplates"];
                errors.extend(
                    dry_run(&key, &rendered.template, claims, fleet, decision).iter().cloned().map(invalid),
                );
                decision
                    .warnings
                    .extend(rendered.skipped.iter().map(|entry| format!("{}: {entry}", changed.path)));
            }
            Err(found) => errors.extend(found.iter().map(ToString::to_string).map(invalid)),
        }
    }
    errors
}

/// What the API server finds wrong with a pod template. If it has not been asked yet, the decision asks for that.
pub(super) fn dry_run<'f>(
    instance: &InstanceKey,
    template: &Value,
    claims: &Value,
    fleet: &'f Fleet,
    decision: &mut Decision,
) -> &'f [String] {
    if !fleet.has_controller {
        return &[];
    }
    let mut template = template.clone();
    // A StatefulSet's claims become volumes only in its pods.
    if let (Some(claims), Some(Value::Object(pod))) = (claims.as_array(), template.get_mut("spec"))
        && let Value::Array(volumes) = pod.entry("volumes").or_insert(json!([]))
    {
        for name in claims.iter().map(|claim| &claim["metadata"]["name"]) {
            volumes.retain(|volume| volume["name"] != *name);
            volumes.push(json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
        }
    }
    let digest = Digest::of(&template);
    fleet.dry_runs.get(&digest).map(Vec::as_slice).unwrap_or_else(|| {
        decision.untried.push(Untried { digest, namespace: instance.namespace.clone(), template });
        &[]
    })
}
