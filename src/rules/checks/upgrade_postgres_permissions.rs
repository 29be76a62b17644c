//! From 2.13.0 Postgres runs as uid 26, and a fresh volume usually belongs to root. The API does not show who owns
//! a volume, so this goes by the old one: it denies for a CSI disk, a `local` volume or a hand-made `hostPath`, and
//! warns for any other or if the new volume may be of another kind. OpenShift and `rancher.io/local-path` pass. So
//! does an `fsGroup`, except on `hostPath` and NFS, which ignore it.

use serde_json::Value;

use crate::{
    model::{Level, ObjectKind, Role, Unseen, if_seen},
    overlay::Layers,
    rules::{
        Rule,
        reading::images::postgres_major_in_name,
        upgrades::{Hazard, Judgement, UpgradeRule, patch_command},
    },
    upgrade::{Arrival, DataMove, Part, Upgrade, claim_of, stateful_set_of},
};

pub const RULE: UpgradeRule = Rule {
    id: "upgrade-postgres-permissions",
    level: Level::Deny,
    summary: "The new Postgres could not write its volume.",
    check,
};

/// In the names of CSI drivers whose volumes are folders, which are often open to all.
const SHARED_FOLDERS: [&str; 7] = ["nfs", "efs", "file", "cephfs", "smb", "hostpath", "juicefs"];

fn check(upgrade: &Upgrade) -> Judgement {
    let Some(data_move) = upgrade.data_move()? else { return Ok(Vec::new()) };
    let (awx, can_init) = (upgrade.awx(), upgrade.release()?.number >= (2, 15, 0));
    let is_sclorg =
        upgrade.image(Part::Postgres).is_some_and(|it| postgres_major_in_name(&it.reference).is_some());
    if !is_sclorg
        || can_init && awx.flag("postgres_data_volume_init") == Some(true)
        || is_openshift(upgrade, data_move)?
    {
        return Ok(Vec::new());
    }
    let volume = old_volume(upgrade, data_move)?.unwrap_or(&Value::Null);
    let (source, provisioner) =
        (&volume["spec"], &volume["metadata"]["annotations"]["pv.kubernetes.io/provisioned-by"]);
    let is_same_kind = awx
        .field("postgres_storage_class")
        .is_none_or(|class| *class == source["storageClassName"])
        && if_seen(upgrade.one(ObjectKind::PersistentVolumeClaim, &claim_of(upgrade.name(), data_move.to)))?
            .flatten()
            .is_none();
    let ignores_group = source["hostPath"].is_object() || source["nfs"].is_object();
    let layers = Layers::of(upgrade.settings, Role::Postgres);
    let has_group =
        layers.templates().any(|template| template["spec"]["securityContext"]["fsGroup"].is_number());
    if is_same_kind && provisioner == "rancher.io/local-path" || has_group && !ignores_group {
        return Ok(Vec::new());
    }
    let is_roots = match source["csi"]["driver"].as_str() {
        Some(driver) => !SHARED_FOLDERS.iter().any(|word| driver.contains(word)),
        None => source["local"].is_object() || source["hostPath"].is_object() && provisioner.is_null(),
    };
    let runs_as_other =
        awx.field("postgres_security_context_settings").is_some_and(|it| it["runAsUser"].is_number());
    let is_certain = is_roots && is_same_kind && !runs_as_other;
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

/// There every pod gets a group that owns its volumes.
fn is_openshift(upgrade: &Upgrade, data_move: DataMove) -> Result<bool, Unseen> {
    let name = format!("{}-0", stateful_set_of(upgrade.name(), data_move.from));
    let pod = if_seen(upgrade.one(ObjectKind::Pod, &name))?.flatten();
    Ok(pod.is_some_and(|pod| pod["metadata"]["annotations"]["openshift.io/scc"].is_string())
        || upgrade.awx().text("ingress_type").is_some_and(|kind| kind.eq_ignore_ascii_case("route")))
}

fn old_volume<'a>(upgrade: &Upgrade<'a>, data_move: DataMove) -> Result<Option<&'a Value>, Unseen> {
    let claim =
        if_seen(upgrade.one(ObjectKind::PersistentVolumeClaim, &claim_of(upgrade.name(), data_move.from)))?;
    let Some(name) = claim.flatten().and_then(|claim| claim["spec"]["volumeName"].as_str()) else {
        return Ok(None);
    };
    Ok(if_seen(upgrade.one(ObjectKind::PersistentVolume, name))?.flatten())
}
