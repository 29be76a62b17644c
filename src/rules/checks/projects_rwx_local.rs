//! ReadWriteMany is the default. `local-path`, `openebs-hostpath`, `gp2`, `gp3`, `managed-csi` and `standard-rwo` normally
//! cannot give that, so the claim and the pods stay Pending.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject},
};

pub const RULE: Rule = Rule {
    id: "projects-rwx-local",
    level: Level::Warn,
    summary: "The projects claim asks for ReadWriteMany from a class that serves one node.",
    check,
};

const CLASS: &str = "projects_storage_class";
const MODE: &str = "projects_storage_access_mode";
const ONE_NODE: [&str; 6] = ["local-path", "openebs-hostpath", "gp2", "gp3", "managed-csi", "standard-rwo"];

fn check(subject: &Subject) -> Vec<Mistake> {
    let stays_pending = subject.has_own_projects_claim()
        && (!subject.is_set(MODE) || subject.is(MODE, "ReadWriteMany"))
        && ONE_NODE.iter().any(|class| subject.is(CLASS, class));
    let message = "this class normally cannot give ReadWriteMany, so the claim and the pods will stay Pending; set \
        `projects_storage_access_mode: ReadWriteOnce`, or choose a shared class";
    Vec::from_iter(stays_pending.then(|| Mistake::new(CLASS, message)))
}
