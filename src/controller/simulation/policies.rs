//! The administrator's `AWXPolicy`s, which come, change and go, and what they mean by the manual.

use std::rc::Rc;

use fastrand::Rng;
use jiff::{Timestamp, tz::TimeZone};
use serde_json::{Value, json};

use super::{
    operator::VERSIONS,
    site::{NAMESPACES, Site, annotation},
};
use crate::policy::{Policies, Policy};

/// The strongest first. Each selects the tier of its name, and the last one every instance.
const NAMES: [&str; 3] = ["prod", "staging", "wide"];

/// The `spec` of each; null while it does not exist.
#[derive(Clone, Default)]
pub struct PolicySet {
    specs: [Rc<Value>; 3],
    /// The same, as the guard reads them.
    pub parsed: Policies,
}

impl PolicySet {
    /// Returns what was done.
    pub fn change_at_random(&mut self, rng: &mut Rng) -> String {
        let index = [0, 0, 1, 2, 2][rng.usize(..5)];
        let (name, value) = match rng.u8(..17) {
            0..3 => ("pin", json!(rng.choice(["defer", "defer", "reject", "off"]))),
            3..6 => ("approve", json!(if rng.bool() { Some("automatic") } else { rng.choice(VERSIONS) })),
            6..8 => ("maxConcurrent", json!(rng.choice([1, 1, 2]))),
            8..10 => ("drainTimeout", json!("100s")),
            10 => ("windows", window()),
            11 if NAMES[index] == "prod" => ("after", json!(["staging"])),
            12..14 => {
                let labels = json!({"fleet": format!("f{}", rng.u8(..3))});
                return self
                    .patch(index, json!({"podTemplates": {"task": {"metadata": {"labels": labels}}}}));
            }
            14 => return self.patch(index, Value::Null),
            15 => ("backup", json!({"keep": 1, "timeout": "20m"})),
            _ => ("approve", Value::Null),
        };
        self.patch(index, json!({"rollout": {name: if rng.u8(..6) == 0 { Value::Null } else { value }}}))
    }

    /// As a fleet might be set up. Returns what was done.
    pub fn start_at_random(&mut self, rng: &mut Rng) -> String {
        let mut maybe = |value: Value| rng.bool().then_some(value);
        let wide = json!({
            "pin": maybe("defer".into()),
            "approve": maybe("automatic".into()),
            "drainTimeout": maybe("100s".into()),
            "backup": maybe(json!({})),
            "maxConcurrent": maybe(2.into()).unwrap_or(1.into()),
        });
        let prod = json!({"maxConcurrent": maybe(1.into()), "after": maybe(json!(["staging"])), "windows": maybe(window())});
        let specs = [json!({"rollout": prod}), json!({}), json!({"rollout": wide})];
        Vec::from_iter(specs.into_iter().enumerate().map(|(index, spec)| self.patch(index, spec))).join("\n")
    }

    /// Returns what was done.
    pub fn pin_everything(&mut self) -> String {
        self.patch(2, json!({"rollout": {"pin": "defer", "approve": null}}))
    }

    fn patch(&mut self, index: usize, patch: Value) -> String {
        json_patch::merge(Rc::make_mut(&mut self.specs[index]), &patch);
        let existing = NAMES.iter().zip(&self.specs).filter(|(_, spec)| !spec.is_null());
        let read = |(name, spec): (&&str, &Rc<Value>)| {
            let mut object = json!({"metadata": {"name": name}, "spec": **spec});
            if *name != "wide" {
                object["spec"]["namespaceSelector"] = json!({"matchLabels": {"tier": name}});
            }
            Some(Policy::read(&object)).filter(|policy| policy.errors.is_empty()).unwrap()
        };
        self.parsed = existing.map(read).collect();
        format!("the policy {} is now {}", NAMES[index], self.specs[index])
    }

    /// What the strongest policy that has this part of a spec says, and that policy's name.
    pub fn find(&self, site: &Site, pointer: &str) -> Option<(&Value, &'static str)> {
        let mut own = NAMES.into_iter().zip(&self.specs).filter(|(name, _)| selects(name, site.tier));
        own.find_map(|(name, spec)| Some((spec.pointer(pointer)?, name)))
    }

    pub fn setting(&self, site: &Site, pointer: &str) -> &Value {
        self.find(site, pointer).map_or(&Value::Null, |(value, _)| value)
    }

    pub fn pins(&self, site: &Site, awx: &Value) -> bool {
        let pin = annotation(awx, "pin").or(self.setting(site, "/rollout/pin").as_str());
        pin.is_some_and(|pin| pin != "off")
            || awx["spec"]["auto_upgrade"] == false
            || annotation(awx, "auto-upgrade-lifted").is_some()
    }

    pub fn drains(&self, site: &Site, awx: &Value) -> bool {
        let own = awx["spec"]["upgrade_drain_timeout"].as_u64();
        own.map_or(!self.setting(site, "/rollout/drainTimeout").is_null(), |seconds| seconds > 0)
    }

    pub fn is_in_a_window(&self, site: &Site, now: Timestamp) -> bool {
        self.setting(site, "/rollout/windows").is_null() || now.to_zoned(TimeZone::UTC).minute() < 30
    }
}

/// The first half of every hour.
fn window() -> Value {
    json!([{"schedule": "0 * * * *", "duration": "30m"}])
}

fn selects(policy: &str, tier: &str) -> bool {
    policy == "wide" || policy == tier
}

/// The instances that a policy selects.
pub fn selected_by(policy: &str) -> impl Iterator<Item = usize> {
    (0..NAMESPACES.len()).filter(move |at| selects(policy, NAMESPACES[*at].1))
}
