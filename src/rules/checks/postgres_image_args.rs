//! With arguments the operator starts Postgres as `run-postgresql`, which only the images of sclorg and Red Hat have. Docker
//! Hub's and Bitnami's never start. A Postgres pod template that sets or removes the container's `command` passes.

use serde_json::Value;

use crate::{
    model::{Level, Role},
    overlay::Layers,
    rules::{
        Mistake, Rule, Subject,
        reading::images::{POSTGRES, last_part},
    },
};

pub const RULE: Rule = Rule {
    id: "postgres-image-args",
    level: Level::Deny,
    summary: "`postgres_extra_args` is set for an image that lacks `run-postgresql`.",
    check,
};

const FIELD: &str = "postgres_extra_args";

fn check(subject: &Subject) -> Vec<Mistake> {
    let lacks_command = POSTGRES.image_in(subject).is_some_and(|image| {
        let name = image.split('@').next().unwrap_or_default();
        last_part(name) == "postgres" || name.ends_with("bitnami/postgresql")
    });
    let will_fail = lacks_command
        && subject.is_set(FIELD)
        && !Layers::of(subject.settings, Role::Postgres).templates().any(decides_command);
    let message = "with these the operator starts Postgres as run-postgresql, which this image lacks; remove them, or \
        give the container its command and args in postgres_pod_template";
    Vec::from_iter(will_fail.then(|| Mistake::new(FIELD, message)))
}

fn decides_command(template: &Value) -> bool {
    template["spec"]["containers"].as_array().into_iter().flatten().any(|container| {
        (container["name"] == "postgres" || container["name"] == "*")
            && (container.get("command").is_some() || container["$patch"] == "replace")
    })
}
