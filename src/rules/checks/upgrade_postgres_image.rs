//! With an image of an older major version, the new StatefulSet gets a data folder of that version, which no later
//! run converts. And from 2.13.1 `postgres_extra_args` sets a command that Docker's `postgres` image lacks.

use crate::{
    model::Level,
    rules::{
        Rule,
        reading::images::{last_part, postgres_major},
        subject::is_set,
        upgrades::{Hazard, Judgement, UpgradeRule, patch_command},
    },
    upgrade::{Arrival, Part, Source, Upgrade},
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-postgres-image",
    level: Level::Deny,
    summary: "The Postgres image does not fit the new operator.",
    check,
};

fn check(upgrade: &Upgrade) -> Judgement {
    let image = upgrade.image(Part::Postgres).filter(|image| image.source != Source::Default);
    let Some(image) = image.filter(|_| upgrade.changes_operator()) else { return Ok(Vec::new()) };
    if upgrade.postgres()?.is_none() {
        return Ok(Vec::new());
    }
    let has_arguments = upgrade.awx().field("postgres_extra_args").is_some_and(is_set);
    let is_dockers = last_part(&image.reference).split([':', '@']).next() == Some("postgres");
    let message = match (upgrade.data_move()?, postgres_major(&image.reference)) {
        (Some(data_move), Some(major)) if major < data_move.to => format!(
            "names Postgres {major}, so the volume for Postgres {} would get data of {major}, which no later run converts",
            data_move.to
        ),
        _ if has_arguments && is_dockers && upgrade.release()?.number >= (2, 13, 1) => {
            let message = "sets a command that Docker's postgres image lacks, so Postgres would not start";
            let fix = patch_command(upgrade, r#""postgres_extra_args":null"#);
            return Ok(vec![Hazard::new("spec.postgres_extra_args", message, fix)]);
        }
        _ => return Ok(Vec::new()),
    };
    let variable = Part::Postgres.variable();
    let hazard = match image.source {
        Source::Variable => Hazard::new(
            variable,
            message,
            format!("remove {variable} from the operator, or name its default image"),
        )
        .mild_if(upgrade.arrival == Arrival::Expected),
        Source::PodTemplate => {
            Hazard::new("spec.postgres_pod_template", message, "remove the image from the pod template")
        }
        Source::Spec | Source::Default => {
            let patch = patch_command(upgrade, r#""postgres_image":null,"postgres_image_version":null"#);
            Hazard::new("spec.postgres_image", message, format!("while the upgrade is held: {patch}"))
        }
    };
    Ok(vec![hazard])
}
