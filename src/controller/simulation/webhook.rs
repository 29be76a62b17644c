//! The guard's two replicas. One's caches lag. The other is at times cut off from the API server: its caches
//! stand still and its reads fail, but it goes on answering.

use std::collections::VecDeque;

use fastrand::Rng;
use jiff::Timestamp;
use json_patch::PatchOperation;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::{api::OPERATOR, site::Site};
use crate::{
    admission::{self, Fleet, LastSeen, Mode, Options, Request, Subject, Trial},
    model::{Route, Stored},
    policy::Policies,
};

/// By how many of an instance's reviews a cache can be behind.
const LAG: usize = 6;

pub struct Webhook {
    /// For each instance, what the lagging cache may still show.
    past: [VecDeque<View>; 3],
    /// The caches of the replica that is cut off.
    frozen: Option<[View; 3]>,
    options: Options,
    rng: Rng,
}

#[derive(Clone)]
struct View {
    stored: Stored,
    policies: Policies,
}

pub struct Review<'a> {
    pub at: usize,
    pub route: Route,
    pub user: &'a str,
    pub old: &'a Value,
    pub new: &'a Value,
    pub now: Timestamp,
}

pub struct Answer {
    pub patch: Vec<PatchOperation>,
    pub refusal: Option<String>,
    pub is_from_cut_off: bool,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub message: String,
    pub is_from_cut_off: bool,
}

impl Webhook {
    pub fn new(rng: Rng) -> Self {
        let options = Options {
            mode: Mode::Enforce,
            operator_users: vec![WildMatch::new(OPERATOR)],
            ipv6_disabled: false,
        };
        Self { past: Default::default(), frozen: None, options, rng }
    }

    pub fn is_cut_off(&self) -> bool {
        self.frozen.is_some()
    }

    pub fn cut_off(&mut self, sites: &[Site; 3], policies: &Policies) {
        self.frozen = Some(sites.each_ref().map(|site| View::of(site, policies)));
    }

    pub fn reconnect(&mut self) {
        self.frozen = None;
    }

    /// As the server does: from a cache, and again live unless the write is routine or a hold is confirmed.
    pub fn answer(&mut self, review: &Review, site: &mut Site, policies: &Policies) -> Answer {
        let body = review.body(self.rng.u64(..));
        let request = Request::parse(body.as_bytes()).unwrap();
        let (live, past) = (View::of(site, policies), &mut self.past[review.at]);
        past.push_front(live.clone());
        past.truncate(LAG);
        let frozen = self.frozen.as_ref().filter(|_| self.rng.bool()).map(|views| &views[review.at]);
        let cache = frozen.unwrap_or_else(|| &past[self.rng.usize(..past.len())]);

        let decide = |fleet: &Fleet| admission::decide(review.route, &request, fleet, &self.options);
        let cached = cache.fleet(&request, review.now);
        let mut decision = decide(&cached);
        if !decision.is_routine && frozen.is_some() {
            let awx = cache.has_awx().then_some(&*cache.stored.awx);
            let seen = LastSeen { fleet: &cached, awx, cause: "it is cut off" };
            decision = admission::unchecked(review.route, &request, &seen, &self.options);
        } else if !decision.is_routine {
            let mut fleet = live.fleet(&request, review.now);
            if !(decision.awaits_release && cache.is_confirmed_by(&live)) {
                decision = decide(&fleet);
            }
            while !decision.untried.is_empty() {
                fleet.dry_runs.extend(decision.untried.into_iter().map(|tried| (tried.digest, Trial::Valid)));
                decision = decide(&fleet);
            }
            if let Some(observed) = decision.record.take().filter(|_| site.exists()) {
                site.update_rollout(|rollout| rollout["status"]["observed"] = json!(observed));
            }
        }
        Answer { refusal: decision.message(), patch: decision.patch, is_from_cut_off: frozen.is_some() }
    }
}

impl View {
    fn of(site: &Site, policies: &Policies) -> Self {
        Self { stored: site.stored().clone(), policies: policies.clone() }
    }

    fn is_confirmed_by(&self, live: &Self) -> bool {
        self.stored.rollout == live.stored.rollout && self.policies == live.policies
    }

    fn has_awx(&self) -> bool {
        !self.stored.awx.metadata.name.is_empty()
    }

    fn fleet(&self, request: &Request, now: Timestamp) -> Fleet {
        let stored = match &request.subject {
            Subject::Awx(write) => {
                Some(Stored { awx: write.old.as_ref().unwrap_or(&write.new).clone(), ..self.stored.clone() })
            }
            _ => self.has_awx().then(|| self.stored.clone()),
        };
        Fleet { now, stored, has_controller: true, policies: self.policies.clone(), ..Fleet::default() }
    }
}

impl Review<'_> {
    fn body(&self, uid: u64) -> String {
        let Self { user, old, new, .. } = self;
        let group = if new["kind"] == "AWX" { "awx.ansible.com" } else { "apps" };
        let operation = if old.is_null() { "CREATE" } else { "UPDATE" };
        format!(
            r#"{{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {{
                "uid": "{uid}", "kind": {{"group": "{group}", "kind": {}}}, "operation": "{operation}",
                "userInfo": {{"username": "{user}"}}, "object": {new}, "oldObject": {old}
            }}}}"#,
            new["kind"]
        )
    }
}
