//! Operators from 2.0.0 run launch scripts that AWX has from 22.0.0, and older operators scripts that it has lost.
//! From 2.18.0 the task pods' readiness probe needs AWX 24.5.0. Any other pair but a release's own is untested by
//! its makers, and warns. So does a tag below 17.0.0, which is a numbering of your own.

use serde_json::Value;

use crate::{
    model::{Level, image_version, version_number},
    rules::{
        Rule,
        upgrades::{Hazard, Judgement, UpgradeRule},
    },
    upgrade::{Arrival, Image, Part, Source, Upgrade},
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-image-pinned",
    level: Level::Deny,
    summary: "A pinned AWX version does not fit the new operator.",
    check,
};

fn check(upgrade: &Upgrade) -> Judgement {
    let Some(Image { reference, source }) =
        upgrade.image(Part::Awx).filter(|it| it.source != Source::Default)
    else {
        return Ok(Vec::new());
    };
    let tag = image_version(&reference).and_then(|version| version.split('@').next());
    let Some((tag, number)) = tag.and_then(|tag| Some((tag, version_number(tag)?))) else {
        return Ok(Vec::new());
    };
    let release = upgrade.release()?;
    if tag == release.awx {
        return Ok(Vec::new());
    }
    let is_probed = upgrade.awx().field("task_readiness_period").and_then(Value::as_i64) > Some(0);
    let fault = if number < (17, 0, 0) {
        None
    } else if (number >= (22, 0, 0)) != (release.number >= (2, 0, 0)) {
        Some("it lacks the launch scripts, so no pod would start")
    } else if is_probed && number < (24, 5, 0) && release.number >= (2, 18, 0) {
        Some("it lacks the command of the readiness probe, so no task pod would become ready")
    } else {
        None
    };
    let (operator, own) = (release.operator, release.awx);
    let message = match fault {
        Some(fault) => format!("AWX {tag} does not run under operator {operator}: {fault}"),
        None => format!("AWX {tag} is untested under operator {operator}, whose own is {own}"),
    };
    let (field, pin) = match source {
        Source::PodTemplate => ("spec.task_pod_template", "the image from the pod templates"),
        Source::Variable => (Part::Awx.variable(), "the operator's variable"),
        Source::Spec | Source::Default => ("spec.image_version", "image and image_version"),
    };
    let mut fix = format!("in the same rollout, name an image of AWX {own}, or remove {pin}");
    if upgrade.awx().status.version.as_deref().and_then(version_number) > Some(number) {
        fix += "; to go back to before the last upgrade, run `awx-guard rollback`";
    }
    let may_change = source == Source::Variable && upgrade.arrival == Arrival::Expected;
    Ok(vec![Hazard::new(field, message, fix).mild_if(fault.is_none() || may_change)])
}
