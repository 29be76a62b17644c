//! From 2.13.0 Postgres runs as uid 26, and a fresh volume usually belongs to root. The API does not show who owns
//! a volume, so this goes by the old one: it denies for a CSI disk, a `local` volume or a hand-made `hostPath`, and
//! warns for any other. It also only warns if the new volume may be of another class, if something has given the
//! old pod a group, or if that pod, the claims or the classes cannot be read.
//! OpenShift and `rancher.io/local-path` pass. So does an `fsGroup`, except on `hostPath` and NFS, which ignore it.

use serde_json::Value;

use crate::{
    model::{Level, ObjectKind, Role, Unseen, if_seen},
    overlay::Layers,
    rules::{
        Rule,
        reading::images::postgres_major_in_name,
        upgrades::{Hazard, Judgement, UpgradeRule, patch_command},
    },
    upgrade::{Arrival, DataMove, Part, Upgrade, claim_of, class_of_new_claim, stateful_set_of},
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-postgres-permissions",
    level: Level::Deny,
    summary: "The new Postgres could not write its volume.",
    check,
};

/// In the names of CSI drivers whose volumes can be folders, which are often open to all.
const SHARED_FOLDERS: &str = "nfs efs file cephfs smb hostpath local-path juicefs trident isilon vast weka lustre gluster manila nas s3 fuse";

fn check(upgrade: &Upgrade) -> Judgement {
    let Some(data_move) = upgrade.data_move()? else { return Ok(Vec::new()) };
    let (awx, can_init) = (upgrade.awx(), upgrade.release()?.number >= (2, 15, 0));
    let is_sclorg =
        upgrade.image(Part::Postgres).is_some_and(|it| postgres_major_in_name(&it.reference).is_some());
    if !is_sclorg || can_init && awx.flag("postgres_data_volume_init") == Some(true) {
        return Ok(Vec::new());
    }
    let name = format!("{}-0", stateful_set_of(upgrade.name(), data_move.from));
    let old_pod = if_seen(upgrade.one(ObjectKind::Pod, &name))?.flatten().unwrap_or(&Value::Null);
    let is_openshift = old_pod["metadata"]["annotations"]["openshift.io/scc"].is_string()
        || awx.text("ingress_type").is_some_and(|kind| kind.eq_ignore_ascii_case("route"));
    let volume = old_volume(upgrade, data_move)?.unwrap_or(&Value::Null);
    let is_alike = will_be_like(volume, upgrade, data_move)?;
    let ignores_group = volume["spec"]["hostPath"].is_object() || volume["spec"]["nfs"].is_object();
    let has_group = |pod: &Value| pod["spec"]["securityContext"]["fsGroup"].is_number() && !ignores_group;
    if is_openshift
        || is_alike && provisioner(volume) == Some("rancher.io/local-path")
        || Layers::of(upgrade.settings, Role::Postgres).templates().any(has_group)
    {
        return Ok(Vec::new());
    }
    let runs_as_other =
        awx.field("postgres_security_context_settings").is_some_and(|it| it["runAsUser"].is_number());
    let could_clear_it = [ObjectKind::Pod, ObjectKind::StorageClass, ObjectKind::PersistentVolumeClaim];
    let has_seen_all = !could_clear_it.iter().any(|kind| upgrade.stored.surroundings.has_withheld(*kind));
    // Whatever gave the old pod its group may give the new one that too.
    let is_certain =
        has_seen_all && is_alike && belongs_to_root(volume) && !runs_as_other && !has_group(old_pod);
    let fix = if can_init {
        // The old CRD would drop the field.
        let when = if upgrade.arrival == Arrival::Expected { "once the new CRDs are applied: " } else { "" };
        when.to_owned() + &patch_command(upgrade, r#""postgres_data_volume_init":true"#)
    } else if ignores_group {
        "give the folder `data` on the new volume to 26:0, and waive this check".to_owned()
    } else {
        patch_command(upgrade, r#""postgres_pod_template":{"spec":{"securityContext":{"fsGroup":26}}}"#)
    };
    let message = format!(
        "Postgres {} runs as uid 26 and {} write its new volume, so it would crash with AWX scaled to zero",
        data_move.to,
        if is_certain { "cannot" } else { "may be unable to" }
    );
    Ok(vec![Hazard::new("spec.postgres_data_volume_init", message, fix).mild_if(!is_certain)])
}

fn provisioner(volume: &Value) -> Option<&str> {
    volume["metadata"]["annotations"]["pv.kubernetes.io/provisioned-by"].as_str()
}

fn belongs_to_root(volume: &Value) -> bool {
    let source = &volume["spec"];
    match source["csi"]["driver"].as_str() {
        Some(_) if matches!(source["csi"]["fsType"].as_str(), Some("ext4" | "xfs")) => true,
        Some(driver) => !SHARED_FOLDERS.split(' ').any(|word| driver.contains(word)),
        None => {
            source["local"].is_object() || source["hostPath"].is_object() && provisioner(volume).is_none()
        }
    }
}

/// Whether nothing says that the new volume will be of another kind than the old, or has been prepared.
fn will_be_like(volume: &Value, upgrade: &Upgrade, data_move: DataMove) -> Result<bool, Unseen> {
    let classes =
        if_seen(upgrade.stored.surroundings.some(ObjectKind::StorageClass, ""))?.unwrap_or_default();
    let class = class_of_new_claim(upgrade.awx(), classes);
    let claim =
        if_seen(upgrade.one(ObjectKind::PersistentVolumeClaim, &claim_of(upgrade.name(), data_move.to)))?;
    let old_class = volume["spec"]["storageClassName"].as_str().unwrap_or_default();
    Ok(claim.flatten().is_none() && class.is_none_or(|class| class == old_class))
}

fn old_volume<'a>(upgrade: &Upgrade<'a>, data_move: DataMove) -> Result<Option<&'a Value>, Unseen> {
    let claim =
        if_seen(upgrade.one(ObjectKind::PersistentVolumeClaim, &claim_of(upgrade.name(), data_move.from)))?;
    let Some(name) = claim.flatten().and_then(|claim| claim["spec"]["volumeName"].as_str()) else {
        return Ok(None);
    };
    Ok(if_seen(upgrade.one(ObjectKind::PersistentVolume, name))?.flatten())
}
