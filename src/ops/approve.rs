//! `approve`: releases one rollout, by its id, after saying what that is.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::anyhow;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Declined, Target, announce, follow::Followed, plan::summary, words, written};
use crate::{
    cluster::{Cluster, DryRun, Kind},
    model::{
        Approval, Change, Digest, InstallUuid, Level, OperatorVersion, Pending, Role, RolloutId, RolloutSpec,
        RolloutStatus, Workload, summarize,
    },
    rollout,
};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub id: Option<RolloutId>,
    pub reason: Option<String>,
    /// Consents to a new operator version.
    pub upgrade: bool,
    pub now: bool,
    pub ignore_freeze: bool,
    pub no_drain: bool,
    pub no_backup: bool,
    pub waive: Vec<String>,
    pub no_verify: bool,
    pub workloads_only: bool,
}

/// What an approval names.
#[derive(Debug, PartialEq)]
pub(super) enum Release {
    Rollout {
        id: RolloutId,
        contents: Vec<String>,
    },
    Workloads {
        id: RolloutId,
        templates: BTreeMap<String, Digest>,
    },
    /// A rollout that has stalled on another database, which is to count as the right one.
    Database {
        id: RolloutId,
        install_uuid: InstallUuid,
    },
    /// Released before, so that there is nothing to write.
    UnderWay(RolloutId),
}

/// Returns the rollout to follow, or `None` if there was nothing to approve.
pub async fn approve(
    cluster: &Cluster,
    target: &Target,
    request: &Request,
) -> anyhow::Result<Option<Followed>> {
    let (key, target) = (target.key(), &target.caught_up(cluster).await?);
    let earlier = &target.rollout()?.spec;
    let Some(release) = release(target, request, Timestamp::now())? else { return Ok(None) };
    let approval_of = |id: RolloutId| {
        let Request { now, ignore_freeze, no_drain, no_backup, no_verify, .. } = *request;
        // A waiver lasts as long as its rollout: `--no-drain` later on must not bring the denial back.
        let waived =
            earlier.approval.iter().filter(|earlier| earlier.id == id).flat_map(|earlier| &earlier.waive);
        let reason = request.reason.clone();
        let has_failed = target
            .stored
            .status()
            .is_some_and(|it| it.setback.is_some() || it.failed_before_the_door().is_some());
        let waive = Vec::from_iter(BTreeSet::from_iter(waived.chain(&request.waive).cloned()));
        Approval {
            now,
            no_drain,
            no_backup,
            ignore_freeze,
            given_for: (no_backup || ignore_freeze || !waive.is_empty() || reason.is_some())
                .then(|| id.clone()),
            by: None,
            reason,
            waive,
            retried_at: has_failed.then(Timestamp::now),
            no_verify: no_verify.then(|| id.clone()),
            workloads_only: None,
            accept_install_uuid: None,
            id,
        }
    };
    let is_unverified =
        |id: &RolloutId| earlier.approval.as_ref().is_some_and(|earlier| earlier.skips_verify_of(id));
    let (approval, mut details) = match release {
        Release::UnderWay(id) | Release::Database { id, .. } if request.no_verify => {
            (approval_of(id), Vec::new())
        }
        Release::UnderWay(id) if request.id.is_some() && is_unverified(&id) => {
            (approval_of(id), vec!["This takes --no-verify back.".to_owned()])
        }
        Release::UnderWay(id) => {
            announce(&format!("{key} is rolling already: {id}"), &[], DryRun::None);
            return Ok(Some(Followed::new(&target.stored, id)));
        }
        Release::Rollout { id, contents } => {
            let approval = approval_of(id);
            let details = [contents, outlook(target, &approval), conditions(target, request)].concat();
            (approval, details)
        }
        Release::Workloads { id, templates } => {
            let resumed = templates.keys().map(|name| format!("resumes Deployment/{name}"));
            let details = resumed
                .chain(["Anything else stays held.".to_owned()])
                .chain(conditions(target, request))
                .collect();
            (Approval { workloads_only: Some(templates), ..approval_of(id) }, details)
        }
        Release::Database { id, install_uuid } => {
            let detail =
                format!("accepts the database with the install_uuid {install_uuid} in place of the old one");
            (Approval { accept_install_uuid: Some(install_uuid), ..approval_of(id) }, vec![detail])
        }
    };
    details
        .extend(request.no_verify.then(|| "Verify is skipped, so later waves follow unchecked.".to_owned()));
    let id = approval.id.clone();
    let status = target.stored.status();
    let waiting = status.and_then(|status| status.pending.as_ref()).map(|pending| &pending.id);
    let lost = earlier.approval.as_ref().filter(|earlier| earlier.id != id && Some(&earlier.id) == waiting);
    details.extend(lost.map(|lost| format!("This replaces the approval of {}, which is pending.", lost.id)));
    let rollouts = cluster.api(Kind::Rollout, Some(&key.namespace));
    let stored = written(rollouts.patch(&key.name, &replacement(&approval, earlier, waiting)).await)?;
    let by = stored["spec"]["approval"]["by"]
        .as_str()
        .map(|by| format!("It is on the record as approved by {by}."));
    details.extend(by.filter(|_| !cluster.dry_run().is_on()));
    announce(&format!("{key} approved: {id}"), &details, cluster.dry_run());
    Ok(Some(Followed::new(&target.stored, id)))
}

