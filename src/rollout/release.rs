//! What a pending rollout waits for, in order: valid templates, approval, its checks, the policies, its wave,
//! a window, a slot, and its steps before the door.

use jiff::Timestamp;

use super::{
    approval::{Grant, grant},
    context,
    instance::Instance,
    plan,
    proposal::{Proposal, desired},
    released::Released,
    setback,
    state::{Event, State},
    steps::{
        Halt, Steps,
        apply::{self, Apply},
        backup,
        checks::{self, Look},
    },
    wait::Wait,
    waves::Waves,
    window::Schedule,
    workloads::rejected_templates,
};
use crate::model::{Notice, OperatorVersion, Pending, Release, ReleasedBy, Run, StepState, WaitReason};

/// What becomes of the pending change now. `is_plan_fresh`: whether its checks have just been run.
pub fn next_event(
    instance: &Instance,
    waves: &Waves,
    is_plan_fresh: bool,
    notices: &mut Vec<Notice>,
) -> Event {
    let Some(whole) = Proposal::pending_on(instance) else { return Event::NothingWaits };
    let grant = grant(instance, &whole);
    let proposal = match &grant {
        Some(grant) if grant.workloads_only => whole.workloads_only(instance),
        _ => whole.clone(),
    };
    // Steps belong to one id, and to the part of it that was approved. Any other starts over.
    let workloads_only = grant.as_ref().is_some_and(|grant| grant.workloads_only);
    let own_steps = match &instance.record().state {
        State::Preparing(pending, steps)
            if pending.id == whole.id && pending.workloads_only == workloads_only =>
        {
            Some(steps)
        }
        _ => None,
    };
    let has_begun = own_steps.is_some() && instance.record().is_under_way();
    let mut steps = own_steps.cloned().unwrap_or_else(|| first_steps(instance));
    let is_by_command = grant.as_ref().is_some_and(|grant| grant.by == ReleasedBy::Cli);
    let context = context::of_pending(instance, &proposal, is_by_command);
    let look = match &instance.record().plan {
        _ if !checks::is_needed(&context) => Look::NotNeeded,
        None => Look::Missing,
        Some(plan) if is_plan_fresh => Look::Fresh(plan),
        Some(plan) => Look::Earlier(plan),
    };

    let mut planned = steps.planned(&context);
    look.note(&mut planned);
    let earlier_setback = setback::of(instance, &whole.id, &planned);
    earlier_setback.inspect(|setback| setback::note(setback, &mut planned));
    let obstacle = look
        .check_denials()
        .and(earlier_setback.map_or(Ok(()), |it| setback::check_may_try_again(instance, it)));
    let turn =
        check_turn(instance, &proposal, grant, obstacle, has_begun, waves).and_then(|by| match own_steps {
            Some(_) => Ok(by),
            None => look.check_is_fresh(&mut planned, instance.now).map(|()| by),
        });
    let by = match turn {
        Ok(by) => by,
        Err(wait) => return Event::Waits(pending(instance, &whole, wait), planned),
    };

    let prepares =
        |wait, steps| Event::Prepares(Pending { workloads_only, ..pending(instance, &whole, wait) }, steps);
    let prepared = steps.prepare(&context, notices);
    look.note(&mut steps.checklist);
    match prepared {
        Err(Halt::Waits(wait)) => prepares(wait, steps),
        Err(Halt::Failed { step, message }) => {
            let setback = setback::new(instance, &whole.id, step, message);
            setback::note(&setback, &mut planned);
            let pending = pending(instance, &whole, setback::wait(instance, &setback));
            Event::SetBack(setback, pending, planned)
        }
        Ok(()) => {
            // What is left to undo is known only once these steps have replaced the stored ones.
            let then =
                instance.clone().after(released(instance, proposal.clone(), by.clone(), steps.clone()));
            let left = if proposal.is_upgrade { &then.record().undo[..] } else { &[] };
            match backup::check_none_is_abandoned(left)
                .and_then(|()| look.check_is_fresh(&mut steps.checklist, instance.now))
            {
                Ok(()) => released(instance, proposal.clone(), by, steps),
                Err(wait) => prepares(wait, steps),
            }
        }
    }
}

/// A new rollout starts from what is left open by one that began and did not complete.
pub fn first_steps(instance: &Instance) -> Steps {
    let begun = instance.begun().map(|rollout| rollout.steps.notes.clone().handed_on());
    Steps { notes: begun.unwrap_or_else(|| instance.record().handed_on.clone()), ..Steps::default() }
}

