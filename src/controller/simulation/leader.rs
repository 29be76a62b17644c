//! The controller, one write at a time, so that anything can happen between two of them.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::api::{Api, GUARD};
use crate::{
    controller::actions::patch_for,
    model::{ControlNode, Drain, DrainStage, Stored},
    policy::Policies,
    rollout::{self, Action, Errand, Move, Waves, next_move},
};

#[derive(Default)]
pub struct Leader {
    /// A step, the AWX that it was made from, and how often the `AWXRollout` had been written by then.
    decided: Option<(Move, Value, u64)>,
    actions: VecDeque<Action>,
}

impl Leader {
    pub fn crash(&mut self, api: &mut Api) {
        api.note("the leader crashes");
        *self = Self::default();
    }

    /// Returns whether it had anything to do.
    pub fn act(&mut self, api: &mut Api) -> bool {
        if let Some(action) = self.actions.pop_front() {
            carry_out(&action, api);
        } else if let Some((step, awx, writes)) = self.decided.take() {
            if writes == api.objects.rollout_writes {
                let status = &step.status;
                let (pending, rolling) = (status.pending.as_ref(), status.rolling.as_ref());
                api.note(format!(
                    "  status {:?} {:?} {:?}",
                    status.phase,
                    pending.map(|pending| (pending.id.as_str(), pending.reason)),
                    rolling.map(|rolling| (rolling.id.as_str(), rolling.run, &rolling.released_by)),
                ));
                api.update_rollout(|rollout| rollout.status = Some(step.status));
                api.objects.awx_in_status = awx;
                self.actions = step.actions.into();
            }
        } else {
            return self.decide(api);
        }
        true
    }

    fn decide(&mut self, api: &mut Api) -> bool {
        let (stored, policies) = (api.stored(), Policies::default());
        let step =
            next_move(rollout::current(&stored, &policies, api.now), &Waves::new(&policies, []), Vec::new());
        if let Some(mut errand) = step.errand.clone() {
            match &mut errand {
                Errand::Prepare(steps) => {
                    let drain = &mut steps.preparations.drain.0;
                    *drain = drain.as_ref().and_then(|drain| look(drain, api));
                }
                Errand::Undo(list) => list.clear(),
            }
            let status = errand.into_status(&stored, api.now);
            if status.as_ref() != stored.status() {
                api.update_rollout(|rollout| rollout.status = status);
                return true;
            }
        }
        if stored.status() != Some(&step.status) || !step.actions.is_empty() {
            self.decided = Some((step, api.objects.awx.clone(), api.objects.rollout_writes));
        }
        self.decided.is_some()
    }
}

/// An AWX that always answers, and has no jobs.
fn look(drain: &Drain, api: &Api) -> Option<Drain> {
    let nodes = vec![ControlNode { id: 1, hostname: "demo-task".into(), elsewhere: false }];
    match drain.stage {
        DrainStage::Checking => Some(Drain { stage: DrainStage::Ready, ..drain.clone() }),
        DrainStage::Waiting => {
            Some(Drain { nodes, idle_since: drain.idle_since.or(Some(api.now)), ..drain.clone() })
        }
        _ => None,
    }
}

fn carry_out(action: &Action, api: &mut Api) {
    let Stored { awx, .. } = api.stored();
    let (_, name, patch) = patch_for(action, &awx);
    let refusal =
        match api.objects.workloads.iter().position(|workload| workload["metadata"]["name"] == json!(name)) {
            Some(index) => api.patch_workload(GUARD, index, patch).err(),
            None => api.patch_awx(GUARD, patch).err(),
        };
    assert_eq!(refusal, None, "the guard refused its own write");
}