pub(super) fn release(target: &Target, request: &Request, now: Timestamp) -> anyhow::Result<Option<Release>> {
    let unseen = RolloutStatus::default();
    let status = target.stored.status().unwrap_or(&unseen);
    let pending = status.pending.as_ref();
    if request.workloads_only {
        return paused_deployments(target, pending, request);
    }
    let rolling = status.rolling.as_ref().map(|rolling| &rolling.id);
    if let Some(id) = rolling.filter(|id| request.id.as_ref().map_or(pending.is_none(), |named| named == *id))
    {
        // Only by its id, so that no `approve --all` accepts an empty database.
        let other = rollout::notes(status).verify.other_database().filter(|_| request.id.is_some()).cloned();
        return Ok(Some(match other {
            Some(install_uuid) => Release::Database { id: id.clone(), install_uuid },
            None => Release::UnderWay(id.clone()),
        }));
    }
    if let Some(pending) = pending {
        check_consent(target, status, pending, request)?;
    }
    let listed = |pending: &Pending| pending.changes.iter().map(Change::to_string).collect::<Vec<_>>();
    let hidden =
        (request.upgrade && request.id.is_none()).then(|| hidden_upgrade(target, now)).transpose()?;
    let (id, contents) = match (&request.id, hidden.flatten(), pending) {
        (Some(id), _, Some(pending)) if *id == pending.id => (id.clone(), listed(pending)),
        (Some(id), ..) => {
            let note = "That id is not pending. If a refusal printed it, repeat the write that was refused.";
            let other =
                pending.map(|pending| format!("What is pending, {}, is not released by it.", pending.id));
            (id.clone(), std::iter::once(note.to_owned()).chain(other).collect())
        }
        (None, Some(id), _) => {
            let run = "one run of the installed operator, whose version auto_upgrade: false hides";
            (id, std::iter::once(run.to_owned()).chain(pending.into_iter().flat_map(listed)).collect())
        }
        (None, None, Some(pending)) => (pending.id.clone(), listed(pending)),
        (None, None, None) => return Ok(None),
    };
    Ok(Some(Release::Rollout { id, contents }))
}

/// The flags without which `pending` is not approved.
pub(super) fn flags_needed(status: &RolloutStatus, pending: &Pending) -> String {
    match &pending.operator_version {
        Some(_) if is_downgrade(status, pending) => format!("--id {}", pending.id),
        Some(_) if pending.undoes_rollback => format!("--upgrade --id {}", pending.id),
        None if pending.undoes_rollback => format!("--id {}", pending.id),
        Some(_) => "--upgrade".to_owned(),
        None => String::new(),
    }
}

