//! A new major version of Postgres gets a new claim, with the class and size in the spec and not the old claim's.
//! It stays `Pending` if nothing provisions that class and no free volume fits, or if a ResourceQuota has no room.
//! It warns if the claim of the first backup may take that room.

use serde_json::Value;

use crate::{
    model::{Level, ObjectKind, Unseen, backup_claim, if_seen, is_templated},
    overlay::Quantity,
    rules::{
        Rule, quoted,
        upgrades::{Hazard, Judgement, UpgradeRule},
    },
    upgrade::{Upgrade, claim_of, class_of_new_claim, default_class},
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-postgres-volume",
    level: Level::Deny,
    summary: "The new Postgres would get no volume.",
    check,
};

struct Claim<'a> {
    name: String,
    /// Empty for none.
    class: &'a str,
    size: &'a str,
}

fn check(upgrade: &Upgrade) -> Judgement {
    let Some(data_move) = upgrade.data_move()? else { return Ok(Vec::new()) };
    let (awx, name) = (upgrade.awx(), claim_of(upgrade.name(), data_move.to));
    if upgrade.one(ObjectKind::PersistentVolumeClaim, &name)?.is_some() {
        return Ok(Vec::new());
    }
    let classes = upgrade.all(ObjectKind::StorageClass)?;
    let class = class_of_new_claim(awx, classes);
    let size = awx.field("postgres_storage_requirements").and_then(|it| it["requests"]["storage"].as_str());
    let claim = Claim { name, class: class.unwrap_or_default(), size: size.unwrap_or("8Gi") };
    if is_templated(claim.class) || is_templated(claim.size) {
        return Err(Unseen::Because("the claim's class or size is an Ansible template".to_owned()));
    }
    let is_provisioned = classes.iter().any(|class| {
        class["metadata"]["name"] == claim.class && class["provisioner"] != "kubernetes.io/no-provisioner"
    });
    let volumes = if is_provisioned { &[] } else { upgrade.all(ObjectKind::PersistentVolume)? };
    let fitting = Vec::from_iter(volumes.iter().filter(|it| fits(it, &claim, upgrade)));
    let mut hazards = Vec::new();
    if !is_provisioned && fitting.is_empty() {
        let class = if claim.class.is_empty() {
            "no class".to_owned()
        } else {
            format!("the class {}", quoted(claim.class))
        };
        hazards.push(Hazard::new(
            "spec.postgres_storage_class",
            format!("nothing provisions the claim {}, which has {class}, so Postgres would stay Pending with AWX scaled to zero", claim.name),
            format!("create a ReadWriteOnce PersistentVolume of {} with {class}", claim.size),
        ));
    }
    let quotas = upgrade.all(ObjectKind::ResourceQuota);
    let quotas = if hazards.is_empty() { quotas? } else { if_seen(quotas)?.unwrap_or_default() };
    hazards.extend(quotas.iter().flat_map(|quota| exceeded(quota, &claim, upgrade)));
    if hazards.is_empty() {
        let has_no_spare = matches!(fitting[..], [only] if only["spec"]["claimRef"].is_null());
        hazards.extend(taken_by_backup(upgrade, &claim, has_no_spare, quotas)?);
    }
    Ok(hazards)
}

/// The first backup makes a claim too, and comes first.
fn taken_by_backup(
    upgrade: &Upgrade,
    claim: &Claim,
    has_no_spare: bool,
    quotas: &[Value],
) -> Result<Option<Hazard>, Unseen> {
    let field = |name: &str| upgrade.settings.backup_spec().and_then(|spec| spec.get(name)?.as_str());
    let name = backup_claim(upgrade.name());
    let size = field("backup_storage_requirements").unwrap_or("5Gi");
    let is_full = quotas.iter().any(|quota| {
        !has_room(quota, "persistentvolumeclaims", &["1", "1"])
            || !has_room(quota, "requests.storage", &[claim.size, size])
    });
    let class = field("backup_storage_class").or(default_class(upgrade.all(ObjectKind::StorageClass)?));
    let may_take_volume = has_no_spare && class.unwrap_or_default() == claim.class;
    let is_at_risk =
        upgrade.settings.backs_up() && field("backup_pvc").is_none() && (is_full || may_take_volume);
    if !is_at_risk || upgrade.one(ObjectKind::PersistentVolumeClaim, &name)?.is_some() {
        return Ok(None);
    }
    let message =
        format!("is made by the backup, and may take the volume or the quota that {} needs", claim.name);
    let fix = format!("make room for a second claim, of {size}");
    Ok(Some(Hazard::new(format!("PersistentVolumeClaim/{name}"), message, fix).mild_if(true)))
}

/// A quota with scopes may not apply.
fn has_room(quota: &Value, limit: &str, more: &[&str]) -> bool {
    let is_scoped = !quota["spec"]["scopes"].is_null() || !quota["spec"]["scopeSelector"].is_null();
    let [hard, used] = ["hard", "used"].map(|part| Quantity::of(&quota["status"][part][limit]));
    let needed = used.and_then(|used| {
        more.iter().try_fold(used, |sum, more| Some(sum.plus(Quantity::of(&(*more).into())?)))
    });
    is_scoped || hard.zip(needed).is_none_or(|(hard, needed)| needed <= hard)
}

fn fits(volume: &Value, claim: &Claim, upgrade: &Upgrade) -> bool {
    let (spec, reserved) = (&volume["spec"], &volume["spec"]["claimRef"]);
    let is_for_it = match reserved.is_null() {
        true => spec["storageClassName"].as_str().unwrap_or_default() == claim.class,
        false => reserved["name"] == claim.name && reserved["namespace"] == upgrade.namespace(),
    };
    // A new one is Pending for a moment.
    matches!(volume["status"]["phase"].as_str(), Some("Available" | "Pending"))
        && is_for_it
        && spec["accessModes"]
            .as_array()
            .is_some_and(|modes| modes.iter().any(|mode| mode == "ReadWriteOnce"))
        && Quantity::of(&spec["capacity"]["storage"]) >= Quantity::of(&claim.size.into())
}

fn exceeded(quota: &Value, claim: &Claim, upgrade: &Upgrade) -> Vec<Hazard> {
    let name = quota["metadata"]["name"].as_str().unwrap_or_default();
    let of_class = format!("{}.storageclass.storage.k8s.io/", claim.class);
    let needs = [("persistentvolumeclaims", "1"), ("requests.storage", claim.size)];
    let limits =
        needs.into_iter().flat_map(|(what, more)| [(what.to_owned(), more), (of_class.clone() + what, more)]);
    let hazard = |(limit, more)| {
        Hazard::new(
            format!("ResourceQuota/{name}"),
            format!(
                "{limit} has no room for the claim {}, so Postgres would not start, with AWX scaled to zero",
                claim.name
            ),
            format!(
                "make room for {more} more: kubectl edit resourcequota {name} -n {}",
                upgrade.namespace()
            ),
        )
    };
    limits.filter(|(limit, more)| !has_room(quota, limit, &[more])).map(hazard).collect()
}
