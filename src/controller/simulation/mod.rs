//! A seeded simulation of one instance: the webhook's real decisions and `next_step`, between a careless
//! owner, an operator and a controller that take turns at random, with lagging caches and crashes.
//!
//! `SIMULATION_SEEDS=1000..9000 cargo test --lib simulation` runs other seeds.

mod api;
mod leader;
mod operator;
mod owner;

use fastrand::Rng;
use jiff::SignedDuration;

use self::{api::Api, leader::Leader, operator::Operator, owner::Owner};
use crate::model::{Phase, RolloutResult, annotation};

const TURNS: usize = 160;

struct World {
    api: Api,
    operator: Operator,
    leader: Leader,
    owner: Owner,
    rng: Rng,
}

#[test]
fn pins_hold_and_approved_rollouts_end() {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or("0..100".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let (mut completed, mut refusals) = (0, 0);
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let mut world = World::installed(seed);
        for _ in 0..TURNS {
            world.take_any_turn();
        }
        world.settle();
        let history = world.api.status().history;
        completed += history.iter().filter(|past| past.result == RolloutResult::Completed).count();
        refusals += world.operator.refusals;
    }
    assert!(completed > 0 && refusals > 0, "the simulation held nothing, or released nothing");
}

impl World {
    fn installed(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (api, owner) = (Api::new(seed, rng.fork()), Owner::default());
        let mut world = Self { api, operator: Operator::default(), leader: Leader::default(), owner, rng };
        world.owner.create(&mut world.api);
        world.run_fairly();
        world.owner.choose_protection(&mut world.api, &mut world.rng);
        world
    }

    fn take_any_turn(&mut self) {
        let api = &mut self.api;
        match self.rng.u8(..100) {
            0..14 => self.owner.act(api, &mut self.rng),
            14..16 => self.operator.replace(api, &mut self.rng),
            16..18 => self.operator.retry(),
            18..48 => drop(self.operator.act(api)),
            48..88 => drop(self.leader.act(api)),
            88..90 => self.leader.crash(api),
            90..96 => drop(api.roll_pods()),
            96..99 => api.wait(SignedDuration::from_secs(40)),
            _ => api.wait(SignedDuration::from_mins(31)),
        }
        self.check();
    }

    /// No pinned pod restarts unapproved.
    fn check(&mut self) {
        self.owner.check(&mut self.api, &self.operator);
    }

    /// Nobody crashes, and the operator retries nothing by itself: only the guard can wake it.
    fn run_fairly(&mut self) {
        for _ in 0..3 {
            for turn in 0.. {
                assert!(turn < 300, "it never comes to rest");
                let mut is_busy = self.leader.act(&mut self.api);
                self.check();
                is_busy |= self.operator.act(&mut self.api);
                self.check();
                is_busy |= self.api.roll_pods();
                self.check();
                if !is_busy {
                    break;
                }
            }
            self.api.wait(SignedDuration::from_secs(61));
        }
    }

    fn settle(&mut self) {
        self.api.note("settling");
        self.run_fairly();
        let status = self.api.status();
        assert!(status.rolling.is_none() || status.pending.is_some(), "a released rollout did not end");
        for _ in 0..3 {
            if self.api.status().pending.is_some() {
                self.owner.approve_pending(&mut self.api);
                self.run_fairly();
            }
        }
        let (status, stored) = (self.api.status(), self.api.stored());
        assert_eq!(status.phase, Some(Phase::Current), "an approved rollout did not end");
        assert_eq!(status.drain, None, "control nodes are left disabled");
        for deployment in &self.api.objects.workloads {
            assert!(deployment["spec"]["paused"] != true, "a Deployment is left paused");
            assert!(deployment["spec"]["replicas"] != 0, "AWX is left scaled to zero");
        }
        let running = status.running.as_ref().unwrap().operator_version.to_string();
        // The flag may stay true for as long as an approved operator has yet to be installed.
        if stored.awx.annotation(annotation::APPROVE).is_none_or(|approved| *approved <= *running) {
            assert_eq!(stored.awx.runs_operator(), self.owner.auto_upgrade, "auto_upgrade is left flipped");
            assert_eq!(stored.awx.annotation(annotation::AUTO_UPGRADE_LIFTED), None);
        }
        self.owner.check_converged(&self.api, &self.operator);
    }
}
