//! Fills in what a write to an AWX leaves out, and removes its nulls.

mod authorship;
#[cfg(test)]
mod tests;

use serde_json::Value;

use self::authorship::Authorship;
use crate::{
    model::{Awx, Object, Role, operator, printable},
    policy::Settings,
};

pub struct Write<'a> {
    /// The whole incoming AWX.
    pub object: &'a Value,
    pub old: Option<&'a Awx>,
    pub settings: &'a Settings<'a>,
    /// What `--default-ipv6-disabled` comes to on this node.
    pub ipv6_disabled: bool,
}

#[derive(Debug, PartialEq)]
pub struct Filled {
    pub spec: Object,
    pub warnings: Vec<String>,
}

/// `None` if the write is to be left alone.
pub fn fill(write: &Write) -> Option<Filled> {
    let written = match &write.object["spec"] {
        Value::Object(spec) => spec,
        Value::Null => &Object::new(),
        _ => return None,
    };
    if write.old.is_some_and(|old| old.spec == *written) {
        return None;
    }
    let mut spec = written.clone();
    spec.retain(|_, value| !value.is_null());
    for (field, value) in &mut spec {
        // Cleaning a field that the write does not touch could restart pods.
        if write.old.is_none_or(|old| old.field(field) != Some(&*value)) {
            remove_nulls(field, value);
        }
    }

    let authorship = Authorship::of(write.object);
    let mut warnings = Vec::new();
    for Fallback { field, mut value, source } in fallbacks(write) {
        let current = spec.get(field);
        let is_left_out = current.is_none_or(|value| authorship.was_defaulted(field, value));
        // An update gets back only what it dropped, so that a new default restarts nothing.
        let is_due = write.old.is_none_or(|old| old.field(field).is_some_and(|old| Some(old) != current));
        remove_nulls(field, &mut value);
        if is_left_out && is_due && current != Some(&value) {
            let may_show = field == operator::IPV6_DISABLED || operator::is_image_field(field);
            let to = if may_show { format!(" to {value}") } else { String::new() };
            warnings
                .push(printable(&format!("spec.{field} was left out and is set{to} from {source}")).into());
            spec.insert(field.to_owned(), value);
        }
    }
    (spec != *written).then_some(Filled { spec, warnings })
}

/// What a field gets when it is left out.
struct Fallback<'a> {
    field: &'a str,
    value: Value,
    source: String,
}

fn fallbacks<'a>(write: &Write<'a>) -> Vec<Fallback<'a>> {
    let mut defaults = write.settings.defaults();
    let ipv6 =
        |value, source: &str| Fallback { field: operator::IPV6_DISABLED, value, source: source.into() };
    let own = match write.old.and_then(|old| old.field(operator::IPV6_DISABLED)) {
        Some(old) => {
            defaults.remove(operator::IPV6_DISABLED);
            Some(ipv6(old.clone(), "its previous value"))
        }
        None if defaults.contains_key(operator::IPV6_DISABLED) => None,
        None => Some(ipv6(write.ipv6_disabled.into(), "the guard's --default-ipv6-disabled")),
    };
    let from_policies = defaults.into_iter().map(|(field, default)| Fallback {
        field,
        value: default.value.clone(),
        source: format!("AWXPolicy {}", default.policy),
    });
    own.into_iter().chain(from_policies).collect()
}

/// A null means something in a pod template, where it removes, and within a setting's value, where it is `None`.
fn remove_nulls(field: &str, value: &mut Value) {
    match field {
        _ if Role::ALL.iter().any(|role| role.template_field() == field) => {}
        "extra_settings" => remove_nulls_within(value, 2),
        _ => remove_nulls_within(value, usize::MAX),
    }
}

fn remove_nulls_within(value: &mut Value, levels: usize) {
    let Some(levels) = levels.checked_sub(1) else { return };
    let keep = |value: &mut Value| {
        remove_nulls_within(value, levels);
        !value.is_null()
    };
    match value {
        Value::Object(fields) => fields.retain(|_, value| keep(value)),
        Value::Array(entries) => entries.retain_mut(keep),
        _ => {}
    }
}
