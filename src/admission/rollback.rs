//! What others write while a rollback is under way.

use serde_json::Value;

use super::{
    Context, Decision,
    json::Json,
    message::arguments,
    request::AwxWrite,
    workload::{WorkloadWrite, is_paused, template_value},
};
use crate::{
    model::{InstanceKey, Rollback, Stored, Workload, WorkloadKind, application_image},
    rollout::{self, Instance, rollback::hold},
};

/// A write to the `scale` subresource of a Deployment that has no replicas, which shows none of its labels.
pub struct ScaleUp {
    pub deployment: String,
}

impl ScaleUp {
    pub(super) fn of(name: &str, new: &Json, old: &Json) -> Option<Self> {
        (replicas(new, 0) > 0 && replicas(old, 0) == 0).then(|| Self { deployment: name.to_owned() })
    }

    /// Its instance, among those of its namespace.
    pub fn instance(&self, mut nearby: impl Iterator<Item = Stored>) -> Option<Stored> {
        nearby.find(|stored| self.workload(stored).is_some())
    }

    fn workload<'a>(&self, stored: &'a Stored) -> Option<&'a Workload> {
        stored.deployments().find(|deployment| deployment.name == self.deployment)
    }
}

/// Keeps the fields in `spec` as a rollback needs them. Returns a warning if that changes any.
pub(super) fn overrule(write: &AwxWrite, spec: &mut Value, context: &Context) -> Option<String> {
    let (instance, old) = (rolling_back(context)?, write.old.as_ref()?);
    let rollback = instance.rollback()?;
    let mut kept = hold::kept_fields(rollback, old);
    kept.retain(|name, value| spec[name] != *value);
    let names =
        kept.keys().map(|name| format!("spec.{name}")).reduce(|list, name| format!("{list}, {name}"))?;
    json_patch::merge(spec, &Value::Object(kept));
    Some(format!(
        "rollback {} overrules {names} until it ends. For what belongs in Git, run `awx-guard status {}`",
        rollback.id,
        arguments(&old.key())
    ))
}

/// The refusal of a write that would start pods which a rollback keeps away.
pub(super) fn refuse_start(write: &WorkloadWrite, context: &Context) -> Option<Decision> {
    let new = write.new.as_ref()?;
    let instance = rolling_back(context)?;
    let starts_pods = match (write.kind, &write.old) {
        (WorkloadKind::StatefulSet | WorkloadKind::CronJob, _) | (WorkloadKind::Job, Some(_)) => false,
        (WorkloadKind::Job, None) => true,
        (WorkloadKind::Deployment, old) => {
            let before = old.as_ref().map_or(0, |old| replicas(old, 1));
            replicas(new, 1) > before || replicas(new, 1) > 0 && write.changes_template()
        }
    };
    let template = template_value(new);
    // A paused Deployment scales its earlier template.
    let image = application_image(&template, &write.instance.name).filter(|_| !is_paused(new));
    let rollback = hold::bars(&instance, image).filter(|_| starts_pods)?;
    Some(stays_stopped(rollback, &write.instance, &format!("{} {}", write.kind, write.name)))
}

pub(super) fn validate_scale(write: &ScaleUp, context: &Context) -> Decision {
    let refusal = rolling_back(context).and_then(|instance| {
        let rollback =
            hold::bars(&instance, instance.stored.running_image(write.workload(instance.stored)?))?;
        Some(stays_stopped(rollback, &instance.stored.awx.key(), &format!("Deployment {}", write.deployment)))
    });
    refusal.unwrap_or_else(Decision::routine)
}

/// The instance, if it has a rollback. Most have none, and their writes do not pay for a view.
fn rolling_back<'a>(context: &Context<'a>) -> Option<Instance<'a>> {
    let fleet = context.fleet;
    let stored = fleet.stored.as_ref().filter(|stored| rollout::may_be_rolling_back(stored))?;
    Some(rollout::current(stored, &fleet.policies, fleet.now))
}

fn stays_stopped(rollback: &Rollback, key: &InstanceKey, workload: &str) -> Decision {
    Decision::held(format!(
        "AWX {key} is being rolled back to {}, and {workload} may not start these pods now. To follow it: \
         awx-guard status {}",
        rollback.plan.to.title(),
        arguments(key)
    ))
}

fn replicas(object: &Json, default: i64) -> i64 {
    object.get("spec").get("replicas").parse().unwrap_or(default)
}
