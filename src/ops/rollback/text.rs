//! What `rollback` and `status` say of a rollback: what it loses, where each database is, and what to run.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    model::{
        Change, Dump, InstanceKey, JobState, ObjectKind, Rollback, RollbackPlan, RollbackStage, RolloutId,
        RolloutResult, RolloutStatus, StepState, Stored, WayBack, newer_dump_folder, summarize,
    },
    ops::{page::Page, words},
};

/// Before the question.
pub(super) fn summary(
    stored: &Stored,
    way_back: &WayBack,
    plan: &RollbackPlan,
    now: Timestamp,
) -> Vec<String> {
    let mut page = Page::default();
    page.add("Instance", [stored.awx.key().to_string()]);
    page.add(
        "Undoes",
        [format!("upgrade {}, released on {}", way_back.id, words::moment(way_back.started_at))],
    );
    let from = plan.leaves.as_ref().map(|version| format!("{version} -> ")).unwrap_or_default();
    page.add(
        "Versions",
        [format!("AWX {from}{}", plan.to.title()), "The operator and Postgres stay as they are.".into()],
    );
    match &plan.restore {
        Some(restore) => {
            let made = made_at(stored, &restore.backup).unwrap_or(way_back.started_at);
            let (moment, age) = (words::moment(made), words::span(made, now));
            page.add(
                "Backup",
                [format!("{}, made on {moment}, {age} ago", restore.backup.name), place(&restore.backup)],
            );
            page.add("Lost", [
                format!("Everything that was done in AWX since {moment}: jobs, and changes to any object."),
                "The newer database is first dumped beside the backup. AWX is down until the older one runs.".into(),
            ]);
            page.add(
                "Checks",
                ["Before it stops AWX, the guard also reads the dump, compares the secret_key and tries the database's role.".into()],
            );
        }
        None => {
            page.add("Lost", ["Nothing. No migration has started, so the database is not restored.".into()])
        }
    }
    let held = stored
        .status()
        .and_then(|status| status.pending.as_ref())
        .map_or(&[][..], |pending| &pending.changes);
    let rides = |change: &&Change| change.field != "operator" && !plan.sets(&change.field);
    let riding = Vec::from_iter(held.iter().filter(rides).cloned());
    page.add(
        "Also",
        (!riding.is_empty()).then(|| format!("These held changes go out with it: {}", summarize(&riding))),
    );
    page.add("For Git", patch(plan));
    page.lines
}

fn made_at(stored: &Stored, backup: &Dump) -> Option<Timestamp> {
    let mut all = stored.surroundings.all(ObjectKind::AwxBackup).ok()?.iter();
    all.find(|it| it["metadata"]["name"] == backup.name.as_str())?["metadata"]["creationTimestamp"]
        .as_str()?
        .parse()
        .ok()
}

/// The fields of the AWX, as YAML. Each value is written as JSON, which quotes it.
fn patch(plan: &RollbackPlan) -> Vec<String> {
    let fields = plan.fields.iter().map(|(name, value)| format!("  {name}: {}", json!(value)));
    ["spec:".to_owned()].into_iter().chain(fields).collect()
}

/// The command that puts back the fields which a rollback has set, so that the instance is upgraded again.
pub fn way_forward(stored: &Stored) -> Option<String> {
    let back = stored.status().filter(|status| status.rollback.is_none())?.rolled_back.as_ref()?;
    let replaced = back.plan.replaced.as_ref()?;
    let spec: Value = back.plan.fields.keys().map(|name| (name, json!(replaced.get(name)))).collect();
    Some(stored.awx.key().patch_command(&spec.to_string()))
}

fn place(backup: &Dump) -> String {
    format!("in {} on the claim {}", backup.directory, backup.claim)
}

