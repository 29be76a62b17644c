//! Helm never upgrades CRDs. Some operators take a default from the CRD alone, and without it fail each run after
//! they have scaled AWX to zero. From 2.11.0 the operator does not start without the CRD `awxmeshingresses`. Until
//! the new operator is installed this only warns, as its CRDs may come with it.

use crate::{
    model::{Level, ObjectKind, Unseen, if_seen, operator},
    rules::{
        Rule,
        upgrades::{Hazard, Judgement, UpgradeRule},
    },
    upgrade::{Arrival, Upgrade},
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-crd-outdated",
    level: Level::Deny,
    summary: "The CRDs are too old for the new operator.",
    check,
};

fn check(upgrade: &Upgrade) -> Judgement {
    let release = upgrade.release()?;
    let needed: &[&str] = match release.number {
        number if number >= (2, 19, 0) => &["web_manage_replicas", "task_manage_replicas"],
        (2, 13 | 14, _) => {
            &["web_liveness_period", "web_readiness_period", "task_liveness_period", "task_readiness_period"]
        }
        _ => &[],
    };
    let fix = format!(
        "{}kubectl apply --server-side --force-conflicts -k 'github.com/ansible/awx-operator/config/crd?ref={}'",
        if upgrade.arrival == Arrival::Expected {
            "if you install the operator with Helm, first run: "
        } else {
            ""
        },
        release.operator
    );
    let hazard =
        |crd: &str, message: String| Hazard::new(format!("CustomResourceDefinition/{crd}"), message, &fix);
    let (lacking, is_manifest) = lacking(upgrade, needed)?;
    // Beside the old operator's Deployment, a manifest of the CRD is the old one too.
    let is_early =
        upgrade.arrival == Arrival::Expected && (!is_manifest || upgrade.operator.version.is_some());
    let mut hazards = Vec::from_iter((!lacking.is_empty()).then(|| {
        let message = format!(
            "lacks {}, without which every run of operator {} fails",
            lacking.join(", "),
            release.operator
        );
        hazard(operator::CRD_NAME, message).mild_if(is_early)
    }));
    if release.number >= (2, 11, 0)
        && upgrade.arrival != Arrival::Started
        && if_seen(upgrade.one(ObjectKind::CustomResourceDefinition, operator::MESH_CRD_NAME))? == Some(None)
    {
        let message = format!("is missing, and operator {} does not start without it", release.operator);
        hazards.push(hazard(operator::MESH_CRD_NAME, message).mild_if(is_early));
    }
    Ok(hazards)
}

/// The fields that the operator would find undefined, and whether that is by a CRD which has yet to be applied.
fn lacking<'a>(upgrade: &Upgrade, needed: &[&'a str]) -> Result<(Vec<&'a str>, bool), Unseen> {
    let mut unset =
        Vec::from_iter(needed.iter().copied().filter(|field| upgrade.awx().field(field).is_none()));
    // An AWX from a cluster has every default of its CRD.
    if unset.is_empty() || upgrade.stored.surroundings.is_cluster() {
        return Ok((unset, false));
    }
    let Some(crd) = upgrade.one(ObjectKind::CustomResourceDefinition, operator::CRD_NAME)? else {
        return Ok((unset, false));
    };
    let fields = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
    unset.retain(|field| fields[field]["default"].is_null());
    Ok((unset, crd["metadata"]["uid"].is_null()))
}
