//! A closed network cannot pull it. Most often it is the init image, which `control_plane_ee_image` does not move, or
//! the new Postgres.

use crate::{
    model::Level,
    rules::{
        Rule,
        upgrades::{Hazard, Judgement, UpgradeRule},
    },
    upgrade::{Source, Upgrade},
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-unmirrored-image",
    level: Level::Warn,
    summary: "An image would be pulled from a public registry, while others are mirrored.",
    check,
};

fn check(upgrade: &Upgrade) -> Judgement {
    let images = upgrade.images();
    let known = || images.iter().filter_map(|(part, image)| Some((part, image.as_ref()?)));
    if known().all(|(_, image)| is_public(&image.reference)) || !upgrade.changes_operator() {
        return Ok(Vec::new());
    }
    if known().count() < images.len() {
        upgrade.release()?;
    }
    let hazards = known().filter(|(_, image)| image.source == Source::Default).map(|(part, image)| {
        let (field, version) = part.fields();
        let fields = version.map_or_else(|| field.to_owned(), |version| format!("{field} and {version}"));
        Hazard::new(
            format!("spec.{field}"),
            format!("other images come from your own registry, but {} would not", image.reference),
            format!("mirror that image, and set {fields}"),
        )
    });
    Ok(hazards.collect())
}

/// Whether it is in one of the registries that the defaults come from. A name without a host is on docker.io.
fn is_public(image: &str) -> bool {
    let host = image
        .split_once('/')
        .map(|(host, _)| host)
        .filter(|host| host.contains(['.', ':']) || *host == "localhost");
    host.is_none_or(|host| ["quay.io", "docker.io"].contains(&host))
}
