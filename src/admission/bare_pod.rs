//! The creation of a job's, a backup's or a restore's pod. Nobody tries that again, so it is never refused, and is
//! decided from the caches alone.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Decision, Fleet, account::service_account, json::Json};
use crate::{
    model::{Awx, BackupName, InstanceKey, JOB_POD_LABELS, Metadata, NoticeReason, operator},
    overlay::{BarePod, Layers, database_pull_secrets},
    policy::Settings,
};

/// That of Postgres in sclorg's image. Docker's runs as root.
const DATABASE_GROUP: u32 = 26;

pub struct NewPod {
    pub origin: Origin,
    /// Its labels, annotations and spec.
    template: Value,
}

/// What a pod is made for.
pub enum Origin {
    /// A job of the instance with this ServiceAccount.
    Job(InstanceKey),
    /// This `AWXBackup`.
    Backup(InstanceKey),
    /// This `AWXRestore`.
    Restore(InstanceKey),
}

impl NewPod {
    /// `None` for any other pod.
    pub(super) fn of(pod: &Json, key: &InstanceKey, user: &str) -> Option<Self> {
        let origin = Origin::of_job(pod, user).or_else(|| Origin::of_operator(pod, key))?;
        let spec =
            Some(pod.get("spec")).filter(|it| it.is_map() && !it.fields().any(|(_, it)| it.is_unread()))?;
        let maps = ["labels", "annotations"].map(|name| (name, pod.get("metadata").get(name)));
        let metadata = maps.into_iter().filter(|(_, map)| map.is_map());
        let metadata: Option<Value> =
            metadata.map(|(name, map)| Some((name, map.to_value().ok()?))).collect();
        Some(Self {
            origin,
            template: Value::from_iter([("metadata", metadata?), ("spec", spec.to_value().ok()?)]),
        })
    }
}

impl Origin {
    fn of_job(pod: &Json, user: &str) -> Option<Self> {
        let (namespace, name) = service_account(user)?;
        let is_job = JOB_POD_LABELS.iter().all(|label| pod.label(label).is_some());
        is_job.then(|| Self::Job(InstanceKey::new(namespace, name)))
    }

    fn of_operator(pod: &Json, key: &InstanceKey) -> Option<Self> {
        pod.label(operator::MANAGED_BY_LABEL).filter(|manager| manager == operator::MANAGER)?;
        let name = pod.label(operator::PART_OF_LABEL)?;
        key.name
            .strip_prefix(&*name)?
            .strip_prefix('-')
            .filter(|rest| *rest == operator::BACKUP_CONTAINER)?;
        // An owner in another namespace is named in annotations, as `namespace/name` and `Kind.group`.
        let [owner, owner_kind] = ["operator-sdk/primary-resource", "operator-sdk/primary-resource-type"]
            .map(|annotation| pod.annotation(annotation).text().unwrap_or_default());
        let owners: Value = pod.get("metadata").get("ownerReferences").parse().unwrap_or_default();
        let kind = owners[0]["kind"].as_str().or(owner_kind.split('.').next());
        let namespace = owner.split_once('/').map_or(key.namespace.as_str(), |(namespace, _)| namespace);
        let key = InstanceKey::new(namespace, name);
        Some(if kind == Some("AWXRestore") { Self::Restore(key) } else { Self::Backup(key) })
    }

    /// The AWX whose settings count. `instance` is the one that the origin names. A restore may have yet to create that,
    /// without labels, and a backup's files can be cleaned up after it is gone.
    pub fn awx(
        &self,
        instance: Option<InstanceKey>,
        find: impl Fn(&InstanceKey) -> Option<Arc<Awx>>,
    ) -> Option<Arc<Awx>> {
        let stored = find(instance.as_ref()?);
        let InstanceKey { namespace, name } = instance?;
        let blank =
            || Awx { metadata: Metadata { namespace, name, ..Metadata::default() }, ..Awx::default() };
        stored.or_else(|| (!matches!(self, Self::Job(_))).then(blank).map(Arc::new))
    }
}

pub(super) fn mutate(pod: &NewPod, fleet: &Fleet) -> Decision {
    let mut decision = Decision::routine();
    let Some(stored) = &fleet.stored else { return decision };
    let settings = Settings::new(&stored.awx, &fleet.policies, &stored.namespace_labels);
    let bare = if matches!(pod.origin, Origin::Job(_)) { BarePod::Job } else { BarePod::Backup };
    let is_the_guards = matches!(&pod.origin, Origin::Backup(key)
        if BackupName::parse(&key.name).is_some_and(|name| name.may_be_of(&stored.awx.metadata.name)));
    let layers = Layers::of(&settings, bare.role());
    if layers.is_empty() && !is_the_guards {
        return decision;
    }
    let equipped = is_the_guards.then(|| equipped(&pod.template, &settings));
    let (shaped, errors) = bare.shape(equipped.as_ref().unwrap_or(&pod.template), &layers);
    // Map by map, as the pod's metadata has more than the template's.
    for map in ["labels", "annotations"] {
        let [before, after] = [&pod.template, &shaped].map(|it| it["metadata"].get(map));
        if before != after {
            decision.set(&["metadata", map], after.cloned());
        }
    }
    decision.patch_differences("/spec", &pod.template["spec"], &shaped["spec"]);
    if !errors.is_empty() {
        let causes = Vec::from_iter(errors.iter().map(ToString::to_string)).join("; ");
        let text =
            format!("A {} pod is created without a pod template that does not fit it: {causes}", bare.role());
        decision.notices.push(NoticeReason::OverlayRejected.saying(&text));
        decision.warnings.push(text);
    }
    decision
}

/// As the operator writes a backup's pod, it can neither pull from a private registry nor write a fresh volume.
fn equipped(template: &Value, settings: &Settings) -> Value {
    let mut secrets = template["spec"]["imagePullSecrets"].as_array().cloned().unwrap_or_default();
    for secret in database_pull_secrets(settings) {
        if !secrets.contains(&secret) {
            secrets.push(secret);
        }
    }
    let mut spec = json!({"imagePullSecrets": (!secrets.is_empty()).then_some(secrets)});
    // On OpenShift it has the namespace's own group by now.
    let security = &template["spec"]["securityContext"];
    if security["fsGroup"].is_null() {
        let policy = security["fsGroupChangePolicy"].as_str().unwrap_or("OnRootMismatch");
        spec["securityContext"] = json!({"fsGroup": DATABASE_GROUP, "fsGroupChangePolicy": policy});
    }
    let mut equipped = template.clone();
    json_patch::merge(&mut equipped, &json!({"spec": spec}));
    equipped
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::StringMap, policy::Policies};

    #[test]
    fn a_backups_pod_keeps_the_security_settings_that_it_has() {
        let (awx, policies, labels) = (Awx::default(), Policies::default(), StringMap::default());
        let settings = Settings::new(&awx, &policies, &labels);
        for (given, expected) in [
            (json!({}), json!({"fsGroup": 26, "fsGroupChangePolicy": "OnRootMismatch"})),
            (
                json!({"fsGroupChangePolicy": "Always"}),
                json!({"fsGroup": 26, "fsGroupChangePolicy": "Always"}),
            ),
            (json!({"fsGroup": 1000}), json!({"fsGroup": 1000})),
        ] {
            let pod = equipped(&json!({"spec": {"securityContext": given}}), &settings);
            assert_eq!(pod["spec"]["securityContext"], expected);
        }
    }
}
