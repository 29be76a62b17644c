//! Updates only. nginx then listens on IPv6 again, and dies on a node that has none.

use crate::{
    model::{Level, operator::IPV6_DISABLED},
    rules::{Mistake, Rule, Subject},
};

pub const RULE: Rule = Rule {
    id: "ipv6-reenabled",
    level: Level::Warn,
    summary: "`ipv6_disabled` was true and no longer is.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let is_reenabled =
        subject.old.is_some_and(|old| old.is_true(IPV6_DISABLED)) && !subject.may_be_true(IPV6_DISABLED);
    let message = "nginx will listen on IPv6 again, and die on nodes without it; keep `ipv6_disabled: true` unless they all have it";
    Vec::from_iter(is_reenabled.then(|| Mistake::new(IPV6_DISABLED, message)))
}
