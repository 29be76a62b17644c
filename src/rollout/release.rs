//! What becomes of a pending rollout: it waits for its turn, takes its steps before the door, and is released.

use super::{
    approval::{Grant, grant},
    context, door,
    instance::Instance,
    plan,
    proposal::{Proposal, desired},
    released::Released,
    setback,
    state::{Event, State},
    steps::{
        Checklist, Context, Halt, PATIENCE_AT_THE_DOOR, Steps,
        apply::{self, Apply},
        backup,
        checks::{self, Checked},
    },
    turn::{Calendar, check_turn},
    wait::Wait,
    waves::Waves,
};
use crate::model::{Notice, OperatorVersion, Pending, ReleasedBy, Run, StepState};

/// What becomes of the pending change now. `is_plan_fresh`: whether its checks have just been run.
pub fn next_event(
    instance: &Instance,
    waves: &Waves,
    is_plan_fresh: bool,
    notices: &mut Vec<Notice>,
) -> Event {
    let Some(whole) = Proposal::pending_on(instance) else { return Event::NothingWaits };
    let grant = grant(instance, &whole);
    let workloads_only = grant.as_ref().is_some_and(|grant| grant.workloads_only);
    let proposal = if workloads_only { whole.workloads_only(instance) } else { whole.clone() };
    // Steps belong to one id, and to the part of it that was approved. Any other starts over.
    let own_steps = match &instance.record().state {
        State::Preparing(pending, steps)
            if pending.id == whole.id && pending.workloads_only == workloads_only =>
        {
            Some(steps)
        }
        _ => None,
    };
    let steps = own_steps.cloned().unwrap_or_else(|| first_steps(instance));
    let is_by_command = grant.as_ref().is_some_and(|grant| grant.by() == ReleasedBy::Cli);
    let context = context::of_pending(instance, &proposal, is_by_command);
    let is_at_work = steps.notes.any(|step| step.has_begun());
    let checked = Checked::of(&context, instance.record().plan.as_ref(), is_plan_fresh, is_at_work);
    let mut candidate = Candidate::new(instance, &whole, grant.as_ref(), checked, steps.planned(&context));

    // Going back to wait for the fix would cost another drain and backup each time that a check flaps.
    if let Some(ids) = checked.denied_by()
        && grant.is_some()
        && is_at_work
    {
        return candidate.set_back(checks::NAME, format!("it was denied after its steps had begun: {ids}"));
    }
    let (is_preparing, has_begun) =
        (own_steps.is_some(), own_steps.is_some() && instance.record().is_under_way());
    let obstacle = if is_preparing { checked.check_denials() } else { candidate.check_may_start(&proposal) };
    let grant = match check_turn(instance, &proposal, grant.as_ref(), obstacle, has_begun, waves) {
        Ok(grant) => grant,
        Err(wait) => return candidate.held(wait),
    };
    if !is_preparing && let Err(wait) = checked.check_is_fresh(&mut candidate.planned, instance.now) {
        return candidate.held(wait);
    }
    candidate.prepare(&proposal, grant, steps, &context, notices)
}

/// The pending rollout, during one decision.
struct Candidate<'a> {
    instance: &'a Instance<'a>,
    whole: &'a Proposal,
    grant: Option<&'a Grant>,
    checked: Checked<'a>,
    /// Its steps, as they show while it is held.
    planned: Checklist,
}

impl<'a> Candidate<'a> {
    fn new(
        instance: &'a Instance,
        whole: &'a Proposal,
        grant: Option<&'a Grant>,
        checked: Checked<'a>,
        mut planned: Checklist,
    ) -> Self {
        checked.note(&mut planned);
        let earlier = setback::of(instance, &whole.id, &planned);
        if let Some(standing) = earlier.filter(|it| setback::check_may_try_again(instance, it).is_err()) {
            setback::note(standing, &mut planned);
        }
        Self { instance, whole, grant, checked, planned }
    }

    fn check_may_start(&self, proposal: &Proposal) -> Result<(), Wait> {
        self.checked.check_denials()?;
        if let Some(earlier) = setback::of(self.instance, &self.whole.id, &self.planned) {
            setback::check_may_try_again(self.instance, earlier)?;
        }
        if proposal.is_upgrade {
            backup::check_none_is_abandoned(&self.instance.record().undo)
        } else {
            Ok(())
        }
    }

