//! The API server with both webhooks, the Deployment controller and the pods.

use std::{collections::VecDeque, sync::Arc};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use crate::{
    admission::{self, Decision, Fleet, Mode, Options, Request, Subject},
    model::{Awx, AwxRollout, RolloutSpec, RolloutStatus, Route, Stored, Workload},
    policy::Policies,
};

pub const PERSON: &str = "kubernetes-admin";
pub const OPERATOR: &str = "system:serviceaccount:awx:awx-operator-controller-manager";
pub const GUARD: &str = "system:serviceaccount:awx-guard:awx-guard";

pub struct Api {
    pub objects: Objects,
    /// The template that each workload's pods run.
    pub pods: [Value; 3],
    pub now: Timestamp,
    /// Whether anything has happened that starts a run of the operator.
    pub has_news_for_operator: bool,
    /// What the caches may still show.
    past: VecDeque<Stored>,
    rng: Rng,
    log: Vec<String>,
}

#[derive(Default)]
pub struct Objects {
    pub awx: Value,
    /// The StatefulSet, then the web and the task Deployment.
    pub workloads: [Value; 3],
    pub rollout: Option<AwxRollout>,
    /// Stands in for the `AWXRollout`'s resource version.
    pub rollout_writes: u64,
    /// The AWX as it was when the stored status was decided.
    pub awx_in_status: Value,
    last_success: Option<String>,
}

impl Api {
    pub fn new(seed: u64, rng: Rng) -> Self {
        Self {
            objects: Objects::default(),
            pods: Default::default(),
            now: "2027-01-01T00:00:00Z".parse().unwrap(),
            has_news_for_operator: false,
            past: VecDeque::new(),
            rng,
            log: vec![format!("seed {seed}")],
        }
    }

    pub fn note(&mut self, what: impl Into<String>) {
        self.log.push(what.into());
    }

    pub fn wait(&mut self, time: SignedDuration) {
        self.now += time;
        if time.as_secs() > 1 {
            self.note(format!("{time:#} pass"));
        }
    }

    pub fn stored(&self) -> Stored {
        let summary = |object: &Value| Workload::summarize(object["kind"].as_str()?.parse().ok()?, object);
        let mut awx = Awx::read(&self.objects.awx).unwrap_or_default();
        awx.status.last_success.clone_from(&self.objects.last_success);
        Stored {
            awx: Arc::new(awx),
            rollout: self.objects.rollout.clone().map(Arc::new),
            workloads: self.objects.workloads.iter().filter_map(summary).map(Arc::new).collect(),
            ..Stored::default()
        }
    }

    pub fn status(&self) -> RolloutStatus {
        self.objects.rollout.as_ref().and_then(|rollout| rollout.status.clone()).unwrap_or_default()
    }

    pub fn update_rollout(&mut self, change: impl FnOnce(&mut AwxRollout)) {
        change(self.objects.rollout.get_or_insert_with(|| AwxRollout::new("demo", RolloutSpec::default())));
        self.objects.rollout_writes += 1;
    }

    pub fn patch_awx_status(&mut self, status: Value) {
        json_patch::merge(&mut self.objects.awx, &json!({"status": status}));
        let mut stored = self.stored();
        let status = &mut Arc::make_mut(&mut stored.awx).status;
        let earlier = status.clone();
        status.remember_success(Some(&earlier));
        self.objects.last_success.clone_from(&status.last_success);
    }

    /// A merge patch. The error is the webhook's refusal.
    pub fn patch_awx(&mut self, user: &str, patch: Value) -> Result<(), String> {
        let old = self.objects.awx.clone();
        self.objects.awx = self.admit(user, &old, &patch)?;
        self.has_news_for_operator |= old["spec"] != self.objects.awx["spec"];
        Ok(())
    }

    /// Returns whether the stored object changed.
    pub fn patch_workload(&mut self, user: &str, index: usize, patch: Value) -> Result<bool, String> {
        let old = self.objects.workloads[index].clone();
        self.objects.workloads[index] = self.admit(user, &old, &patch)?;
        let has_changed = old != self.objects.workloads[index];
        self.has_news_for_operator |= has_changed;
        Ok(has_changed)
    }

    /// Returns whether anything changed.
    pub fn roll_pods(&mut self) -> bool {
        let before = (self.objects.workloads.clone(), self.pods.clone());
        for (workload, pods) in
            self.objects.workloads.iter_mut().zip(&mut self.pods).filter(|(w, _)| !w.is_null())
        {
            if workload["spec"]["paused"] != true {
                pods.clone_from(&workload["spec"]["template"]);
            }
            let count = workload["spec"]["replicas"].clone();
            let updated = if *pods == workload["spec"]["template"] { count.clone() } else { 0.into() };
            workload["status"] = json!({
                "observedGeneration": workload["metadata"]["generation"],
                "replicas": count, "readyReplicas": count, "updatedReplicas": updated,
            });
        }
        before != (self.objects.workloads.clone(), self.pods.clone())
    }

    fn admit(&mut self, user: &str, old: &Value, patch: &Value) -> Result<Value, String> {
        let mut new = old.clone();
        json_patch::merge(&mut new, patch);
        let decision = self.call_webhook(Route::Mutate, user, old, &new);
        json_patch::patch(&mut new, &decision.patch).unwrap();
        if new["spec"] != old["spec"] {
            new["metadata"]["generation"] = (old["metadata"]["generation"].as_i64().unwrap_or(0) + 1).into();
        }
        let refusal = self.call_webhook(Route::Validate, user, old, &new).message();
        let (name, mut shown) = (&new["metadata"]["name"], patch.to_string());
        shown.truncate(120);
        self.note(format!("  {} {name} {shown} {refusal:?}", user.rsplit(':').next().unwrap()));
        refusal.map_or(Ok(new), Err)
    }

    /// As the server does: from a cache, and again live unless the write changes nothing.
    fn call_webhook(&mut self, route: Route, user: &str, old: &Value, new: &Value) -> Decision {
        let group = if new["kind"] == "AWX" { "awx.ansible.com" } else { "apps" };
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": self.rng.u64(..).to_string(),
            "kind": {"group": group, "kind": new["kind"]},
            "operation": if old.is_null() { "CREATE" } else { "UPDATE" },
            "userInfo": {"username": user},
            "object": new,
            "oldObject": old,
        }});
        let body = review.to_string();
        let request = Request::parse(body.as_bytes()).unwrap();
        let options = Options {
            mode: Mode::Enforce,
            operator_users: vec![WildMatch::new(OPERATOR)],
            ipv6_disabled: false,
        };
        let decide = |mut stored: Stored, now| {
            if let Subject::Awx(write) = &request.subject {
                stored.awx = write.old.as_ref().unwrap_or(&write.new).clone();
            }
            let fleet = Fleet {
                now,
                stored: Some(stored),
                has_controller: true,
                policies: Policies::default(),
                ..Fleet::default()
            };
            admission::decide(route, &request, &fleet, &options)
        };

        let live = self.stored();
        self.past.push_front(live.clone());
        self.past.truncate(6);
        let mut decision = decide(self.past[self.rng.usize(..self.past.len())].clone(), self.now);
        if !decision.is_routine {
            decision = decide(live, self.now);
            if let Some(observed) = decision.record.take() {
                self.update_rollout(|rollout| rollout.status.get_or_insert_default().observed = observed);
            }
        }
        decision
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}\n{}\n{}", self.log.join("\n"), json!(self.status().observed), self.log[0]);
        }
    }
}