/// Where the newer data and the older are.
pub(super) fn databases(rollback: &Rollback) -> Vec<String> {
    let Some(restore) = &rollback.plan.restore else {
        return vec!["untouched: nothing is restored".to_owned()];
    };
    let (backup, dump) = (place(&restore.backup), newer_dump_folder(&rollback.id));
    let (newer, older) = match &rollback.stage {
        RollbackStage::Restoring { attempt: 1, job: JobState::Wanted | JobState::NotStarted(_), .. } => (
            "whole in the database. Its Job has not been seen to run, but may at any moment: AWX must not start".to_owned(),
            format!("whole {backup}"),
        ),
        RollbackStage::Restoring { job, .. } => {
            let doing = if *job == JobState::Running { "being written" } else { "may be half written" };
            (
                format!("whole, in the database (as the schema public or awx_guard_old) or else in {dump}"),
                format!("whole {backup}, and {doing} into the database: AWX must not start"),
            )
        }
        _ if rollback.is_past_the_restore() => {
            (format!("whole in {dump} on the same claim"), format!("whole in the database, and {backup}"))
        }
        _ => ("whole in the database, and untouched".to_owned(), format!("whole {backup}")),
    };
    vec![format!("older: {older}"), format!("newer: {newer}")]
}

/// The lines of `status`.
pub(in crate::ops) fn add_to(page: &mut Page, status: &RolloutStatus) {
    if let Some(rollback) = &status.rollback {
        let (by, at) =
            (rollback.request.by.as_deref().unwrap_or_default(), words::moment(rollback.started_at));
        page.add(
            "Rollback",
            [format!("{} to {}, asked for by {by} on {at}", rollback.id, rollback.plan.to.title())],
        );
        page.add("  Reason", rollback.request.reason.clone());
        page.add("  Database", databases(rollback));
        page.add("  For Git", patch(&rollback.plan));
    } else if let Some(back) = &status.rolled_back {
        page.add(
            "Rolled back",
            [format!(
                "to {} by {}. Later waves wait until it is upgraded again",
                back.plan.to.title(),
                back.id
            )],
        );
        let newer =
            |claim| format!("the newer one is in {} on the claim {claim}", newer_dump_folder(&back.id));
        page.add("  Database", back.plan.restore.as_ref().map(|restore| newer(&restore.backup.claim)));
        page.add("  For Git", patch(&back.plan));
    }
    let was_released = |id: &RolloutId| status.rolled_back.as_ref().is_some_and(|back| back.id == *id);
    let last = status.history.first().filter(|last| last.rollback.is_some() && !was_released(&last.id));
    if let Some(last) =
        last.filter(|last| last.result != RolloutResult::Completed && status.rollback.is_none())
    {
        let failed = last.steps.iter().find(|step| step.state == StepState::Failed);
        let how = failed
            .map_or_else(|| "was cancelled".to_owned(), |step| format!("was given up. {}", step.failure()));
        page.add("Rollback", [format!("{} {how}", last.id)]);
        page.add("  Database", ["untouched, and so is the backup".to_owned()]);
    }
}

/// Commands for a rollback that has yet to release the operator, each with its purpose.
pub(in crate::ops) fn next_steps(rollback: &Rollback, key: &InstanceKey) -> Vec<words::Offer> {
    let namespace = &key.namespace;
    let pods = format!("kubectl get pods -n {namespace} -l app.kubernetes.io/part-of={}", key.name);
    let job = rollback.job(&key.name).map(|(_, job)| match rollback.stage {
        RollbackStage::Checking { job: JobState::NotStarted(_) }
        | RollbackStage::Restoring { job: JobState::NotStarted(_), .. } => {
            (format!("kubectl describe job/{job} -n {namespace}"), "see why its Job does not start")
        }
        _ => (format!("kubectl logs job/{job} -n {namespace}"), "see what its Job does"),
    });
    let can_cancel = rollback.can_be_withdrawn() && rollback.awaits_release();
    let steps = [
        rollback.stalled.then_some((pods, "find the cause")),
        job,
        rollback.needs_new_request().then(|| (words::command("rollback", key, ""), "go on with the restore")),
        can_cancel.then(|| (words::command("cancel", key, ""), "give it up, and run AWX as it was")),
        (!rollback.stalled).then(|| (words::command("rollback", key, "--wait"), "follow it")),
    ];
    steps.into_iter().flatten().collect()
}