    /// `proposal` is the part of it that was approved.
    fn prepare(
        self,
        proposal: &Proposal,
        grant: &Grant,
        mut steps: Steps,
        context: &Context,
        notices: &mut Vec<Notice>,
    ) -> Event {
        let instance = self.instance;
        let prepared = steps.prepare(context, notices);
        self.checked.note(&mut steps.checklist);
        let wait = match prepared {
            Err(Halt::Failed { step, message }) => return self.set_back(step, message),
            Err(Halt::Waits(wait)) => wait,
            Ok(()) => match self.check_may_open(proposal, grant, &mut steps) {
                Ok(()) => return released(instance, proposal.clone(), grant, steps),
                Err(wait) => {
                    let done_at = steps.checklist.last_finished_but(checks::NAME).unwrap_or(instance.now);
                    if instance.now >= PATIENCE_AT_THE_DOOR.after(done_at) {
                        return self.held(wait);
                    }
                    wait
                }
            },
        };
        let workloads_only = context.approval.is_some_and(|approval| approval.workloads_only.is_some());
        Event::Prepares(Pending { workloads_only, ..self.pending(wait) }, Box::new(steps))
    }

    fn check_may_open(&self, proposal: &Proposal, grant: &Grant, steps: &mut Steps) -> Result<(), Wait> {
        if proposal.is_upgrade {
            // What these steps give up is on the list only once they have replaced the stored ones.
            let release = released(self.instance, proposal.clone(), grant, steps.clone());
            backup::check_none_is_abandoned(&self.instance.clone().after(release).record().undo)?;
        }
        self.checked.check_is_fresh(&mut steps.checklist, self.instance.now)
    }

    fn held(self, wait: Wait) -> Event {
        Event::Waits(self.pending(wait), self.planned)
    }

    fn set_back(mut self, step: &str, message: String) -> Event {
        let setback = setback::new(self.instance, &self.whole.id, step, message);
        setback::note(&setback, &mut self.planned);
        let pending = self.pending(setback::wait(self.instance, &setback));
        Event::SetBack(setback, pending, self.planned)
    }

    fn pending(&self, wait: Wait) -> Pending {
        let Self { instance, whole: proposal, grant, .. } = *self;
        let calendar =
            if proposal.is_held_on(instance) { Calendar::of(instance, grant) } else { Calendar::default() };
        Pending {
            id: proposal.id.clone(),
            operator_version: proposal.operator_version.clone(),
            changes: proposal.changes.clone(),
            waits_for: wait.waits_for,
            reason: wait.reason,
            message: wait.message,
            next_window: calendar.next_window,
            freeze: calendar.freeze,
            approvals: grant.map(|grant| grant.approvals(instance, &proposal.id)).unwrap_or_default(),
            since: instance.record().pending().map_or(instance.now, |pending| pending.since),
            workloads_only: false,
            undoes_rollback: proposal.undoes_rollback,
            operator_locked_out: door::is_locked_for(instance, proposal),
        }
    }
}

/// A new rollout starts from what is left open by one that began and did not complete.
pub fn first_steps(instance: &Instance) -> Steps {
    let begun = instance.begun().map(|rollout| rollout.steps.notes.clone().handed_on());
    Steps { notes: begun.unwrap_or_else(|| instance.record().handed_on.clone()), ..Steps::default() }
}

pub fn released(instance: &Instance, proposal: Proposal, grant: &Grant, mut steps: Steps) -> Event {
    // Only a run that succeeds makes up for one that failed.
    let needs_run = proposal.needs_run || instance.record().is_half_done();
    let apply = Apply::new(if needs_run { Run::Awaited } else { Run::NotNeeded }, instance.now);
    steps.checklist.note(apply::NAME, StepState::Running, "", instance.now);
    let approvals = grant.approvals(instance, &proposal.id);
    Event::Released(Box::new(Released {
        id: proposal.id,
        counter: instance.record().counter,
        target: proposal.target,
        changes: proposal.changes,
        by: grant.by(),
        approvals,
        restored: false,
        started_at: instance.now,
        backup: steps.notes.backup.finish(),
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
        && let Some(grant) = grant(&instance, &proposal).filter(|grant| grant.by() != ReleasedBy::Unpinned)
    {
        let to = &proposal.target.operator_version;
        let plan = proposal
            .is_upgrade
            .then(|| plan::make(&instance, &proposal.id, instance.running_version(), to).0);
        let instance = instance.after(Event::Planned(plan.flatten()));
        if instance.denied_by(&proposal.id).is_some() {
            return instance;
        }
        let event = released(&instance, Proposal { needs_run: false, ..proposal }, &grant, Steps::default());
        return instance.after(event);
    }
    instance
}
