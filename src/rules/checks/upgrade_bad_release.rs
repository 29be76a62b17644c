//! | operator | level | when |
//! |---|---|---|
//! | 2.13.0 | deny | Postgres writes beside its volume, and the old claim is deleted. With an external database it warns |
//! | 2.13.1, 2.14.0 | deny | `postgres_data_path` is not directly in `/var/lib/pgsql/data`: the same loss |
//! | 2.12.0 | warn | its makers advise against it |
//! | 2.11.0, 2.12.0 | deny | an Ingress whose `ingress_annotations` do not end with a line break |
//! | 2.6.0, 2.12.2 | warn | their backups fail |
//! | 2.5.3 to 2.7.1 | deny | the database is still on Postgres 12 |
//! | 2.2.0 | deny | `bundle_cacert_secret` is set |
//! | 0.27.0 | deny | extra volumes, mounts or variables are set, or a Route has `route_tls_secret` |

use crate::{
    model::{Level, Release},
    rules::{
        Rule,
        reading::images::postgres_major_in_name,
        upgrades::{Hazard, Judgement, UpgradeRule},
    },
    upgrade::{Database, Part, Upgrade},
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-bad-release",
    level: Level::Deny,
    summary: "The new operator has a known fault that this instance would meet.",
    check,
};

const OPERATOR: &str = "operator";
const PASTED_BY_0_27: [&str; 8] = [
    "extra_volumes",
    "init_container_extra_volume_mounts",
    "web_extra_volume_mounts",
    "task_extra_volume_mounts",
    "ee_extra_volume_mounts",
    "web_extra_env",
    "task_extra_env",
    "ee_extra_env",
];

fn check(upgrade: &Upgrade) -> Judgement {
    if !upgrade.changes_operator() {
        return Ok(Vec::new());
    }
    let (awx, release) = (upgrade.awx(), upgrade.release()?);
    let is_set = |field: &str| awx.written(field).is_some();
    let has_ingress = |kind: &str| awx.text("ingress_type").is_some_and(|own| own.eq_ignore_ascii_case(kind));
    let mut hazards = Vec::new();
    let mut add = |field: &str, fault: &str, mended_in: &str, level: Level| {
        let field = if field == OPERATOR { field.to_owned() } else { format!("spec.{field}") };
        let (message, fix) =
            (format!("{} {fault}", release.operator), format!("upgrade to {mended_in} or later instead"));
        hazards.push(Hazard::new(field, message, fix).mild_if(level == Level::Warn));
    };
    let loses_data = "keeps a managed database outside its volume, so that a restart of Postgres loses it";
    let next = release.next().map_or("a newer release", |next: &Release| next.operator);
    match release.number {
        (2, 13, 0) if !matches!(upgrade.database, Database::External) => {
            add(OPERATOR, loses_data, next, Level::Deny)
        }
        (2, 13, 0) => add(OPERATOR, "was withdrawn, as it loses a managed database", next, Level::Warn),
        (2, 13, 1) | (2, 14, 0) if has_stray_data_path(upgrade) && upgrade.postgres()?.is_some() => {
            add("postgres_data_path", &format!("with this field {loses_data}"), "2.15.0", Level::Deny);
        }
        (2, 11, 0) | (2, 12, 0)
            if has_ingress("ingress")
                && awx.written("ingress_annotations").is_some_and(|it| !it.ends_with('\n')) =>
        {
            add(
                "ingress_annotations",
                "fails each run unless this ends with a line break",
                "2.12.1",
                Level::Deny,
            );
        }
        (2, 5, 3) | (2, 6, 0) | (2, 7, 0 | 1) if upgrade.data_move()?.is_some() => {
            add(
                OPERATOR,
                "fails to copy the database from Postgres 12, with AWX scaled to zero",
                "2.7.2",
                Level::Deny,
            );
        }
        (2, 2, 0) if is_set("bundle_cacert_secret") => {
            add("bundle_cacert_secret", "writes a broken web Deployment with this field", next, Level::Deny);
        }
        (0, 27, 0) => {
            let fields = PASTED_BY_0_27.into_iter().chain(has_ingress("route").then_some("route_tls_secret"));
            fields
                .filter(|field| is_set(field))
                .for_each(|field| add(field, "fails each run with this field", next, Level::Deny));
        }
        _ => {}
    }
    match release.number {
        (2, 12, 0) => {
            add(OPERATOR, "and its AWX 23.8.0 are advised against by their makers", next, Level::Warn)
        }
        (2, 6, 0) => add(OPERATOR, "fails to make backups", "2.7.2", Level::Warn),
        (2, 12, 2) => add(OPERATOR, "fails to make backups", "2.13.1", Level::Warn),
        _ => {}
    }
    Ok(hazards)
}

/// The operator mounts the volume at the path's parent, and sclorg's image pays no heed to the path.
fn has_stray_data_path(upgrade: &Upgrade) -> bool {
    let parent = upgrade.awx().text("postgres_data_path").and_then(|path| Some(path.rsplit_once('/')?.0));
    parent.is_some_and(|parent| parent != "/var/lib/pgsql/data")
        && upgrade
            .image(Part::Postgres)
            .is_some_and(|image| postgres_major_in_name(&image.reference).is_some())
}
