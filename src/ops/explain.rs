//! `status` for one instance: where it stands, why, and the command that moves it on.

use jiff::Timestamp;

use super::{Target, approve, health::Health, overview, page::Page, plan::summary, rollback, words};
use crate::{
    awx_api,
    cluster::Cluster,
    model::{
        Change, Drain, DrainStage, PastRollout, Pending, Pin, ReleasedBy, Rolling, RolloutStatus, Run,
        StepStatus, WaitReason, annotation, summarize,
    },
    rollout::{self, backup},
};

/// Explains an instance. If a step of its rollouts logs in to AWX, this tries the credentials.
pub async fn explain(cluster: &Cluster, target: &Target, health: &Health) -> Vec<String> {
    let logs_in = target.stored.status().is_some_and(|status| status.drain.is_some())
        || target.settings_for(&target.stored.awx).logs_in();
    // A rollback may have stopped AWX.
    let logs_in = logs_in && target.stored.status().is_none_or(|status| status.rollback.is_none());
    let credentials = match logs_in {
        true => Some(check_credentials(cluster, target).await),
        false => None,
    };
    let mut page = Page::default();
    page.add("Guard", guard(health));
    [page.lines, describe(target, credentials, Timestamp::now())].concat()
}

fn guard(health: &Health) -> Option<String> {
    match health {
        // The instance's own status says so.
        Health::OnlyWarning(_) => None,
        Health::Unknown(error) if error.is_forbidden() => {
            Some("unknown: you may not read its Lease".to_owned())
        }
        Health::Unknown(error) => Some(format!("unknown: {error}")),
        _ => health.warning(),
    }
}

async fn check_credentials(cluster: &Cluster, target: &Target) -> String {
    // A login that the guard leaves alone for now would count against the account here too.
    let mut refused = target.stored.status().and_then(|status| status.refused_login.clone());
    let settings = target.settings_for(&target.stored.awx);
    let template = settings.verify_job_template();
    let outcome = async {
        let awx = awx_api::Instance::find(cluster, &target.stored.awx, awx_api::Caller::Anywhere).await?;
        let client = awx.log_in(&mut refused, Timestamp::now()).await?;
        client.check_may_write().await?;
        match template {
            Some(name) => client.find_template(name).await.map(drop),
            None => Ok(()),
        }
    };
    let purpose = match (settings.drain_timeout(), template) {
        (_, None) => "a drain",
        (None, Some(_)) => "verifyJobTemplate",
        (Some(_), Some(_)) => "a drain with verifyJobTemplate",
    };
    match outcome.await {
        Ok(()) => format!("good for {purpose}"),
        // These are the user's limits, and say nothing about the guard's.
        Err(error @ (awx_api::Error::Cluster(_) | awx_api::Error::NoRoute { .. })) => {
            format!("not checked: {error}")
        }
        Err(error @ awx_api::Error::Template { .. }) => {
            format!("good, but an upgrade would not start: {error}")
        }
        Err(error) => format!("{purpose} would fail: {error}"),
    }
}

pub(super) fn describe(target: &Target, credentials: Option<String>, now: Timestamp) -> Vec<String> {
    let unseen = RolloutStatus::default();
    let status = target.stored.status().unwrap_or(&unseen);
    let mut page = Page::default();
    page.add("Instance", [target.key().to_string()]);
    page.add("Phase", [overview::phase(status.phase)]);
    page.add("Pin", pin(target, status));
    page.add("Policies", policies(target));
    page.add("Running", running(target, status));
    let failed = status.unfinished.as_ref().map(|unfinished| &unfinished.revision.operator_version);
    page.add(
        "Unfinished",
        failed.map(|version| format!("the pods may have parts of a rollout under operator {version}")),
    );
    rollback::text::add_to(&mut page, status);
    if let Some(rolling) = status.rolling.as_ref().filter(|_| status.unreleased_rollback().is_none()) {
        add_rolling(&mut page, rolling, status);
    }
    if let Some(pending) = &status.pending {
        add_pending(&mut page, pending, status, now);
    }
    let step = |step: &StepStatus| [step.name.clone(), step.state.to_string(), step.message.clone()];
    page.add("Steps", words::columns(status.steps.iter().map(step)));
    page.add("Drain", drain(target, status.drain.as_ref(), now));
    page.add("Credentials", credentials);
    page.add("Paused", paused(target));
    page.add("Unprotected", rollout::unprotected(status).map(str::to_owned));
    page.add("Unreadable", rollout::unreadable(status));
    page.add("Skipped", status.skipped.iter().cloned());
    let findings = status.findings.iter();
    page.add("Findings", findings.map(|f| format!("{} {}: {}: {}", f.level, f.rule, f.field, f.message)));
    page.add("History", words::columns(status.history.iter().map(past)));
    page.add("Next", next_steps(target, status));
    page.lines
}

