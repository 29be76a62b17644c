//! The controller, one request at a time, so that anything can happen between two of them. It follows
//! `controller::reconcile` and `controller::steps`, and no other part of the simulation knows their insides.

use std::collections::VecDeque;

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::json;

use super::{
    api::{Api, GUARD, Snapshot},
    awx::FakeAwx,
    site::{Site, WEB, WORKLOADS, text},
};
use crate::{
    controller::actions::patch_for,
    model::{ControlNode, Drain, DrainStage, NodeFlag, RolloutStatus, Stored, Surroundings, WorkloadKind},
    policy::Settings,
    rollout::{self, Action, Errand, Move, Notes, Step, Undo, Waves, next_move, verify::Verification},
};

#[derive(Default)]
pub struct Leader {
    /// What each instance's task does next.
    tasks: [Task; 3],
    /// What the last sweep saw of the fleet.
    cached: Vec<Stored>,
    /// Whether the last live read of each instance differed from that.
    is_lagging: [bool; 3],
}

#[derive(Default)]
enum Task {
    #[default]
    Start,
    RunErrand(Reading, Box<Errand>),
    StoreErrand(Reading, Box<RolloutStatus>),
    Decide,
    /// Waits for the lock, and decides again from the others' live statuses.
    CountSlots(Reading),
    Store {
        reading: Reading,
        next: Box<Move>,
        has_lock: bool,
    },
    Act(Reading, VecDeque<Action>),
}

/// A live read of one instance.
struct Reading {
    stored: Stored,
    rollout_writes: u64,
    cluster: Snapshot,
}

impl Reading {
    fn of(api: &Api, at: usize) -> Self {
        let site = &api.sites[at];
        // The checks have their answers, and see nothing.
        let stored = Stored { surroundings: Surroundings::Files([].into()), ..site.stored().clone() };
        Self { stored, rollout_writes: site.rollout_writes, cluster: api.snapshot() }
    }

    fn next_move(&self, fleet: &[Stored]) -> Move {
        let policies = &self.cluster.policies.parsed;
        next_move(
            rollout::current(&self.stored, policies, self.cluster.now),
            &Waves::new(policies, fleet),
            Vec::new(),
        )
    }

    /// Whether a write to the `AWXRollout` would pass, and not be a conflict.
    fn is_current(&self, api: &Api, at: usize) -> bool {
        self.rollout_writes == api.sites[at].rollout_writes
    }
}

impl Leader {
    pub fn crash(&mut self, api: &mut Api) {
        api.note("the leader crashes");
        *self = Self::default();
    }

    /// Returns whether it had anything to do.
    pub fn act(&mut self, api: &mut Api, at: usize, rng: &mut Rng) -> bool {
        self.tasks[at] = match std::mem::take(&mut self.tasks[at]) {
            _ if !api.sites[at].exists() => return false,
            Task::Start => match self.start(api, at, rng) {
                Task::Start => return false,
                task => task,
            },
            Task::RunErrand(reading, errand) => {
                let (status, server) = run_errand(&reading, *errand, &api.sites[at], api.now);
                if server.nodes().any(|node| node.is_open)
                    && !api.sites[at].server.nodes().any(|node| node.is_open)
                {
                    api.reach("a node is put back");
                }
                api.sites[at].server = server;
                status.map_or(Task::Decide, |status| Task::StoreErrand(reading, Box::new(status)))
            }
            Task::StoreErrand(reading, status) if reading.is_current(api, at) => {
                api.note_at(at, format!("  drain {}", json!(status.drain)));
                api.sites[at].update_rollout(|rollout| rollout["status"] = json!(status));
                Task::Decide
            }
            Task::StoreErrand(..) => Task::Start,
            Task::Decide => {
                let reading = Reading::of(api, at);
                let next = reading.next_move(&self.cached);
                after_deciding(reading, next)
            }
            Task::CountSlots(reading) if self.is_locked() => Task::CountSlots(reading),
            Task::CountSlots(mut reading) => {
                reading.cluster.now = api.now;
                let next = Box::new(reading.next_move(&live_fleet(api)));
                Task::Store { reading, next, has_lock: true }
            }
            Task::Store { reading, next, .. } => store(reading, *next, api, at),
            Task::Act(reading, actions) => carry_out_next(reading, actions, api, at),
        };
        true
    }

    fn is_locked(&self) -> bool {
        self.tasks.iter().any(|task| matches!(task, Task::Store { has_lock: true, .. }))
    }

