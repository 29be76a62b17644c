//! Which objects an audit reports on. The others are still read, as what stands around those.

use anyhow::ensure;
use kube::core::{Selector, SelectorExt};
use serde_json::Value;

use crate::{
    model::StringMap,
    policy::{Policies, Settings},
};

#[derive(Default)]
pub struct Scope {
    pub labels: Selector,
    /// Only this policy, and what it selects.
    pub policy: Option<String>,
}

impl Scope {
    /// A mistyped name must not pass as a clean audit.
    pub(super) fn check(&self, policies: &Policies) -> anyhow::Result<()> {
        let Some(name) = &self.policy else { return Ok(()) };
        ensure!(policies.get(name).is_some(), "found no AWXPolicy named {name}");
        Ok(())
    }

    pub(super) fn covers(&self, settings: &Settings) -> bool {
        let is_selected = |name: &String| settings.policies().iter().any(|policy| policy.name == *name);
        self.labels.matches(&settings.awx.metadata.labels) && self.policy.as_ref().is_none_or(is_selected)
    }

    pub(super) fn covers_policy(&self, policy: &Value) -> bool {
        let labels: StringMap =
            serde_json::from_value(policy["metadata"]["labels"].clone()).unwrap_or_default();
        self.labels.matches(&labels)
            && self.policy.as_ref().is_none_or(|name| policy["metadata"]["name"] == *name)
    }
}
