//! Any restart can then pull a newer build: an upgrade that nobody planned and that no pin can hold. A
//! Postgres image with its major version in its name is safe. The containers of pod templates count too, and
//! a policy's are reported on the policy.

use serde_json::Value;

use crate::{
    model::{Level, Role},
    rules::{
        Mistake, Rule, Subject,
        policies::{PolicyRule, PolicySubject},
        reading::images::{PAIRS, POSTGRES, Pair, last_part, postgres_major_in_name},
        subject::known_text,
    },
};

pub const RULE: Rule =
    Rule { id: "floating-tag", level: Level::Warn, summary: "An image follows `latest` or `devel`.", check };
pub const ON_POLICY: PolicyRule = RULE.with(check_policy);

const MESSAGE: &str = "any restart can pull a newer build under this tag; name a fixed version or a digest";
const EE_IMAGE: &str = "control_plane_ee_image";
const FLOATING: [&str; 2] = ["latest", "devel"];

fn check(subject: &Subject) -> Vec<Mistake> {
    let versions = PAIRS.into_iter().filter(|pair| floats(*pair, subject)).map(|pair| pair.version);
    let whole = subject.text(EE_IMAGE).filter(|image| has_floating_tag(image)).map(|_| EE_IMAGE);
    let templates = Role::ALL.map(Role::template_field).into_iter().flat_map(|field| {
        subject.get(field).map(|template| in_template(template, &format!("spec.{field}"))).unwrap_or_default()
    });
    versions.chain(whole).map(|field| Mistake::new(field, MESSAGE)).chain(templates).collect()
}

fn check_policy(subject: &PolicySubject) -> Vec<Mistake> {
    subject.templates().flat_map(|template| in_template(template.value, &template.path)).collect()
}

fn in_template(template: &Value, path: &str) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for list in ["initContainers", "containers"] {
        for (index, container) in template["spec"][list].as_array().into_iter().flatten().enumerate() {
            let image = known_text(&container["image"]).filter(|image| !image.is_empty());
            if image.is_some_and(|image| has_floating_tag(&image) && postgres_major_in_name(&image).is_none())
            {
                mistakes.push(Mistake::at(format!("{path}.spec.{list}[{index}].image"), MESSAGE));
            }
        }
    }
    mistakes
}

fn floats(pair: Pair, subject: &Subject) -> bool {
    let may_name_major =
        || pair.image_in(subject).is_none_or(|image| postgres_major_in_name(&image).is_some());
    pair.version_in(subject).is_some_and(|version| FLOATING.contains(&&*version))
        && !(pair == POSTGRES && may_name_major())
}

fn has_floating_tag(image: &str) -> bool {
    !image.contains('@') && last_part(image).split_once(':').is_none_or(|(_, tag)| FLOATING.contains(&tag))
}
