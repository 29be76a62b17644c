//! Audits only. Defaults are filled in when an instance is created. One that is older than its policy keeps
//! running as it is, since filling them in could restart it.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject, quoted, subject::Occasion},
};

pub const RULE: Rule = Rule {
    id: "default-missing",
    level: Level::Warn,
    summary: "A field lacks the value that a policy gives as its default.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    if matches!(subject.occasion, Occasion::Write) {
        return Vec::new();
    }
    let missing =
        subject.settings.defaults().into_iter().filter(|(field, _)| subject.awx.field(field).is_none());
    missing
        .map(|(field, default)| {
            let message = format!(
                "the policy {} has a default for this, which only a new instance gets; set the field",
                quoted(default.policy)
            );
            Mistake::new(field, message)
        })
        .collect()
}