pub fn released(instance: &Instance, proposal: Proposal, by: ReleasedBy, mut steps: Steps) -> Event {
    // Only a run that succeeds makes up for one that failed.
    let needs_run = proposal.needs_run || instance.record().is_half_done();
    let apply = Apply::new(if needs_run { Run::Awaited } else { Run::NotNeeded }, instance.now);
    steps.checklist.note(apply::NAME, StepState::Running, "", instance.now);
    Event::Released(Box::new(Released {
        id: proposal.id,
        counter: instance.record().counter,
        target: proposal.target,
        changes: proposal.changes,
        by,
        started_at: instance.now,
        backup: steps.notes.backup.dump().cloned(),
        steps,
        apply,
        next: None,
    }))
}

/// Stands in for the controller where there is none: an approved move to `version` is released at once, unless
/// a check denies it.
pub fn release_if_approved<'a>(instance: Instance<'a>, version: Option<&OperatorVersion>) -> Instance<'a> {
    let target = version.map(|version| instance.spec_at(version)).or_else(|| desired(&instance));
    if let Some(proposal) = target.map(|target| Proposal::to(target, &instance))
        && instance.base().is_some()
        && let Some(grant) = grant(&instance, &proposal).filter(|grant| grant.by != ReleasedBy::Unpinned)
    {
        let to = &proposal.target.operator_version;
        let plan = proposal
            .is_upgrade
            .then(|| plan::look(&instance, &proposal.id, instance.running_version(), to).0);
        let instance = instance.after(Event::Planned(plan.flatten()));
        if instance.denied_by(&proposal.id).is_some() {
            return instance;
        }
        let event =
            released(&instance, Proposal { needs_run: false, ..proposal }, grant.by, Steps::default());
        return instance.after(event);
    }
    instance
}

/// Returns what releases it, if it is its turn. `obstacle` is a step that has failed.
fn check_turn(
    instance: &Instance,
    proposal: &Proposal,
    grant: Option<Grant>,
    obstacle: Result<(), Wait>,
    has_begun: bool,
    waves: &Waves,
) -> Result<ReleasedBy, Wait> {
    // A window bounds the start only.
    let skips_the_queue = has_begun || grant.as_ref().is_some_and(|grant| grant.now);
    if !skips_the_queue && !proposal.needs_run && instance.paused().next().is_none() {
        check_templates(instance)?;
    }
    let grant = grant.ok_or_else(|| awaits_approval(instance))?;
    obstacle?;
    check_earlier_rollout(instance)?;
    let settings = &instance.settings;
    if skips_the_queue {
        return Ok(grant.by);
    }
    if proposal.is_held_on(instance) {
        check_policies(instance)?;
        waves.check_order(settings, &proposal.target.operator_version, instance.now)?;
        check_window(instance)?;
        waves.check_slot(settings)?;
    } else if !proposal.needs_run
        && instance.base().is_some_and(|base| base.differs_only_in_policy_templates(&proposal.target))
    {
        // The operator would not make this change by itself, so even without a pin it can wait.
        check_policies(instance)?;
        waves.check_slot(settings)?;
    }
    Ok(grant.by)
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
    for policy in instance.settings.policies() {
        if let Some(error) = Schedule::error_in(policy, instance.now) {
            return Err(
                WaitReason::InvalidPolicy.saying(format!("policy {} is invalid: {error}", policy.name))
            );
        }
    }
    Ok(())
}

fn check_window(instance: &Instance) -> Result<(), Wait> {
    match next_window(instance) {
        Some(next) => Err(WaitReason::Window.saying(format!("waits for the window that opens at {next}"))),
        None => Ok(()),
    }
}

fn next_window(instance: &Instance) -> Option<Timestamp> {
    Schedule::parse(instance.settings.windows(), instance.now).ok()?.next_opening(instance.now)
}

fn pending(instance: &Instance, proposal: &Proposal, wait: Wait) -> Pending {
    Pending {
        id: proposal.id.clone(),
        operator_version: proposal.operator_version.clone(),
        changes: proposal.changes.clone(),
        waits_for: wait.waits_for,
        reason: wait.reason,
        message: wait.message,
        next_window: next_window(instance).filter(|_| proposal.is_held_on(instance)),
        since: instance.record().pending().map_or(instance.now, |pending| pending.since),
        workloads_only: false,
        operator_locked_out: proposal.locks_operator_out(instance),
    }
}
