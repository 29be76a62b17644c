//! The API server refuses a wrong type, and refuses or silently drops an unknown field. With no CRD at hand
//! the spec is compared with the fields of awx-operator 2.19.1, and the rule only warns.

use crate::{
    model::Level,
    rules::{Mistake, Rule, Subject},
    schema,
};

pub const RULE: Rule =
    Rule { id: "schema", level: Level::Deny, summary: "A field is unknown or has the wrong type.", check };

fn check(subject: &Subject) -> Vec<Mistake> {
    let errors = schema::check_spec(&subject.awx.spec, subject.schema).into_iter();
    errors.map(|error| Mistake::at(error.field, error.message).mild_if(subject.schema.is_none())).collect()
}
