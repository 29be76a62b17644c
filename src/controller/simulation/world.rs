//! One seed: an install, turns at random, and then calm until everything has come to rest.

use fastrand::Rng;
use jiff::SignedDuration;

use super::{
    api::Api,
    checks::{Starts, rest},
    leader::Leader,
    operator::Operator,
    owner::Owner,
    restore::Restore,
    site::text,
};

const TURNS: usize = 500;
const INSTANCES: std::ops::Range<usize> = 0..3;

pub struct World {
    pub api: Api,
    operator: Operator,
    leader: Leader,
    owners: [Owner; 3],
    restore: Option<Restore>,
    starts: Starts,
    troubles: Troubles,
    rng: Rng,
}

/// Each seed has only some, so that one does not always hide what another would show.
#[derive(Debug)]
struct Troubles {
    policies: bool,
    restores: bool,
    partitions: bool,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let troubles = Troubles { policies: rng.u8(..4) > 0, restores: rng.bool(), partitions: rng.bool() };
        let mut api = Api::new(rng.fork());
        api.note(format!("seed {seed}, {troubles:?}"));
        Self {
            api,
            operator: Operator::default(),
            leader: Leader::default(),
            owners: std::array::from_fn(Owner::new),
            restore: None,
            starts: Starts::default(),
            troubles,
            rng,
        }
    }

    pub fn run(&mut self) {
        self.install();
        for _ in 0..TURNS {
            self.take_any_turn();
        }
        self.calm_down();
        self.approve_everything();
    }

    fn install(&mut self) {
        self.owners.iter().for_each(|owner| owner.create(&mut self.api));
        self.run_until_idle();
        if self.troubles.policies {
            let done = self.api.policies.start_at_random(&mut self.rng);
            self.api.note(done);
        }
        self.owners.iter_mut().for_each(|owner| owner.choose_protection(&mut self.api, &mut self.rng));
    }

    fn take_any_turn(&mut self) {
        let at = self.rng.usize(INSTANCES);
        let (api, rng) = (&mut self.api, &mut self.rng);
        match rng.u16(..1000) {
            0..80 => self.owners[at].act(api, rng),
            80..95 if self.troubles.policies => {
                let done = api.policies.change_at_random(rng);
                api.note(done);
            }
            95..105 => self.operator.replace(rng),
            105..125 => self.operator.work[at].retry(),
            125..400 => drop(self.operator.act(api, at)),
            400..440 => drop(api.sites[at].server.backups.end(rng.bool())),
            440..820 => drop(self.leader.act(api, at, rng)),
            820..826 => self.leader.crash(api),
            826..886 => drop(api.sites[at].roll_pods()),
            886..896 => api.sites[at].server.launch_job(),
            896..906 => api.sites[at].server.jobs = 0,
            906..921 => api.sites[at].server.is_failing = rng.u8(..3) == 0,
            921..946 => api.wait(SignedDuration::from_secs(40)),
            946..950 => api.wait(SignedDuration::from_mins(31)),
            950..960 if self.troubles.partitions => self.cut_off_or_reconnect(),
            960..966 if self.troubles.restores && self.restore.is_none() => self.lose_namespace(at),
            966.. => self.go_on_restoring(),
            _ => {}
        }
        INSTANCES.for_each(|at| self.check(at));
    }

    fn check(&mut self, at: usize) {
        self.owners[at].approvals.check(&self.api, &self.operator);
        self.starts.check(&self.api, at);
    }

    fn cut_off_or_reconnect(&mut self) {
        let api = &mut self.api;
        if api.webhook.is_cut_off() {
            api.note("the replica is back");
            api.webhook.reconnect();
            self.operator.work.iter_mut().for_each(|work| work.retry_if_refused_by_the_cut_off());
        } else {
            api.note("a replica is cut off");
            api.webhook.cut_off(&api.sites, &api.policies.parsed);
            // The worst that it can miss, and that chance alone seldom brings: a new pin, and then an upgrade.
            if self.rng.bool() {
                let done = api.policies.pin_everything();
                api.note(done);
                self.operator.replace(&mut self.rng);
            }
        }
    }

    /// A backup can hold only what the guard has had the time to write down, so the leader catches up first.
    fn lose_namespace(&mut self, at: usize) {
        for _ in 0..30 {
            if !self.leader.act(&mut self.api, at, &mut self.rng) {
                self.owners[at].approvals.note_backup(&self.api);
                self.restore = Some(Restore::back_up_and_delete(&mut self.api, at, &mut self.rng));
                return self.operator.work[at].forget();
            }
            self.check(at);
        }
    }

    fn go_on_restoring(&mut self) {
        if let Some(restore) = &mut self.restore {
            restore.act(&mut self.api, &mut self.rng);
            let at = restore.at;
            self.restore.take_if(|restore| restore.is_done());
            self.check(at);
        }
    }

    fn calm_down(&mut self) {
        self.api.note("calm sets in");
        if self.api.webhook.is_cut_off() {
            self.cut_off_or_reconnect();
        }
        while self.restore.is_some() {
            self.go_on_restoring();
        }
        self.api.sites.iter_mut().for_each(|site| site.server.is_failing = false);
        self.come_to_rest();
    }

    fn approve_everything(&mut self) {
        for _ in 0..10 {
            let reasons =
                self.api.sites.each_ref().map(|site| text(&site.status()["pending"]["reason"]).to_owned());
            if reasons.iter().all(String::is_empty) {
                break;
            }
            if reasons.iter().any(|reason| reason == "Window") {
                self.api.wait(SignedDuration::from_secs(3600 - self.api.now.as_second() % 3600));
            }
            // The earlier wave may be gone, or may never learn of the new operator.
            for (owner, reason) in self.owners.iter_mut().zip(&reasons) {
                owner.approve_pending(&mut self.api, reason == "Order" || reason == "InvalidPolicy");
            }
            self.come_to_rest();
        }
        for at in INSTANCES {
            rest::check_converged(&self.api, at, &self.owners[at], &self.operator);
            let history = self.api.sites[at].status()["history"].as_array().unwrap();
            if history.iter().any(|past| past["result"] == "Completed") {
                self.api.reach("a rollout completes");
            }
        }
    }

    /// Lets time pass until the drains are over and the guard has repeated its wakes.
    fn come_to_rest(&mut self) {
        let mut quiet_rounds = 0;
        for round in 0.. {
            assert!(round < 30, "a drain never ends");
            self.run_until_idle();
            let phases = self.api.sites.each_ref().map(|site| text(&site.status()["phase"]));
            quiet_rounds = if phases.contains(&"Draining") { 0 } else { quiet_rounds + 1 };
            if quiet_rounds == 3 || quiet_rounds > 0 && round > 0 && !phases.contains(&"Rolling") {
                break;
            }
            self.api.wait(SignedDuration::from_secs(61));
        }
        INSTANCES.for_each(|at| rest::check_nothing_is_left(&self.api, at, &self.owners[at]));
    }

    /// Nobody crashes, and the operator retries nothing by itself: only the guard can wake it.
    fn run_until_idle(&mut self) {
        for turn in 0.. {
            assert!(turn < 300, "it never comes to rest");
            let mut is_busy = false;
            for at in INSTANCES {
                is_busy |= self.leader.act(&mut self.api, at, &mut self.rng);
                self.check(at);
                is_busy |= self.operator.act(&mut self.api, at);
                self.check(at);
                is_busy |= self.api.sites[at].server.backups.end(self.rng.bool());
                is_busy |= self.api.sites[at].roll_pods();
                self.check(at);
            }
            if !is_busy {
                break;
            }
        }
    }
}
