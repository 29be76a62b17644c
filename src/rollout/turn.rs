//! Whether it is a pending rollout's turn. In order, it waits for: valid templates, approval, its checks, the
//! end of a freeze, the policies, its wave, a window and a slot.

use jiff::Timestamp;

use super::{
    approval::Grant, instance::Instance, proposal::Proposal, repair, state::State, wait::Wait, waves::Waves,
    workloads::rejected_templates,
};
use crate::{
    model::{FieldError, Frozen, Release, WaitReason},
    policy::{Freezes, Schedule},
};

/// What a frozen rollout waits for.
pub const FREEZE: &str = "Freeze";

/// Returns what releases it, if it is its turn. `obstacle` is what an earlier try or a check has to say.
pub fn check_turn<'a>(
    instance: &Instance,
    proposal: &Proposal,
    grant: Option<&'a Grant>,
    obstacle: Result<(), Wait>,
    has_begun: bool,
    waves: &Waves,
) -> Result<&'a Grant, Wait> {
    // A window bounds the start only.
    let skips_the_queue =
        has_begun || repair::is_urgent(instance, &proposal.target) || grant.is_some_and(|grant| grant.now);
    if !skips_the_queue && !proposal.needs_run && instance.paused().next().is_none() {
        check_templates(instance)?;
    }
    let grant = grant.ok_or_else(|| awaits_approval(instance))?;
    obstacle?;
    check_earlier_rollout(instance)?;
    if proposal.is_held_on(instance) && !grant.ignores_freeze {
        check_freezes(instance)?;
    }
    let settings = &instance.settings;
    if skips_the_queue {
        return Ok(grant);
    }
    if proposal.is_held_on(instance) {
        check_policies(instance)?;
        waves.check_order(settings, &proposal.target.operator_version, instance.now)?;
        check_window(instance, grant)?;
        waves.check_slot(settings)?;
    } else if !proposal.needs_run
        && instance.base().is_some_and(|base| base.differs_only_in_policy_templates(&proposal.target))
    {
        // The operator would not make this change by itself, so even without a pin it can wait.
        check_policies(instance)?;
        waves.check_slot(settings)?;
    }
    Ok(grant)
}

/// GitOps tools hide the warning that an approval of AWX's version gets.
fn awaits_approval(instance: &Instance) -> Wait {
    let mut approvals = instance.standing_approvals(None);
    let mix_up = approvals
        .find_map(|(_, value)| Some(format!(", and has one for {value}: {}", Release::mix_up(value)?)));
    WaitReason::Approval.saying(format!("waits for approval{}", mix_up.unwrap_or_default()))
}

/// Pod templates that have failed on a workload would fail again, unless a run changes that workload.
fn check_templates(instance: &Instance) -> Result<(), Wait> {
    let mut rejected =
        instance.stored.workloads.iter().filter_map(|workload| rejected_templates(instance, workload));
    match rejected.find(|rejected| rejected.invalid) {
        Some(invalid) => Err(WaitReason::InvalidPolicy.saying(&invalid.message)),
        None => Ok(()),
    }
}

/// A run that has passed the door is not pulled from under the operator. One that has failed can be replaced.
fn check_earlier_rollout(instance: &Instance) -> Result<(), Wait> {
    match &instance.record().state {
        _ if let Some(rollback) = instance.rollback() => {
            Err(WaitReason::EarlierRollout.saying(format!("waits for rollback {}", rollback.id)))
        }
        State::Applying(earlier)
            if earlier.is_half_done() && instance.stored.awx.status.is_run_under_way() =>
        {
            Err(WaitReason::EarlierRollout.saying(format!("waits for the run of rollout {}", earlier.id)))
        }
        _ => Ok(()),
    }
}

/// A setting that cannot be read may be the very window or order that should hold this.
fn check_policies(instance: &Instance) -> Result<(), Wait> {
    let mut policies = instance.settings.policies().iter();
    policies.try_for_each(|policy| {
        policy.error(instance.now).map_or(Ok(()), |error| Err(invalid(&policy.name, &error)))
    })
}

fn invalid(policy: &str, error: &FieldError) -> Wait {
    WaitReason::InvalidPolicy.saying(format!("policy {policy} is invalid: {error}"))
}

/// A freeze that cannot be read may be on.
fn check_freezes(instance: &Instance) -> Result<(), Wait> {
    let freezes = Freezes::of(&instance.settings).map_err(|(policy, error)| invalid(policy, &error))?;
    freezes.at(instance.now).map_or(Ok(()), |frozen| {
        let message = format!("waits for {} to end at {}", frozen.title(), frozen.until);
        Err(WaitReason::Window.saying(message).shown_as(FREEZE))
    })
}

fn check_window(instance: &Instance, grant: &Grant) -> Result<(), Wait> {
    match Calendar::of(instance, Some(grant)).next_window {
        Some(next) => Err(WaitReason::Window.saying(format!("waits for the window that opens at {next}"))),
        None => Ok(()),
    }
}

/// What the calendar has for a held rollout.
#[derive(Default)]
pub struct Calendar {
    pub freeze: Option<Frozen>,
    /// `None` if it may start now.
    pub next_window: Option<Timestamp>,
}

impl Calendar {
    pub fn of(instance: &Instance, grant: Option<&Grant>) -> Self {
        let freezes =
            Freezes::of(&instance.settings).ok().filter(|_| grant.is_none_or(|it| !it.ignores_freeze));
        let freezes = freezes.unwrap_or_default();
        let windows = if grant.is_some_and(|it| it.now) { &[] } else { instance.settings.windows() };
        let windows = Schedule::parse(windows, instance.now).ok();
        Self {
            freeze: freezes.at(instance.now),
            next_window: windows.and_then(|windows| freezes.next_chance(&windows, instance.now)),
        }
    }
}
