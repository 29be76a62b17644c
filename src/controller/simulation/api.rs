//! The API server, which asks the webhooks about each write. Instances are named by their index, `at`.

use std::collections::BTreeSet;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{
    policies::PolicySet,
    site::{NAMESPACES, Objects, Site},
    webhook::{Refusal, Review, Webhook},
};
use crate::model::Route;

pub const PERSON: &str = "kubernetes-admin";
pub const OPERATOR: &str = "system:serviceaccount:awx:awx-operator-controller-manager";
pub const GUARD: &str = "system:serviceaccount:awx-guard:awx-guard";
pub const VELERO: &str = "system:serviceaccount:velero:velero";

pub struct Api {
    pub sites: [Site; 3],
    pub policies: PolicySet,
    pub now: Timestamp,
    pub webhook: Webhook,
    /// For each instance, what the leader had read when it decided the stored status.
    pub behind_status: [Snapshot; 3],
    /// The noteworthy things that have happened at least once.
    pub milestones: BTreeSet<String>,
    log: Vec<String>,
}

/// The cluster at one moment.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub now: Timestamp,
    pub objects: [Objects; 3],
    pub policies: PolicySet,
}

impl Api {
    pub fn new(rng: Rng) -> Self {
        Self {
            sites: NAMESPACES.map(Site::new),
            policies: PolicySet::default(),
            now: "2027-01-01T00:00:00Z".parse().unwrap(),
            webhook: Webhook::new(rng),
            behind_status: Default::default(),
            milestones: BTreeSet::new(),
            log: Vec::new(),
        }
    }

    pub fn note(&mut self, what: impl Into<String>) {
        self.log.push(what.into());
    }

    pub fn note_at(&mut self, at: usize, what: impl AsRef<str>) {
        self.note(format!("{}: {}", self.sites[at].namespace, what.as_ref()));
    }

    pub fn reach(&mut self, milestone: impl Into<String>) {
        self.milestones.insert(milestone.into());
    }

    /// Everything that has happened, and the statuses that it has led to.
    pub fn story(&self) -> String {
        let statuses = self.sites.iter().map(|site| format!("{}: {}", site.namespace, site.status()));
        Vec::from_iter(self.log.iter().cloned().chain(statuses)).join("\n")
    }

    pub fn wait(&mut self, time: SignedDuration) {
        self.now += time;
        if time.as_secs() > 1 {
            self.note(format!("{time:#} pass, until {}", self.now));
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        let objects = self.sites.each_ref().map(|site| site.objects().clone());
        Snapshot { now: self.now, objects, policies: self.policies.clone() }
    }

    /// A merge patch, which creates what is missing.
    pub fn patch_awx(&mut self, at: usize, user: &str, patch: Value) -> Result<(), Refusal> {
        let old = self.sites[at].objects().awx.clone();
        let new = self.admit(at, user, &old, &patch)?;
        self.sites[at].set_awx(new);
        Ok(())
    }

    /// The same. Returns whether the stored object changed.
    pub fn patch_workload(
        &mut self,
        at: usize,
        user: &str,
        index: usize,
        patch: Value,
    ) -> Result<bool, Refusal> {
        let old = self.sites[at].objects().workloads[index].clone();
        let new = self.admit(at, user, &old, &patch)?;
        let (site, has_changed) = (&mut self.sites[at], *old != new);
        site.has_news_for_operator |= has_changed;
        site.set_workload(index, new);
        Ok(has_changed)
    }

    fn admit(&mut self, at: usize, user: &str, old: &Value, patch: &Value) -> Result<Value, Refusal> {
        let mut new = old.clone();
        json_patch::merge(&mut new, patch);
        let outcome = self.call(at, Route::Mutate, user, old, &mut new).and_then(|()| {
            if new["spec"] != old["spec"] {
                new["metadata"]["generation"] =
                    (old["metadata"]["generation"].as_i64().unwrap_or(0) + 1).into();
            }
            self.call(at, Route::Validate, user, old, &mut new)
        });
        let (user, name) = (user.rsplit(':').next().unwrap(), &new["metadata"]["name"]);
        let answer = outcome.as_ref().err().map_or("", |refusal| &refusal.message);
        self.note_at(at, format!("  {user} {name} {:.140} {answer}", patch.to_string()));
        outcome.map(|()| new)
    }

    fn call(
        &mut self,
        at: usize,
        route: Route,
        user: &str,
        old: &Value,
        new: &mut Value,
    ) -> Result<(), Refusal> {
        let review = Review { at, route, user, old, new, now: self.now };
        let answer = self.webhook.answer(&review, &mut self.sites[at], &self.policies.parsed);
        if answer.is_from_cut_off {
            self.note_at(at, format!("    the replica that is cut off answers {route:?}"));
        }
        if let Some(message) = answer.refusal {
            if answer.is_from_cut_off {
                self.reach("the replica that is cut off refuses a write");
            }
            return Err(Refusal { message, is_from_cut_off: answer.is_from_cut_off });
        }
        json_patch::patch(new, &answer.patch).unwrap();
        Ok(())
    }
}
