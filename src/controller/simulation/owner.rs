//! An instance's owner, who edits, pins, approves and cancels at random, and tells [`Approvals`] what they allowed.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    api::{Api, PERSON},
    checks::{Approvals, Content},
    operator::VERSIONS,
    site::{TASK, annotation, text},
};

pub struct Owner {
    at: usize,
    /// As Git has it.
    pub auto_upgrade: bool,
    pub approvals: Approvals,
    edits: u32,
}

impl Owner {
    pub fn new(at: usize) -> Self {
        Self { at, auto_upgrade: true, approvals: Approvals::new(at), edits: 0 }
    }

    pub fn create(&self, api: &mut Api) {
        let metadata = json!({"name": "demo", "namespace": api.sites[self.at].namespace, "uid": "first"});
        let awx = json!({"kind": "AWX", "metadata": metadata, "spec": {"hostname": "h0"}});
        api.patch_awx(self.at, PERSON, awx).unwrap();
    }

    pub fn choose_protection(&mut self, api: &mut Api, rng: &mut Rng) {
        let choices =
            [(Some("defer"), true), (Some("reject"), true), (None, false), (None, true), (None, true)];
        let (pin, auto_upgrade) = choices[rng.usize(..choices.len())];
        let mut patch = annotate("pin", pin);
        let timeout = [None, Some(0), Some(100)][rng.usize(..3)];
        patch["spec"] = json!({"auto_upgrade": auto_upgrade, "upgrade_drain_timeout": timeout});
        api.patch_awx(self.at, PERSON, patch).unwrap();
        self.auto_upgrade = auto_upgrade;
    }

    pub fn act(&mut self, api: &mut Api, rng: &mut Rng) {
        if !api.sites[self.at].exists() {
            return;
        }
        // Often a recent value, so that edits are undone and made again, and else one that nobody has approved.
        self.edits += u32::from(rng.u8(..6) == 0);
        let value = format!("h{}", (self.edits + 1).saturating_sub(rng.u32(..3)));
        let patch = match rng.u8(..20) {
            0..5 => json!({"spec": {"hostname": value}}),
            5..7 => json!({"spec": {"task_pod_template": {"metadata": {"labels": {"team": value}}}}}),
            7..9 => {
                annotate("pin", rng.choice(["defer", "defer", "reject", "off"]).filter(|_| rng.u8(..5) > 0))
            }
            9..11 => annotate("approve", rng.choice(VERSIONS).filter(|_| rng.u8(..5) > 0)),
            // A sync from Git.
            11 => json!({"spec": {"auto_upgrade": self.auto_upgrade}}),
            12..17 => return self.approve_pending(api, rng.u8(..8) == 0),
            17 => return self.cancel(api),
            _ => return self.restart(api),
        };
        // Under `reject`, the owner does as the refusal says.
        if let Err(refusal) = api.patch_awx(self.at, PERSON, patch.clone())
            && let Some((_, id)) = refusal.message.split_once("--id ")
            && rng.bool()
        {
            let (site, said) = (&api.sites[self.at], &refusal.message);
            let mut awx = site.awx().clone();
            json_patch::merge(&mut awx, &patch);
            for version in
                VERSIONS.iter().filter(|v| said.contains(&format!("-> {v}")) || !said.contains("->"))
            {
                self.approvals.allow(Content::asked_for(version, site, &awx, &api.policies));
            }
            self.approve(api, &id[..12], false);
            // An approval replaces a cancellation, and with it the id, if the leader has not seen that yet.
            let was_released = !api.sites[self.at].status()["rolling"].is_null();
            let is_stored = api.patch_awx(self.at, PERSON, patch).is_ok();
            assert!(is_stored || was_released || api.webhook.is_cut_off(), "an approved edit was refused");
        }
    }

    /// `kubectl rollout restart`.
    fn restart(&mut self, api: &mut Api) {
        if !api.sites[self.at].workload(TASK).is_null() {
            let template = json!({"metadata": {"annotations": {"restart": self.approvals.next_restart()}}});
            api.patch_workload(self.at, PERSON, TASK, json!({"spec": {"template": template}})).ok();
        }
    }

    /// `now` skips windows, order and slots.
    pub fn approve_pending(&mut self, api: &mut Api, now: bool) {
        let (site, read) = (&api.sites[self.at], &api.behind_status[self.at]);
        let status = site.status();
        let Some(id) = status["pending"]["id"].as_str().map(str::to_owned) else { return };
        let parts = [&status["pending"], &status["rolling"]["target"], &status["running"]];
        let version = parts.iter().find_map(|part| part["operatorVersion"].as_str()).unwrap_or_default();
        // It names the spec that the status was made from, which need not be the present one.
        self.approvals.allow(Content::asked_for(version, site, &read.objects[self.at].awx, &read.policies));
        self.approve(api, &id, now);
    }

    fn approve(&self, api: &mut Api, id: &str, now: bool) {
        api.note_at(self.at, format!("the owner approves {id}{}", if now { " --now" } else { "" }));
        api.sites[self.at].update_rollout(|rollout| {
            rollout["spec"] = json!({"approval": {"id": id, "now": now}});
            rollout["metadata"]["generation"] =
                json!(rollout["metadata"]["generation"].as_i64().map(|it| it + 1));
        });
    }

    fn cancel(&self, api: &mut Api) {
        let site = &mut api.sites[self.at];
        let status = site.status();
        let can_stop = status["rolling"]["run"] == "Awaited" || status["phase"] == "Stalled";
        let part = if can_stop { "rolling" } else { "pending" };
        let id = text(&status[part]["id"]).to_owned();
        if id.is_empty() {
            return;
        }
        let standing =
            [annotation(site.awx(), "approve"), api.policies.setting(site, "/rollout/approve").as_str()];
        let withdrawn = Vec::from_iter(standing.into_iter().flatten());
        let spec = json!({"cancellation": {"id": id, "withdrawn": withdrawn}});
        site.update_rollout(|rollout| rollout["spec"] = spec);
        api.note_at(self.at, format!("the owner cancels {id}"));
    }
}

fn annotate(name: &str, value: Option<&str>) -> Value {
    json!({"metadata": {"annotations": {format!("awx-guard.dev/{name}"): value}}})
}