fn is_downgrade(status: &RolloutStatus, pending: &Pending) -> bool {
    // The pods can be newer than `running`, during a rollout or after one that failed.
    let change = pending.changes.iter().find(|change| change.field == "operator");
    let from = change.and_then(|change| change.from.as_deref()).map(OperatorVersion::new);
    let from = from.or_else(|| Some(status.running.as_ref()?.operator_version.clone()));
    pending.operator_version.as_ref().zip(from).is_some_and(|(to, from)| to.is_older_than(&from))
}

/// Someone who approves an edit must not move the operator by accident.
fn check_consent(
    target: &Target,
    status: &RolloutStatus,
    pending: &Pending,
    request: &Request,
) -> Result<(), Declined> {
    if pending.undoes_rollback && request.id.is_none() {
        let (key, flags) = (target.key(), flags_needed(status, pending));
        return Err(Declined(format!(
            "{key} is not approved: it has been rolled back, and this would upgrade it again ({})\nTo release that: {}",
            summarize(&pending.changes),
            words::command("approve", &key, &flags)
        )));
    }
    let Some(version) = &pending.operator_version else { return Ok(()) };
    let (what, flags) = match (is_downgrade(status, pending), &request.id) {
        (true, None) => ("a downgrade, which AWX's database may not survive", flags_needed(status, pending)),
        (false, Some(id)) if !request.upgrade => ("an upgrade", format!("--upgrade --id {id}")),
        (false, None) if !request.upgrade => ("an upgrade", flags_needed(status, pending)),
        _ => return Ok(()),
    };
    let key = target.key();
    let mut lines = vec![format!("{key} is not approved: the move to operator {version} is {what}")];
    lines.extend(pending.changes.iter().map(|change| format!("  {change}")));
    lines.extend(
        status.plan_of(&pending.id).into_iter().flat_map(summary::short).map(|line| format!("  {line}")),
    );
    lines.push(format!("To release all of that: {}", words::command("approve", &key, &flags)));
    if target.stored.deployments().any(|deployment| deployment.holds_a_template()) {
        let command = words::command("approve", &key, "--workloads-only");
        lines.push(format!("To resume only the paused Deployments: {command}"));
    }
    Err(Declined(lines.join("\n")))
}

/// The id of whatever the operator would do if `auto_upgrade: false` did not stop it.
fn hidden_upgrade(target: &Target, now: Timestamp) -> anyhow::Result<Option<RolloutId>> {
    if !target.stored.awx.is_auto_upgrade_off() {
        return Ok(None);
    }
    let running = target.stored.status().and_then(|status| status.running.as_ref());
    if let Err(reason) = &target.policies
        && running.is_some_and(|running| running.fields.keys().any(|field| field.starts_with("policy.")))
    {
        return Err(anyhow!(
            "{reason}\nA policy's pod templates are part of the id, so nothing was approved."
        ));
    }
    let policies = target.policies.clone().unwrap_or_default();
    Ok(rollout::blind_upgrade_id(&rollout::current(&target.stored, &policies, now)))
}

fn paused_deployments(
    target: &Target,
    pending: Option<&Pending>,
    request: &Request,
) -> anyhow::Result<Option<Release>> {
    if let Some(reason) = &target.workloads_forbidden {
        return Err(anyhow!("{reason}"));
    }
    let held = target.stored.deployments().filter(|deployment| deployment.holds_a_template());
    let templates: BTreeMap<_, _> = held.map(|held| (held.name.clone(), held.template.clone())).collect();
    let decline = |reason: &str| Err(Declined(format!("{} is not approved: {reason}", target.key())).into());
    match (pending, &request.id) {
        _ if templates.is_empty() => Ok(None),
        (None, _) => decline("awx-guard has yet to record its paused Deployments. Try again"),
        (Some(pending), Some(id)) if *id != pending.id => {
            decline(&format!("{} is pending, not {id}", pending.id))
        }
        (Some(pending), _) => Ok(Some(Release::Workloads { id: pending.id.clone(), templates })),
    }
}

