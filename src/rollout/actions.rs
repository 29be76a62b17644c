//! What must be done in the cluster for it to match an instance's status.

use serde_json::Value;

use super::{Instance, Writer, door::wake_cause};
use crate::model::{
    Drain, Duration, Ledger, Phase, Role, RolloutStatus, Run, Wake, Workload, WorkloadKind, annotation,
};

/// The operator retries a refused run with a backoff of up to 1,000 s. This is how long the guard waits.
const WAKE_AGAIN: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Set the AWX's mirror annotation.
    Mirror(String),
    /// Send an empty patch, on which the webhook resumes the workload and renews its overlay.
    Refresh(WorkloadKind, String),
    /// Set `auto_upgrade` to true, together with the annotation that says so.
    LiftAutoUpgrade,
    /// Set it back to false, and remove that annotation.
    RestoreAutoUpgrade,
    Wake {
        deployment: String,
        wake: Wake,
    },
    /// Does not apply during an `AWXRestore`, which keeps the pods away on purpose.
    Scale {
        deployment: String,
        replicas: i64,
    },
}

impl Instance<'_> {
    /// In order: a StatefulSet must have its overlay before the operator runs, or AWX is scaled to zero.
    pub(super) fn actions(&self, status: &RolloutStatus) -> Vec<Action> {
        let stale = self.stored.workloads.iter().filter(|workload| self.needs_refresh(workload));
        let mut actions = Vec::from_iter(self.mirror(status.phase));
        actions.extend(stale.map(|workload| Action::Refresh(workload.kind, workload.name.clone())));
        actions.extend(self.auto_upgrade());
        actions.extend(self.wake());
        // With `auto_upgrade: false` the operator would not scale either.
        if status.pending.as_ref().is_some_and(|pending| pending.operator_locked_out)
            && !self.settings.awx.is_auto_upgrade_off()
        {
            actions.extend(self.stored.deployments().filter_map(|deployment| self.scale(deployment)));
        }
        actions
    }

    pub(super) fn needs_refresh(&self, workload: &Workload) -> bool {
        let can_resume =
            workload.paused_from.is_some() && (self.is_gate_open() || !workload.holds_a_template());
        let is_due = self.ledger.rolling.as_ref().is_some_and(|rolling| {
            // During the run the operator's own write brings it to a Deployment, in one restart.
            rolling.run != Run::Entered || !workload.is_deployment()
        });
        can_resume
            || is_due && self.takes_overlay(workload.kind, Writer::Other) && self.has_stale_overlay(workload)
    }

    /// The guard needs no run for new pod templates, but the operator was refused and still reports a failure.
    pub(super) fn owes_operator_a_retry(&self) -> bool {
        self.observed().turned_back.is_none() && self.wake().is_some()
    }

    fn mirror(&self, phase: Option<Phase>) -> Option<Action> {
        let current = self.settings.awx.annotation(annotation::RUNNING);
        // An instance that asks for nothing is not written to.
        let is_guarded = self.is_pinned() || self.settings.drain_timeout().is_some();
        let is_empty = self.ledger.running.is_none();
        if current.is_none() && (!is_guarded || is_empty) {
            return None;
        }
        let drain = self.ledger.drain.clone().map(|drain| Drain {
            jobs: None,
            idle_since: None,
            error: None,
            ..drain
        });
        let mut wanted = serde_json::to_value(Ledger { drain, ..self.ledger.clone() }).ok()?;
        // For health checks that see only the AWX, where a held operator reports a failure.
        wanted.as_object_mut()?.insert("phase".to_owned(), phase?.to_string().into());
        let wanted = wanted.to_string();
        (current != Some(&wanted)).then_some(Action::Mirror(wanted))
    }

    fn auto_upgrade(&self) -> Option<Action> {
        let awx = self.settings.awx;
        match self.needs_auto_upgrade() {
            true if !awx.runs_operator() => Some(Action::LiftAutoUpgrade),
            false if awx.is_auto_upgrade_lifted() => Some(Action::RestoreAutoUpgrade),
            _ => None,
        }
    }

    fn wake(&self) -> Option<Action> {
        let runs = self.settings.awx.runs_operator();
        let (cause, repeats) = match (self.observed().turned_back, &self.ledger.rolling) {
            (Some(generation), _) if runs => (wake_cause(generation), true),
            (_, Some(rolling)) if rolling.run == Run::Awaited => (rolling.id.to_string(), true),
            (_, Some(rolling)) if rolling.run == Run::NotNeeded && runs && self.is_pinned() => {
                self.ledger.running.as_ref().filter(|running| !running.is_same(&rolling.target))?;
                (rolling.id.to_string(), false)
            }
            _ => return None,
        };
        let workloads = self.stored.deployments();
        let deployment = workloads.min_by_key(|deployment| deployment.role != Role::Task)?;
        let is_done = deployment.wake.as_ref().is_some_and(|last| {
            last.cause == cause && (!repeats || (last.at..WAKE_AGAIN.after(last.at)).contains(&self.now))
        });
        (!is_done)
            .then(|| Action::Wake { deployment: deployment.name.clone(), wake: Wake { at: self.now, cause } })
    }

    /// The replicas that the operator would set, were it not locked out.
    fn scale(&self, deployment: &Workload) -> Option<Action> {
        let awx = self.settings.awx;
        let count = |field: &str| awx.field(field).and_then(Value::as_i64);
        let role = deployment.role;
        let own = if deployment.is_single_deployment() {
            None
        } else if awx.flag(&format!("{role}_manage_replicas")) == Some(false) {
            return None;
        } else {
            count(&format!("{role}_replicas"))
        };
        let replicas = own.or(count("replicas")).unwrap_or(1);
        // A run that has passed the door scales to zero for a reason, such as moving the database. It goes on
        // even if its rollout is cancelled.
        let is_running = self.begun().is_some_and(|rolling| rolling.run == Run::Entered)
            || deployment.replicas == 0 && awx.status.is_run_under_way();
        (replicas != deployment.replicas && replicas >= 0 && !is_running)
            .then(|| Action::Scale { deployment: deployment.name.clone(), replicas })
    }
}
