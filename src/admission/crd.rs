//! Writes to the AWX CRD.

use std::sync::Arc;

use super::{Decision, Fleet, request::Write};
use crate::{
    model::{annotation, operator},
    schema,
};

pub(super) fn mutate(write: &Write, fleet: &Fleet) -> Decision {
    let (mut crd, old) = (write.new.clone(), Some(&write.old).filter(|old| !old.is_null()));
    let instances: Vec<_> = fleet.awxs.iter().map(Arc::as_ref).collect();
    let mut decision =
        Decision { warnings: schema::extend(&mut crd, old, &instances), ..Decision::default() };
    decision.patch_differences("", &write.new, &crd);
    decision
}

/// Deleting the CRD deletes every instance, with its Deployments and its database.
pub(super) fn validate(write: &Write, fleet: &Fleet) -> Decision {
    if !write.new.is_null() || write.old["metadata"]["annotations"][annotation::ALLOW_DELETE] == "true" {
        return Decision::routine();
    }
    let Some(first) = fleet.awxs.first() else { return Decision::default() };
    Decision::held(format!(
        "deleting this CRD would delete every AWX instance ({} in all, such as {}). To allow it, run `kubectl \
         annotate crd {} {}=true`",
        fleet.awxs.len(),
        first.key(),
        operator::CRD_NAME,
        annotation::ALLOW_DELETE,
    ))
}