/// The plan of an upgrade, as it stands with this approval.
fn outlook(target: &Target, approval: &Approval) -> Vec<String> {
    let Some(mut plan) = target.stored.status().and_then(|status| status.plan_of(&approval.id)).cloned()
    else {
        return Vec::new();
    };
    let waived = plan.findings.iter_mut().filter(|finding| approval.waive.contains(&finding.rule));
    waived.for_each(|finding| finding.level = Level::Warn);
    let settings = target.settings_for(&target.stored.awx);
    let denied = Some(plan.denied_by().join(",")).filter(|ids| !ids.is_empty() && settings.checks_upgrades());
    let backup = if approval.no_backup {
        "No backup is made."
    } else {
        "A backup is made first. --no-backup skips that."
    };
    let mut lines = summary::short(&plan);
    lines.extend(
        denied.map(|ids| format!("It does not start until that is fixed, or approved with --waive {ids}")),
    );
    lines.extend(settings.backs_up().then(|| backup.to_owned()));
    lines
}

/// What an approved rollout still waits for.
fn conditions(target: &Target, request: &Request) -> Vec<String> {
    let settings = target.settings_for(&target.stored.awx);
    let scheduled = [
        settings.after().filter(|after| !after.value.is_empty()).map(|after| after.value.join(" and ")),
        (!settings.windows().is_empty()).then(|| "an open window".to_owned()),
        settings.max_concurrent().map(|_| "a free slot".to_owned()),
    ];
    let scheduled: Vec<_> = scheduled.into_iter().flatten().collect();
    let schedule = (!request.now && !scheduled.is_empty())
        .then(|| format!("Its policy also makes it wait for: {}. --now skips that.", scheduled.join(", ")));
    // A paused template with another AWX image is an upgrade too.
    let is_drained = |paused: &Workload| {
        target.stored.held_image(paused).is_some()
            || paused.holds_a_template() && paused.role == Role::Task && settings.drains_restarts()
    };
    let may_drain =
        !request.no_drain && (!request.workloads_only || target.stored.deployments().any(is_drained));
    let drain = words::drain(&settings).filter(|_| may_drain);
    let drain = drain.map(|drain| format!("{}. --no-drain skips that.", drain.replacen('a', "A", 1)));
    let freeze = target.freeze(Timestamp::now()).map(|frozen| match request.ignore_freeze {
        true => format!("It goes ahead in spite of {}.", frozen.title()),
        false => format!("It is frozen {}. --ignore-freeze skips that.", words::thaw(&frozen)),
    });
    freeze.into_iter().chain(schedule).chain(drain).collect()
}

/// A merge patch that leaves nothing of an earlier approval. Another rollout that is `pending` stays cancelled.
pub(super) fn replacement(approval: &Approval, earlier: &RolloutSpec, pending: Option<&RolloutId>) -> Value {
    let kept =
        earlier.cancellation.as_ref().filter(|other| other.id != approval.id && Some(&other.id) == pending);
    let mut patch = json!({"spec": {"approval": approval, "cancellation": kept}});
    for optional in ["noBackup", "ignoreFreeze", "waive"] {
        // Null where it is left out, which removes the earlier one's.
        patch["spec"]["approval"][optional] = json!(approval)[optional].take();
    }
    if let Some(Value::Object(templates)) = patch.pointer_mut("/spec/approval/workloadsOnly") {
        let named_before = earlier.approval.as_ref().and_then(|earlier| earlier.workloads_only.as_ref());
        for name in named_before.into_iter().flat_map(BTreeMap::keys) {
            templates.entry(name).or_insert(Value::Null);
        }
    }
    patch
}
