//! Label selectors.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};

use super::StringMap;

/// An absent selector selects everything. So does an invalid one: a mistake must not lift a pin.
pub fn selects(selector: Option<&LabelSelector>, labels: &StringMap) -> bool {
    selector.and_then(|selector| Selector::try_from(selector.clone()).ok()).is_none_or(|s| s.matches(labels))
}
