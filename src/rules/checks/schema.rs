//! The API server refuses a wrong type, and refuses or silently drops an unknown field. With no CRD at hand
//! the spec is compared with the fields of awx-operator 2.19.1, and the rule only warns. So it does for an unknown
//! field of a policy.

use crate::{
    model::Level,
    rules::{
        Mistake, Rule, Subject,
        policies::{PolicyRule, PolicySubject},
        subject::{Manifest, Occasion},
    },
    schema,
};

pub const RULE: Rule =
    Rule { id: "schema", level: Level::Deny, summary: "A field is unknown or has the wrong type.", check };
pub const ON_POLICY: PolicyRule = RULE.with(check_policy);

fn check(subject: &Subject) -> Vec<Mistake> {
    let errors = schema::check_spec(&subject.awx.spec, subject.schema).into_iter().map(Mistake::from);
    errors.chain(outside_spec(subject)).map(|mistake| mistake.mild_if(subject.schema.is_none())).collect()
}

/// The API server drops these before a webhook sees them.
fn outside_spec(subject: &Subject) -> Vec<Mistake> {
    let Occasion::Manifest(Manifest { new: object, .. }) = subject.occasion else { return Vec::new() };
    let names = object.as_object().into_iter().flat_map(|object| object.keys());
    let shallow =
        names.filter(|name| *name != "kind" && schema::is_field(name, subject.schema)).map(|name| {
            Mistake::at(
                name,
                "this is refused or dropped, as it is one level too shallow: indent it under spec",
            )
        });
    let deep = object["metadata"].get("spec").filter(|spec| spec.is_object()).map(|_| {
        Mistake::at("metadata.spec", "this is refused or dropped, as it is indented too deep: move it out")
    });
    shallow.chain(deep).collect()
}

/// A wrong type is `policy-invalid`.
fn check_policy(subject: &PolicySubject) -> Vec<Mistake> {
    let spec = subject.input.object["spec"].as_object().filter(|_| subject.policy.errors.is_empty());
    spec.into_iter().flat_map(schema::check_policy).map(|error| Mistake::from(error).mild_if(true)).collect()
}
