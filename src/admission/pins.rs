//! Validates a write to a workload: refuses what a pin does not let through.

use super::{
    Context, Decision, Mode, database,
    json::Json,
    message,
    workload::{Effect, Fingerprint, WorkloadWrite, is_paused, template_value},
};
use crate::{
    model::{Digest, OperatorVersion, Pin, WorkloadKind, annotation, application_image, without_mirrors},
    overlay::{self, Layers, Overlaid},
    rollout::{self, Instance, Writer, rollback::hold},
};

pub(super) fn validate(write: &WorkloadWrite, context: &Context) -> Decision {
    if write.kind == WorkloadKind::CronJob {
        return Decision::routine();
    }
    let resumes = write.paused_from().is_some() && !write.new.as_ref().is_some_and(is_paused);
    let is_change = write.changes_template() || resumes;
    let Some(stored) = context.fleet.stored.as_ref().filter(|stored| !stored.awx.is_being_deleted()) else {
        return Decision::default();
    };
    let writer = write.writer(context);
    if !is_change && writer == Writer::Other {
        return Decision::routine();
    }
    let instance = write.instance(stored, context);
    let mut decision = match (write.kind, &write.new, &write.old) {
        (WorkloadKind::Deployment, None, _) => delete(write, &instance, writer, context),
        _ if !is_change || instance.lets_pods_restart() => Decision::default(),
        (WorkloadKind::Deployment, Some(new), Some(old)) => {
            update(write, [new, old], &instance, writer, context)
        }
        (WorkloadKind::StatefulSet, ..) if hold::leaves_the_database_to_people(&instance) => {
            Decision::default()
        }
        // Never the operator's: its error handler scales everything to zero.
        (WorkloadKind::StatefulSet, Some(_), Some(_)) if writer == Writer::Other => {
            Decision::held(message::refused_write(write, &instance))
        }
        (WorkloadKind::Job, Some(new), None) => migrate(write, new, &instance),
        _ => Decision::default(),
    };
    if writer == Writer::Operator
        && write.kind != WorkloadKind::Job
        && decision.is_allowed()
        && decision.record.is_none()
    {
        decision.record =
            rollout::operator_wrote(&instance, &write.name, write.version().as_ref(), &context.request.uid);
    }
    if write.kind == WorkloadKind::Job && write.old.is_none() && decision.is_allowed() {
        decision.record = rollout::migration_created(&instance);
    }
    decision.is_routine = !is_change && decision.record.is_none();
    decision
}

fn update(
    write: &WorkloadWrite,
    [new, old]: [&Json; 2],
    instance: &Instance,
    writer: Writer,
    context: &Context,
) -> Decision {
    let [template, stored] = [new, old].map(|workload| Fingerprint::of(workload, &context.fleet.memo));
    match write.effect(&template, &stored, context) {
        Effect::None => Decision::default(),
        Effect::NewCredentials => database::announce_restart(write, &context.fleet.database),
        // In warn mode the mutating pass only says that it would pause.
        Effect::Restart { .. }
            if instance.settings.pin() == Pin::Defer
                && (is_paused(new) || context.options.mode == Mode::Warn) =>
        {
            Decision::default()
        }
        Effect::Restart { .. } => refuse(write, template.whole, instance, writer),
    }
}

fn delete(write: &WorkloadWrite, instance: &Instance, writer: Writer, context: &Context) -> Decision {
    // From 2.0.0 a run starts by deleting the single Deployment, so that is its door.
    if writer == Writer::Operator && write.outline().is_some_and(|deployment| deployment.precedes_split()) {
        return message::at_the_door(
            rollout::door(instance, &OperatorVersion::split(), &context.request.uid),
            instance,
        );
    }
    if instance.lets_pods_restart() || write.is_scaled_to_zero() {
        return Decision::default();
    }
    refuse(write, Digest::of(&"deleted"), instance, writer)
}

/// A person can try again. The operator needs an approval, so its write becomes a pending rollout.
fn refuse(write: &WorkloadWrite, what: Digest, instance: &Instance, writer: Writer) -> Decision {
    match write.outline().filter(|_| writer == Writer::Operator) {
        Some(deployment) => {
            message::at_the_door(rollout::refuse_operator(instance, &deployment, what), instance)
        }
        None => Decision::held(message::refused_write(write, instance)),
    }
}

/// A migration for another image would move the schema from under the running pods.
fn migrate(write: &WorkloadWrite, job: &Json, instance: &Instance) -> Decision {
    let (template, record) = (template_value(job), job.annotation(annotation::OVERLAY).text());
    let overlaid = Overlaid { template: &template, record: record.as_deref(), last_applied: None };
    let bare = overlay::render(&write.instance.name, overlaid, None, &Layers::default());
    let bare = bare.as_ref().map_or(&template, |bare| &bare.template);
    let stored = instance.stored;
    let serving = stored.deployments().filter_map(|deployment| stored.running_image(deployment));
    // During a hold the operator reports the image that is held.
    let is_held = stored.deployments().any(|deployment| stored.held_image(deployment).is_some());
    let running: Vec<_> = serving.chain(stored.awx.status.image.as_deref().filter(|_| !is_held)).collect();
    let unmirrored = without_mirrors(&template, record.as_deref());
    let images = [bare, &unmirrored].map(|template| application_image(template, &write.instance.name));
    match (images, running.first()) {
        ([Some(image), overlaid], Some(first))
            if !running.iter().any(|r| *r == image || Some(*r) == overlaid) =>
        {
            Decision::held(message::refused_migration(write, image, first))
        }
        (_, Some(first)) if job.get("spec").get("template").is_unread() => {
            Decision::held(message::refused_migration(write, "an image that is not known", first))
        }
        _ => Decision::default(),
    }
}
