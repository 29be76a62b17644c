//! Kubernetes refuses the workload. The operator's own volumes count, and so do those that a pod template
//! adds. `ee_` mounts land in the task pod, `rsyslog_` mounts in both, and `init_container_` mounts in the
//! task pod and, with `init_container_extra_commands`, in the web pod.

use std::collections::HashSet;

use serde_json::Value;

use crate::{
    model::{Level, Role, has_variable, yaml::Content},
    rules::{
        Mistake, Rule, Subject, quoted,
        reading::{pasted::Holds, volumes},
        subject::is_unknown,
    },
};

pub const RULE: Rule = Rule {
    id: "mount-without-volume",
    level: Level::Deny,
    summary: "An extra mount names no volume of its pod.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for mounts in subject.pasted_with(Holds::Mounts).filter(|_| !subject.has_early_operator()) {
        let pods: Vec<_> = pods(subject, mounts.field)
            .iter()
            .filter_map(|pod| Some((*pod, volumes_of(subject, *pod)?)))
            .collect();
        for (name, mount) in mounts.named() {
            if let Some((pod, _)) =
                pods.iter().find(|(_, volumes)| !volumes::may_have(subject, volumes, name))
            {
                let (name, field) = (quoted(name), volumes::extra_field(*pod));
                let message = format!(
                    "the {pod} pod has no volume {name}, so Kubernetes will refuse it; add the volume to {field}"
                );
                mistakes.push(mounts.mistake(mount, message));
            }
        }
    }
    mistakes
}

fn pods(subject: &Subject, field: &str) -> &'static [Role] {
    match field.trim_end_matches("_extra_volume_mounts") {
        "web" => &[Role::Web],
        "postgres" => &[Role::Postgres],
        "rsyslog" => &[Role::Task, Role::Web],
        "init_container" if subject.is_set("init_container_extra_commands") => &[Role::Task, Role::Web],
        _ => &[Role::Task],
    }
}

/// `None` unless every name is known.
fn volumes_of(subject: &Subject, pod: Role) -> Option<HashSet<String>> {
    if volumes::settings_files(subject).any(|file| file.key().is_none())
        || subject.get("extra_settings_files").is_some_and(has_variable)
    {
        return None;
    }
    let mut names = volumes::own(subject, pod);
    let field = volumes::extra_field(pod);
    if subject.is_set(field) {
        let extra = subject.pasted().iter().find(|pasted| pasted.field == field)?;
        if !matches!(extra.parsed, Ok(Content::List(_) | Content::Scalar(Value::Null)))
            || extra.named().count() < extra.items().len()
        {
            return None;
        }
        names.extend(extra.named().map(|(name, _)| name.to_owned()));
    }
    let templates = subject
        .settings
        .policy_templates(pod)
        .map(|template| template.value)
        .chain(subject.get(pod.template_field()));
    for template in templates {
        let (spec, added) = (&template["spec"], &template["spec"]["volumes"]);
        let entries = added.as_array().into_iter().flatten();
        let mut deciding =
            [template, spec, added].into_iter().chain(entries.clone().flat_map(|it| [it, &it["name"]]));
        if deciding.any(is_unknown) {
            return None;
        }
        names.extend(entries.filter_map(|volume| volume["name"].as_str()).map(str::to_owned));
    }
    Some(names)
}