fn add_rolling(page: &mut Page, rolling: &Rolling, status: &RolloutStatus) {
    let (by, at) = (releaser(&rolling.released_by), words::moment(rolling.started_at));
    page.add("Rolling", [format!("{}, released {by} on {at}", rolling.id)]);
    page.add("  Changes", rolling.changes.iter().map(Change::to_string));
    page.add("  Plan", status.plan_of(&rolling.id).into_iter().flat_map(summary::short));
    page.add("  Waits for", [words::next_stage(rolling, status).to_owned()]);
    page.add("  Stalled", rolling.stalled.then(|| "it keeps its slot, and later waves wait".to_owned()));
}

fn add_pending(page: &mut Page, pending: &Pending, status: &RolloutStatus, now: Timestamp) {
    page.add("Pending", [format!("{}, since {}", pending.id, words::moment(pending.since))]);
    page.add("  Changes", pending.changes.iter().map(Change::to_string));
    page.add("  Plan", status.plan_of(&pending.id).into_iter().flat_map(summary::short));
    page.add("  Not run", status.plan_of(&pending.id).into_iter().flat_map(summary::not_run));
    page.add("  Waits for", [words::awaited(pending).to_owned(), pending.message.clone()]);
    let opening = |time| format!("opens {}, in {}", words::moment(time), words::span(now, time));
    page.add("  Window", pending.next_window.map(opening));
    let locked_out = "locked out: until the release it heals nothing and applies no edit";
    page.add("  Operator", pending.operator_locked_out.then(|| locked_out.to_owned()));
}

fn pin(target: &Target, status: &RolloutStatus) -> Option<String> {
    let Some(settings) = target.settings() else { return status.pin.map(|pin| pin.to_string()) };
    let pin = settings.pin();
    let is_own = settings.awx.annotation(annotation::PIN).is_some();
    let policy = settings.policy_pin().filter(|policy| policy.value == pin);
    Some(match policy {
        _ if pin == Pin::Off => pin.to_string(),
        _ if settings.requested_pin() == Pin::Off => format!("{pin}, from auto_upgrade: false"),
        Some(policy) if !is_own || !settings.allows_overrides() => {
            format!("{pin}, from the policy {}", policy.policy)
        }
        _ => format!("{pin}, from its annotation"),
    })
}

fn policies(target: &Target) -> Option<String> {
    let Some(settings) = target.settings() else { return Some("unknown: you may not read them".to_owned()) };
    let names: Vec<_> = settings.policies().iter().map(|policy| policy.name.as_str()).collect();
    (!names.is_empty()).then(|| names.join(", "))
}

fn running(target: &Target, status: &RolloutStatus) -> Option<String> {
    let awx = &target.stored.awx;
    let version = status.running.as_ref().map(|running| running.operator_version.clone());
    // The operator writes the new version even if the upgrade has failed.
    let is_upgrading =
        status.rolling.as_ref().zip(status.running.as_ref()).is_some_and(|(rolling, running)| {
            rolling.run != Run::Awaited && running.is_upgraded_by(&rolling.target)
        });
    let awx_version = awx.status.version.as_ref().filter(|_| !is_upgrading && status.unfinished.is_none());
    let parts = [
        version.or_else(|| awx.operator_version()).map(|version| format!("operator {version}")),
        awx_version.map(|version| format!("AWX {version}")),
        status.healthy_since.map(|time| format!("healthy since {}", words::moment(time))),
    ];
    parts.into_iter().flatten().reduce(|line, part| format!("{line}, {part}"))
}

fn drain(target: &Target, drain: Option<&Drain>, now: Timestamp) -> Vec<String> {
    let Some(drain) = drain else {
        return Vec::from_iter(words::drain(&target.settings_for(&target.stored.awx)));
    };
    let stage = words::jobs_left(drain, now).unwrap_or_else(|| {
        match drain.stage {
            DrainStage::Checking => "checking the credentials",
            DrainStage::Ready | DrainStage::Waiting => "about to start",
            DrainStage::Finished => "finished",
            DrainStage::Restoring => "putting the control nodes back",
        }
        .to_owned()
    });
    let nodes: Vec<_> = drain.nodes.iter().map(|node| node.hostname.as_str()).collect();
    let nodes = (!nodes.is_empty()).then(|| format!("taken out: {}", nodes.join(", ")));
    let error = drain.error.as_ref().map(|error| format!("last error: {error}"));
    [Some(stage), nodes, error].into_iter().flatten().collect()
}

fn paused(target: &Target) -> Vec<String> {
    if target.workloads_forbidden.is_some() {
        return vec!["unknown: you may not read its workloads".to_owned()];
    }
    let held = target.stored.deployments().filter(|deployment| deployment.holds_a_template());
    held.map(|deployment| format!("Deployment/{} holds a new pod template", deployment.name)).collect()
}

fn past(rollout: &PastRollout) -> [String; 6] {
    [
        words::moment(rollout.ended_at),
        rollout.id.to_string(),
        rollout.result.to_string(),
        releaser(&rollout.released_by).to_owned(),
        summarize(&rollout.changes),
        rollout.backup.as_ref().map(|dump| format!("backup {}", dump.name)).unwrap_or_default(),
    ]
}

