//! The pod in which the operator makes one of the guard's backups. As the operator writes it, it can neither pull
//! from a private registry nor write a fresh volume.

use serde_json::{Value, json};

use super::{Decision, Fleet, json::Json};
use crate::{
    model::{BackupName, Stored, operator},
    overlay::database_pull_secrets,
    policy::Settings,
};

/// That of Postgres in sclorg's image. Docker's runs as root.
const GROUP: u32 = 26;

pub struct BackupPod {
    pub backup: BackupName,
    pull_secrets: Vec<Value>,
    security_context: Value,
}

impl BackupPod {
    /// `None` for any other pod.
    pub(super) fn of(pod: &Json) -> Option<Self> {
        let (metadata, spec) = (pod.get("metadata"), pod.get("spec"));
        let label = |name| metadata.get("labels").get(name).text();
        let backup = BackupName::parse(&label(operator::PART_OF_LABEL)?)?;
        let is_it = label(operator::MANAGED_BY_LABEL)? == operator::MANAGER
            && metadata.get("name").text()? == format!("{backup}-db-management")
            && spec.is_map();
        is_it.then(|| Self {
            backup,
            pull_secrets: spec.get("imagePullSecrets").parse().unwrap_or_default(),
            security_context: spec.get("securityContext").parse().unwrap_or_default(),
        })
    }

    /// Its instance, among those of its namespace. Long names can begin alike, and then the ids tell them apart.
    pub fn instance(&self, nearby: impl Iterator<Item = Stored>) -> Option<Stored> {
        let knows_it = |stored: &Stored| {
            stored.status().is_some_and(|status| {
                let mut ids =
                    status.pending.iter().map(|it| &it.id).chain(status.history.iter().map(|it| &it.id));
                ids.any(|id| self.backup.attempt_of(id).is_some())
            })
        };
        nearby.filter(|stored| self.backup.may_be_of(&stored.awx.metadata.name)).max_by_key(knows_it)
    }
}

/// Never refuses, and needs no request: a backup must not wait for the guard.
pub(super) fn mutate(pod: &BackupPod, fleet: &Fleet) -> Decision {
    let mut decision = Decision::routine();
    let Some(stored) = &fleet.stored else { return decision };
    let mut secrets = pod.pull_secrets.clone();
    for secret in
        database_pull_secrets(&Settings::new(&stored.awx, &fleet.policies, &stored.namespace_labels))
    {
        if !secrets.contains(&secret) {
            secrets.push(secret);
        }
    }
    if secrets != pod.pull_secrets {
        decision.set(&["spec", "imagePullSecrets"], Some(secrets.into()));
    }
    // On OpenShift it has the namespace's own group by now.
    if pod.security_context["fsGroup"].is_null() {
        let mut context = json!({"fsGroup": GROUP, "fsGroupChangePolicy": "OnRootMismatch"});
        json_patch::merge(
            &mut context,
            &Value::Object(pod.security_context.as_object().cloned().unwrap_or_default()),
        );
        decision.set(&["spec", "securityContext"], Some(context));
    }
    decision
}
