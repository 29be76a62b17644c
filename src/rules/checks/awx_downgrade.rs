//! Updates only. Migrations do not run backwards, so the old code would meet a newer database. Only tags of
//! the form `X.Y.Z` are compared: with the old tag, else with `status.version`. Going back to the version
//! that is still running passes, as that undoes an edit that was held. So does the write of a
//! [rollback](rollback.md).

use crate::{
    model::{Level, version_number},
    rules::{Mistake, Rule, Subject, reading::images::AWX},
};

pub const RULE: Rule =
    Rule { id: "awx-downgrade", level: Level::Deny, summary: "AWX's version goes down.", check };

fn check(subject: &Subject) -> Vec<Mistake> {
    let Some(old) = subject.old else { return Vec::new() };
    let tag = |subject: &Subject| version_number(&AWX.version_in(subject)?);
    let running = old.awx.status.version.as_deref().and_then(version_number);
    match (tag(subject), tag(old).or(running)) {
        (Some(new), Some(before)) if new < before && running.is_none_or(|running| new < running) => {
            let [new, before] = [new, before].map(|(x, y, z)| format!("{x}.{y}.{z}"));
            let message = format!(
                "AWX {new} cannot use the database of {before}; to go back to before the last upgrade, run `awx-guard rollback`"
            );
            vec![Mistake::new(AWX.version, message)]
        }
        _ => Vec::new(),
    }
}
