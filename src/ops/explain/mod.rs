//! `status` for one instance: what is wrong, where it stands, and the command that moves it on.

mod next;

use jiff::Timestamp;

use super::{
    Target, checklist,
    credentials::Login,
    health::Health,
    history::{self, History},
    overview,
    page::Page,
    plan::summary,
    rollback,
    trouble::Trouble,
    words,
};
use crate::{
    cluster::Cluster,
    model::{
        Change, DrainStage, Pending, Pin, Rolling, RolloutStatus, Run, StepState, StepStatus, WaitReason,
        annotation,
    },
    rollout::{self, FREEZE},
};

/// What is known of an instance beyond its own objects.
#[derive(Default)]
pub(super) struct Findings {
    pub trouble: Trouble,
    pub credentials: Option<Login>,
    /// Nothing holds the operator then, whatever the status has last said.
    pub has_no_webhooks: bool,
}

/// Explains an instance. If a step of its rollouts logs in to AWX, this tries the credentials.
pub async fn explain(cluster: &Cluster, target: &Target, health: &Health) -> Vec<String> {
    let (trouble, credentials) = futures::join!(Trouble::find(cluster, target), Login::of(cluster, target));
    let findings = Findings { trouble, credentials, has_no_webhooks: matches!(health, Health::NotInstalled) };
    let mut page = Page::default();
    page.add("Guard", guard(health));
    [page.lines, describe(target, &findings, Timestamp::now())].concat()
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

pub(super) fn describe(target: &Target, findings: &Findings, now: Timestamp) -> Vec<String> {
    let unseen = RolloutStatus::default();
    let status = target.stored.status().unwrap_or(&unseen);
    let mut page = Page::default();
    let problems = findings.trouble.failures.iter().map(String::as_str).chain(rollout::unprotected(status));
    page.add("Problem", problems.map(words::in_local_time));
    page.add("Cause", findings.trouble.causes.iter().map(|cause| cause.text.clone()));
    page.add("Instance", [target.key().to_string()]);
    page.add("Phase", [overview::phase(status.phase)]);
    page.add("Pin", pin(target, status));
    page.add("Policies", policies(target));
    page.add("Frozen", target.freeze(now).as_ref().map(words::thaw));
    page.add("Running", running(target, status));
    rollback::text::add_to(&mut page, status);
    if let Some(rolling) = status.rolling.as_ref().filter(|_| status.rollback.is_none()) {
        add_rolling(&mut page, rolling, status);
    }
    if let Some(pending) = &status.pending {
        add_pending(&mut page, target, pending, status, now);
        let locked_out = "locked out: until the release it heals nothing and applies no edit";
        let is_locked_out = pending.operator_locked_out && !findings.has_no_webhooks;
        page.add("  Operator", is_locked_out.then(|| locked_out.to_owned()));
    }
    add_steps(&mut page, status, now);
    page.add("Drain", drain(target, status));
    page.add("Credentials", findings.credentials.as_ref().map(Login::to_string));
    page.add("Paused", paused(target));
    page.add("Skipped", status.skipped.iter().cloned());
    let found = status.findings.iter();
    page.add("Findings", found.map(|f| format!("{} {}: {}: {}", f.level, f.rule, f.field, f.message)));
    page.add("History", History::of(std::slice::from_ref(&target.stored)).in_short());
    let offers = next::offers(target, status, &findings.trouble.causes).into_iter();
    page.add("Next", words::columns(offers.map(|(command, purpose)| [command, format!("# {purpose}")])));
    page.lines
}

fn add_rolling(page: &mut Page, rolling: &Rolling, status: &RolloutStatus) {
    page.add("Rolling", [format!("{}, since {}", rolling.id, words::moment(rolling.started_at))]);
    page.add(
        "  Approved",
        status.running.iter().flat_map(|_| history::approval_lines(&rolling.approvals, &rolling.released_by)),
    );
    page.add("  Changes", rolling.changes.iter().map(Change::to_string));
    page.add("  Plan", status.plan_of(&rolling.id).into_iter().flat_map(summary::short));
    // Otherwise the checklist says it.
    page.add(
        "  Waits for",
        words::open_step(status).is_none().then(|| words::next_stage(rolling, status).to_owned()),
    );
}

fn add_pending(page: &mut Page, target: &Target, pending: &Pending, status: &RolloutStatus, now: Timestamp) {
    page.add("Pending", [format!("{}, since {}", pending.id, words::moment(pending.since))]);
    page.add("  Changes", pending.changes.iter().map(Change::to_string));
    page.add("  Plan", status.plan_of(&pending.id).into_iter().flat_map(summary::short));
    page.add("  Not run", status.plan_of(&pending.id).into_iter().flat_map(summary::not_run));
    page.add("  Approved", pending.approvals.iter().map(history::approval_line));
    let cancellation = target.stored.own_rollout().and_then(|rollout| rollout.spec.cancellation.as_ref());
    let cancellation = cancellation.filter(|it| it.id == pending.id && pending.approvals.is_empty());
    page.add("  Cancelled", cancellation.map(|it| format!("by {}", it.signature())));
    page.add("  Waits for", awaited(pending, status));
    let window = words::window_beside(pending.next_window, pending.freeze.as_ref());
    page.add(
        "  Window",
        window.map(|time| format!("opens {}, in {}", words::moment(time), words::span(now, time))),
    );
}

/// Only what no other line says.
fn awaited(pending: &Pending, status: &RolloutStatus) -> Option<String> {
    let is_at_work =
        status.rolling.is_none() && status.steps.iter().any(|step| step.state == StepState::Running);
    Some(match (status.failed_before_the_door(), pending.reason) {
        (Some(_), WaitReason::Approval) => "a new approval".to_owned(),
        (Some(_), WaitReason::Window) => "the next window, or a new approval".to_owned(),
        (Some(_), _) => "the fix".to_owned(),
        _ if pending.waits_for == FREEZE => "the freeze to end".to_owned(),
        (_, WaitReason::Window) => "its window".to_owned(),
        _ if is_at_work && status.rollback.is_none() => return None,
        _ => words::in_local_time(&words::wait(pending)),
    })
}

fn add_steps(page: &mut Page, status: &RolloutStatus, now: Timestamp) {
    let is_said = |step: &StepStatus| {
        step.state == StepState::Failed && page.says(&words::in_local_time(&step.failure()))
    };
    let line = |step: &StepStatus| {
        checklist::line(&checklist::unrepeated(step, is_said(step)), checklist::drain_of(status), now)
    };
    let lines = Vec::from_iter(status.steps.iter().map(line));
    page.add("Steps", lines);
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

/// The checklist has the jobs that are left, and an error on the way there.
fn drain(target: &Target, status: &RolloutStatus) -> Vec<String> {
    let Some(drain) = &status.drain else {
        return Vec::from_iter(words::drain(&target.settings_for(&target.stored.awx)));
    };
    let is_over = drain.stage == DrainStage::Restoring;
    let nodes: Vec<_> = drain.nodes.iter().map(|node| node.hostname.as_str()).collect();
    let lines = [
        is_over.then(|| "putting the control nodes back".to_owned()),
        (!nodes.is_empty()).then(|| format!("taken out: {}", nodes.join(", "))),
        drain.error.as_ref().filter(|_| is_over).map(|error| format!("last error: {error}")),
    ];
    lines.into_iter().flatten().collect()
}

fn paused(target: &Target) -> Vec<String> {
    if target.workloads_forbidden.is_some() {
        return vec!["unknown: you may not read its workloads".to_owned()];
    }
    let held = target.stored.deployments().filter(|deployment| deployment.holds_a_template());
    held.map(|deployment| format!("Deployment/{} holds a new pod template", deployment.name)).collect()
}
