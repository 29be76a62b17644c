//! What a hold says: what is held, why, and the command that releases it.

use super::{Decision, workload::WorkloadWrite};
use crate::{
    model::{InstanceKey, Pin, Role, annotation, summarize, without_password},
    rollout::{Hold, Instance, Ruling, Verdict},
};

/// The answer to the operator. Only its log shows this; users get an Event from the controller.
pub(super) fn at_the_door(ruling: Ruling, instance: &Instance) -> Decision {
    let decision = match ruling.verdict {
        Verdict::Pass | Verdict::Defer(_) => Decision::default(),
        Verdict::Refuse(held) => Decision::held(hold(&held, instance, "is held")),
        Verdict::RefuseForRollback(id) => {
            let key = instance.settings.awx.key();
            Decision::held(format!(
                "AWX {key} is being rolled back: the operator waits for rollback {id}. To follow it: awx-guard status {}",
                arguments(&key)
            ))
        }
        Verdict::RefuseStaleRun => Decision::held(format!(
            "AWX {} is pinned, and its spec has changed since this run may have read it. Nothing needs to be \
             done: the operator is woken, and its next run passes.",
            instance.settings.awx.key()
        )),
    };
    Decision { record: ruling.record, ..decision }
}

/// The answer to an edit of the AWX.
pub(super) fn for_edit(ruling: Ruling, instance: &Instance) -> Decision {
    let decision = match ruling.verdict {
        Verdict::Pass | Verdict::RefuseStaleRun | Verdict::RefuseForRollback(_) => Decision::default(),
        Verdict::Defer(_) if let Some(rollback) = instance.rollback().filter(|it| it.awaits_release()) => {
            let warnings = vec![format!(
                "{}: this edit is stored, and goes out with rollback {}",
                why(instance),
                rollback.id
            )];
            Decision { warnings, is_held: true, ..Decision::default() }
        }
        Verdict::Defer(held) => {
            let warnings = vec![hold(&held, instance, "is stored and waits")];
            Decision { warnings, is_held: true, ..Decision::default() }
        }
        Verdict::Refuse(held) => {
            Decision::held(hold(&held, instance, "would restart it") + " and apply it again")
        }
    };
    Decision { record: ruling.record, ..decision }
}

fn hold(Hold { proposal: held, is_approved }: &Hold, instance: &Instance, fate: &str) -> String {
    let key = instance.settings.awx.key();
    if held.undoes_rollback && !is_approved {
        return format!(
            "AWX {key} has been rolled back: rollout {} ({}) would upgrade it again, and {fate}. To stay, put the \
             patch from `awx-guard status {}` into Git. To release it, run `{}`",
            held.id,
            summarize(&held.changes),
            arguments(&key),
            held.command(&key)
        );
    }
    let what = format!("{}: rollout {} ({}) {fate}.", why(instance), held.id, summarize(&held.changes));
    if let Some(ids) = instance.denied_by(&held.id) {
        return format!(
            "{what} Its checks do not pass ({ids}); for the fix, run `awx-guard plan {}`",
            arguments(&key)
        );
    }
    if let Some(cause) = instance.setback_of(&held.id) {
        return format!(
            "{what} Its last try has failed, as {cause}. To try again, run `{}`",
            held.command(&key)
        );
    }
    if !instance.is_pinned() && instance.settings.drain_timeout().is_some() {
        return format!(
            "{what} It starts once running jobs have ended; to skip that: {} --no-drain",
            held.command(&key)
        );
    }
    if *is_approved {
        return format!("{what} It is approved; to follow it: awx-guard status {}", arguments(&key));
    }
    format!("{what} To release it, run `{}`", held.command(&key))
}

fn why(instance: &Instance) -> String {
    let (settings, key) = (&instance.settings, instance.settings.awx.key());
    let pin = settings.pin();
    let is_own = settings.awx.annotation(annotation::PIN).is_some_and(|own| own == pin.to_string());
    match settings.policy_pin() {
        _ if instance.rollback().is_some() => format!("AWX {key} is being rolled back"),
        _ if pin == Pin::Off
            && !settings.prepares_upgrades()
            && !settings.drains_restarts()
            && instance.was_rolled_back() =>
        {
            format!("AWX {key} has been rolled back")
        }
        _ if pin == Pin::Off && settings.drains_restarts() => format!("AWX {key} drains before a restart"),
        _ if pin == Pin::Off && settings.drain_timeout().is_some() => {
            format!("AWX {key} drains before an upgrade")
        }
        _ if pin == Pin::Off && (settings.backs_up() || settings.verify_job_template().is_none()) => {
            format!("AWX {key} is backed up before an upgrade")
        }
        _ if pin == Pin::Off => format!("AWX {key} checks its verifyJobTemplate before an upgrade"),
        _ if settings.requested_pin() == Pin::Off => format!("AWX {key} is pinned by auto_upgrade: false"),
        Some(source) if !is_own => format!("AWX {key} is pinned ({pin}) by AWXPolicy {}", source.policy),
        _ => format!("AWX {key} is pinned ({}: {pin})", annotation::PIN),
    }
}

pub(super) fn paused(write: &WorkloadWrite, is_resume: bool) -> String {
    let what = if is_resume { "stays paused" } else { "is stored paused, and its pods keep running" };
    let (name, key) = (&write.name, &write.instance);
    format!(
        "AWX {key} is pinned: Deployment {name} {what}. To release it, run `awx-guard approve {}`",
        arguments(key)
    )
}

/// For a person's write, which is not remembered.
pub(super) fn refused_write(write: &WorkloadWrite, instance: &Instance) -> String {
    let (kind, name, arguments) = (write.kind, &write.name, arguments(&write.instance));
    let verb = if write.new.is_some() { "changing the pod template of" } else { "deleting" };
    let mut message = format!(
        "{}: {verb} {kind} {name} would take its pods down. To allow it, run `awx-guard unpin {arguments}`",
        why(instance)
    );
    if write.new.is_some() && write.role != Role::Postgres {
        message += &format!(
            ", or have it stored for `awx-guard approve` with `awx-guard pin {arguments} --mode defer`"
        );
    } else if write.new.is_some() {
        message += ", or set postgres_pod_template on the AWX and run `awx-guard approve`";
    }
    message
}

pub(super) fn refused_migration(write: &WorkloadWrite, image: &str, running: &str) -> String {
    let (name, key) = (&write.name, &write.instance);
    let [image, running] = [image, running].map(without_password);
    format!(
        "AWX {key} is pinned: Job {name} would migrate the database for {image} while {running} runs. To \
         release the upgrade, run `awx-guard approve {} --upgrade`",
        arguments(key)
    )
}

pub(super) fn arguments(key: &InstanceKey) -> String {
    format!("{} -n {}", key.name, key.namespace)
}
