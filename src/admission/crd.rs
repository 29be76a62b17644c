//! Writes to the AWX CRD, and deletions of the guard's own.

use std::sync::Arc;

use kube::CustomResourceExt;

use super::{Decision, Fleet, request::Write};
use crate::{
    model::{AwxPolicy, AwxRollout, annotation, operator},
    schema,
};

/// The guard's own CRDs must be writable while no guard runs, or it could be neither installed nor mended.
pub(super) fn is_guarded(name: &str, is_delete: bool) -> bool {
    name == operator::CRD_NAME || is_delete && [AwxPolicy::crd_name(), AwxRollout::crd_name()].contains(&name)
}

pub(super) fn mutate(write: &Write, fleet: &Fleet) -> Decision {
    let (mut crd, old) = (write.new.clone(), Some(&write.old).filter(|old| !old.is_null()));
    let instances: Vec<_> = fleet.awxs.iter().map(Arc::as_ref).collect();
    let mut decision =
        Decision { warnings: schema::extend(&mut crd, old, &instances), ..Decision::default() };
    decision.patch_differences("", &write.new, &crd);
    decision
}

/// Deleting a CRD deletes every object of its kind.
pub(super) fn validate(write: &Write, fleet: &Fleet) -> Decision {
    if !write.new.is_null() || write.old["metadata"]["annotations"][annotation::ALLOW_DELETE] == "true" {
        return Decision::routine();
    }
    let name = write.old["metadata"]["name"].as_str().unwrap_or(operator::CRD_NAME);
    let instances = || fleet.awxs.iter().map(|awx| awx.key().to_string()).collect();
    let (loss, affected): (_, Vec<_>) = if name == AwxPolicy::crd_name() {
        let policies = fleet.policies.iter().map(|policy| policy.name.clone());
        ("every AWXPolicy, and lift its pins", policies.collect())
    } else if name == AwxRollout::crd_name() {
        ("the approvals and the history of every AWX instance", instances())
    } else {
        ("every AWX instance", instances())
    };
    let Some(first) = affected.first() else { return Decision::default() };
    Decision::held(format!(
        "deleting this CRD would delete {loss} ({} in all, such as {first}). To allow it, run `kubectl annotate \
         crd {name} {}=true`",
        affected.len(),
        annotation::ALLOW_DELETE,
    ))
}
