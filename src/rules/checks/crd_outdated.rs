//! Needs the CRD: the cluster's, or `--crd`. From 2.18.0 the operator reads two fields whose default only the CRD gives, so
//! under an older one every run fails. `helm upgrade` leaves CRDs as they are. The operator's version is taken from the
//! instance's label, and a manifest without one is taken to be for a current operator.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject, subject::Occasion},
    schema,
};

pub const RULE: Rule = Rule {
    id: "crd-outdated",
    level: Level::Warn,
    summary: "The installed CRD is older than the operator.",
    check,
};

const NEEDED: [&str; 2] = ["web_manage_replicas", "task_manage_replicas"];

fn check(subject: &Subject) -> Vec<Mistake> {
    let needs_them = match subject.operator_version() {
        Some(version) => version.semver().is_some_and(|version| (version.major, version.minor) >= (2, 18)),
        None => matches!(subject.occasion, Occasion::Manifest(_)),
    };
    let lacking = NEEDED.into_iter().find(|field| needs_them && !schema::is_field(field, subject.schema));
    let message = "the AWX CRD lacks this field, so every run of operator 2.18.0 or later fails; apply that operator's \
        CRDs with `kubectl apply --server-side --force-conflicts`";
    Vec::from_iter(lacking.map(|field| Mistake::new(field, message)))
}
