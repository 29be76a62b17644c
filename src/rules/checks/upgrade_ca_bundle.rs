//! Builds of `awx-ee:latest` since October 2024 fail in `update-ca-trust` unless they run as root.

use crate::{
    model::Level,
    rules::{
        Rule,
        reading::images::last_part,
        upgrades::{Hazard, Judgement, UpgradeRule, patch_command},
    },
    upgrade::{Part, Source, Upgrade},
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-ca-bundle",
    level: Level::Warn,
    summary: "The init container could fail to install the CA bundle.",
    check,
};

fn check(upgrade: &Upgrade) -> Judgement {
    if upgrade.awx().written("bundle_cacert_secret").is_none() {
        return Ok(Vec::new());
    }
    let Some(image) = upgrade.image(Part::Init) else { return upgrade.release().map(|_| Vec::new()) };
    let fields = match image.source {
        Source::Spec => r#""init_container_image_version":"24.6.1""#,
        _ => r#""init_container_image":"quay.io/ansible/awx-ee","init_container_image_version":"24.6.1""#,
    };
    let hazard = Hazard::new(
        "spec.init_container_image",
        "with bundle_cacert_secret, a recent awx-ee:latest fails in the init container, and no pod would start",
        patch_command(upgrade, fields),
    );
    Ok(Vec::from_iter((last_part(&image.reference) == "awx-ee:latest").then_some(hazard)))
}