    /// The cache at its worst: current for the `AWXRollout`, and behind for all else.
    fn cached_reading(&self, api: &Api, at: usize) -> Option<Reading> {
        let mut reading = Reading::of(api, at);
        let cached = self.cached.iter().find(|cached| cached.awx.key() == reading.stored.awx.key())?;
        (reading.stored.awx, reading.stored.workloads) = (cached.awx.clone(), cached.workloads.clone());
        Some(reading)
    }

    fn report_hold(&self, api: &Api, at: usize) -> Option<Task> {
        let reading = self.cached_reading(api, at).filter(|_| !self.is_lagging[at])?;
        let next = Box::new(reading.next_move(&self.cached));
        let is_news = next.only_reports_a_hold(&reading.stored) && next.changes_status(&reading.stored);
        is_news.then_some(Task::Store { reading, next, has_lock: false })
    }

    fn start(&mut self, api: &mut Api, at: usize, rng: &mut Rng) -> Task {
        if self.cached.is_empty() || rng.u8(..4) == 0 {
            self.cached = live_fleet(api);
        }
        if let Some(task) = self.report_hold(api, at) {
            api.reach("a hold is reported from the cache");
            return task;
        }
        let reading = Reading::of(api, at);
        self.is_lagging[at] =
            self.cached_reading(api, at).is_none_or(|cached| cached.stored != reading.stored);
        let mut next = reading.next_move(&self.cached);
        // A cache is behind for a moment only, so it is never why there is nothing to do.
        if !next.changes_status(&reading.stored) && next.status.pending.is_some() {
            self.cached = live_fleet(api);
            next = reading.next_move(&self.cached);
        }
        // A look at AWX that would change nothing is left out, so that a waiting drain is no work.
        let site = &api.sites[at];
        let changes_something = |errand: &mut Errand| {
            let (status, server) = run_errand(&reading, errand.clone(), site, api.now);
            status.is_some() || server != site.server
        };
        match next.errand.take_if(changes_something) {
            Some(errand) => Task::RunErrand(reading, Box::new(errand)),
            None => after_deciding(reading, next),
        }
    }
}

fn live_fleet(api: &Api) -> Vec<Stored> {
    api.sites.iter().filter(|site| site.exists()).map(|site| site.stored().clone()).collect()
}

fn after_deciding(reading: Reading, next: Move) -> Task {
    let stored = &reading.stored;
    let settings = Settings::new(&stored.awx, &reading.cluster.policies.parsed, &stored.namespace_labels);
    if next.claims_slot(stored) && (settings.max_concurrent().is_some() || settings.after().is_some()) {
        Task::CountSlots(reading)
    } else if next.changes_status(stored) || !next.actions.is_empty() {
        Task::Store { reading, next: Box::new(next), has_lock: false }
    } else {
        Task::Start
    }
}

fn store(reading: Reading, next: Move, api: &mut Api, at: usize) -> Task {
    if next.changes_status(&reading.stored) {
        if !reading.is_current(api, at) {
            return Task::Start;
        }
        let status = json!(next.status);
        let parts = [
            "/phase",
            "/pending/id",
            "/pending/reason",
            "/rolling/id",
            "/rolling/run",
            "/rolling/releasedBy",
            "/drain/stage",
        ];
        let shown = parts.map(|part| status.pointer(part).map_or("", text));
        api.note_at(at, format!("  status {shown:?}, running {}", status["running"]["operatorVersion"]));
        if let Some(reason) = status["pending"]["reason"].as_str() {
            api.reach(format!("a rollout waits for {reason}"));
        }
        for step in status["steps"].as_array().into_iter().flatten() {
            api.reach(format!("{} is {}", text(&step["name"]), text(&step["state"])));
        }
        if status["unfinished"].is_object() {
            api.reach("a rollout that has begun does not complete");
        }
        api.sites[at].update_rollout(|rollout| rollout["status"] = status);
        api.behind_status[at] = reading.cluster.clone();
    }
    if next.actions.is_empty() { Task::Start } else { Task::Act(reading, next.actions.into()) }
}

fn carry_out_next(reading: Reading, mut actions: VecDeque<Action>, api: &mut Api, at: usize) -> Task {
    let Some(action) = actions.pop_front() else { return Task::Start };
    let (_, name, patch) = patch_for(&action, &reading.stored.awx);
    let refusal = match WORKLOADS.iter().position(|workload| *workload == name) {
        Some(index) => api.patch_workload(at, GUARD, index, patch).err(),
        None => api.patch_awx(at, GUARD, patch).err(),
    };
    if action == Action::LiftAutoUpgrade {
        api.reach("auto_upgrade is lifted");
    }
    // A replica that is cut off may refuse it, or change it into what the other one refuses.
    assert!(refusal.is_none() || api.webhook.is_cut_off(), "the guard refused its own write");
    let gives_up = refusal.is_some() && matches!(action, Action::Refresh(WorkloadKind::StatefulSet, _));
    if actions.is_empty() || gives_up { Task::Start } else { Task::Act(reading, actions) }
}

