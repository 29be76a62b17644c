//! Whatever the ingress type, the path is also nginx's literal location and AWX's URL prefix, so a pattern gives 404 for
//! every page. An Ingress with a relative path is refused.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject},
};

pub const RULE: Rule =
    Rule { id: "ingress-path", level: Level::Warn, summary: "`ingress_path` is not a plain path.", check };

const FIELD: &str = "ingress_path";

fn check(subject: &Subject) -> Vec<Mistake> {
    let wrong =
        subject.text(FIELD).filter(|path| !path.starts_with('/') || path.contains(['*', '(', '$', ' ']));
    let message =
        "nginx and AWX take this literally, so pages will not be found; write a plain path such as / or /awx";
    Vec::from_iter(wrong.map(|_| Mistake::new(FIELD, message)))
}