fn releaser(by: &ReleasedBy) -> &str {
    match by {
        ReleasedBy::Cli => "by command",
        ReleasedBy::Annotation => "by annotation",
        ReleasedBy::Policy => "by policy",
        ReleasedBy::Unpinned => "unpinned",
        ReleasedBy::Other(by) => by,
    }
}

/// An approval replaces the last, so what that one has skipped must be named again.
fn flags_given(target: &Target, pending: &Pending) -> String {
    let approval = target.stored.own_rollout().and_then(|rollout| rollout.spec.approval.as_ref());
    let flags = approval.filter(|approval| approval.id == pending.id).into_iter().flat_map(|approval| {
        [(approval.now, " --now"), (approval.no_drain, " --no-drain"), (approval.no_backup, " --no-backup")]
    });
    flags.filter(|(is_given, _)| *is_given).map(|(_, flag)| flag).collect()
}

/// Commands to paste, each with what it does as a comment.
fn next_steps(target: &Target, status: &RolloutStatus) -> Vec<String> {
    let key = target.key();
    let mut steps = Vec::new();
    let mut offer = |command: String, purpose: &str| steps.push([command, format!("# {purpose}")]);
    let approve = |flags: &str| words::command("approve", &key, flags.trim());
    let cancel = || words::command("cancel", &key, "");
    if let Some(going) = status.unreleased_rollback() {
        rollback::text::next_steps(going, &key)
            .into_iter()
            .for_each(|(command, purpose)| offer(command, purpose));
        return words::columns(steps);
    }
    if status.phase.is_none() {
        offer("kubectl get pods -A -l app.kubernetes.io/name=awx-guard".into(), "is the guard running?");
    }
    if let Some(rolling) = status.rolling.as_ref().filter(|rolling| rolling.stalled) {
        let pods = format!("kubectl get pods -n {} -l app.kubernetes.io/part-of={}", key.namespace, key.name);
        offer(pods, "find the cause; edits of the spec pass now");
        match target.is_half_rolled_back() {
            true => offer(
                "kubectl get pods -A -l control-plane=controller-manager".into(),
                "AWX stays stopped until the operator runs: is it up, at the same version?",
            ),
            false => offer(cancel(), "free its slot"),
        }
        if rollout::notes(status).verify.other_database().is_some() {
            offer(approve(&format!("--id {}", rolling.id)), "accept the other database");
        } else if rollout::is_verifying(status) {
            offer(approve(&format!("--id {} --no-verify", rolling.id)), "complete it unverified");
        }
    }
    let has_failed = status.failed_step().is_some() || status.unfinished.is_some();
    if status.open_way_back().is_some() && has_failed {
        offer(words::command("rollback", &key, ""), "go back to before the upgrade");
    }
    if let Some(pending) = &status.pending {
        let flags = [approve::flags_needed(status, pending), flags_given(target, pending)].concat();
        let denied = status.plan_of(&pending.id).map(|plan| plan.denied_by().join(",")).unwrap_or_default();
        let failed = status.failed_before_the_door().map(|step| step.name.as_str());
        match pending.reason {
            _ if pending.waits_for == backup::NAME => {
                match failed {
                    Some(_) => offer(approve(&flags), "try the backup again"),
                    None => offer(cancel(), "stop the backup"),
                }
                if !flags.contains("--no-backup") {
                    offer(approve(&format!("{flags} --no-backup")), "go on without a backup");
                }
            }
            _ if failed.is_some() && denied.is_empty() => offer(approve(&flags), "try again"),
            _ if failed.is_some() => {
                offer(approve(&format!("{flags} --waive {denied}")), "go on without the fix")
            }
            // No flag is known to skip it.
            _ if pending.has_unlisted_reason() => offer(cancel(), "withdraw its approval"),
            WaitReason::Approval => offer(approve(&flags), "release what is pending"),
            WaitReason::Order | WaitReason::Soak | WaitReason::Window | WaitReason::Slot => {
                offer(approve(&format!("{flags} --now")), "skip windows, order and slots");
            }
            WaitReason::DrainCheck | WaitReason::Jobs => {
                offer(approve(&format!("{flags} --no-drain")), "go on without waiting for jobs");
                offer(cancel(), "stop the drain");
            }
            WaitReason::InvalidPolicy => offer("kubectl describe awxpolicies".into(), "find the mistake"),
            WaitReason::EarlierRollout => {}
        }
    }
    if target.stored.deployments().any(|deployment| deployment.holds_a_template()) {
        offer(approve("--workloads-only"), "only resume the paused Deployments");
    }
    if status.phase.is_some() && status.rolling.is_none() && status.pending.is_none() {
        if target.stored.awx.is_auto_upgrade_off() {
            offer(approve("--upgrade"), "let the installed operator run once");
        } else if status.pin == Some(Pin::Off) && target.stored.awx.can_be_held() {
            offer(words::command("pin", &key, ""), "hold its next restart");
        }
    }
    words::columns(steps)
}