/// Returns the status to store, if that has changed, and what has become of AWX.
fn run_errand(
    reading: &Reading,
    mut errand: Errand,
    site: &Site,
    now: Timestamp,
) -> (Option<RolloutStatus>, FakeAwx) {
    let mut server = site.server.clone();
    let Errand { due, notes: Notes { drain, backup, verify }, undo, last_backup, .. } = &mut errand;
    let settings = Settings::new(
        &reading.stored.awx,
        &reading.cluster.policies.parsed,
        &reading.stored.namespace_labels,
    );
    if let Some(list) = undo {
        list.retain_mut(|undo| match undo {
            Undo::PutBackNodes(drain) => !put_back(drain, &mut server, site),
            Undo::RestoreAutoUpgrade => true,
            Undo::DeleteBackup(name) => {
                server.backups.delete_unfinished(name);
                false
            }
            Undo::PruneBackups(pruning) => {
                server.backups.prune(pruning, &settings);
                false
            }
        });
    }
    if due.contains(&verify.name()) {
        let answer = error_of(site).map_or_else(|| Ok(server.ping(site.stored())), Err);
        match (&mut verify.0, answer) {
            (Some(Verification::Asking(asking)), answer) => {
                verify.0 = Some(asking.clone().answered(answer, site.stored()))
            }
            (Some(Verification::Checking(checking)), Ok(ping)) => {
                let pods = Vec::from_iter(server.nodes().map(|node| node.hostname.as_str()));
                checking.saw(&ping, &pods, site.stored());
            }
            (Some(Verification::Checking(checking)), Err(error)) => checking.failed(error),
            _ => unreachable!("there is nothing to do"),
        }
    }
    if due.contains(&drain.name()) {
        drain.0.iter_mut().for_each(|drain| work_on(drain, &mut server, site, now));
    }
    if due.contains(&backup.name()) {
        backup.0.iter_mut().for_each(|backup| server.backups.look(backup, last_backup, &settings, now));
    }
    let status = errand.into_status(&reading.stored, now);
    (status.filter(|status| reading.stored.status() != Some(status)), server)
}

fn error_of(site: &Site) -> Option<String> {
    (!site.is_up(WEB) || site.server.is_failing).then(|| "AWX does not answer".to_owned())
}

fn work_on(drain: &mut Drain, server: &mut FakeAwx, site: &Site, now: Timestamp) {
    let before = drain.clone();
    *drain = Drain { error: error_of(site), ..before.clone().without_last_look() };
    match drain.stage {
        DrainStage::Checking if !site.is_up(WEB) => {
            drain.checks_without_web = Some(before.checks_without_web.unwrap_or(0) + 1);
        }
        DrainStage::Checking | DrainStage::Waiting if drain.error.is_some() => {}
        DrainStage::Checking => drain.stage = DrainStage::Ready,
        DrainStage::Waiting => {
            let open = Vec::from_iter(server.nodes().filter(|node| node.is_open).cloned());
            let is_idle = server.jobs == 0 && open.is_empty();
            (drain.jobs, drain.idle_since) =
                (Some(server.jobs), is_idle.then(|| before.idle_since.unwrap_or(now)));
            // A node is taken out only once it is stored.
            for node in open {
                if before.nodes.iter().any(|stored| stored.hostname == node.hostname) {
                    server.set_open(&node.hostname, false);
                } else {
                    let (id, hostname, turned_off) =
                        (node.id, node.hostname, [NodeFlag::ManagedByPolicy].into());
                    drain.nodes.push(ControlNode { id, hostname, elsewhere: false, turned_off });
                }
            }
        }
        DrainStage::Ready | DrainStage::Finished | DrainStage::Restoring => *drain = before,
    }
}

/// Returns whether that is done. A node whose pod is gone needs nothing.
fn put_back(drain: &mut Drain, server: &mut FakeAwx, site: &Site) -> bool {
    drain.nodes.retain(|stored| server.nodes().any(|node| node.hostname == stored.hostname));
    drain.error = error_of(site);
    if drain.error.is_none() {
        drain.nodes.drain(..).for_each(|stored| server.set_open(&stored.hostname, true));
    }
    drain.nodes.is_empty()
}
