//! A rollout that can be held starts only in its turn: with a free slot, in a window, after the earlier wave, and
//! after a drain and a backup of its own. It is judged by the settings that the leader had read.

use serde_json::Value;

use crate::controller::simulation::{
    api::Api,
    policies::selected_by,
    site::{WEB, annotation, text},
};

/// The rollout that takes a slot, for each instance.
#[derive(Default)]
pub struct Starts([Option<Started>; 3]);

struct Started {
    id: String,
    /// Whether it got its slot under a limit. A run that nothing holds takes one without asking.
    has_asked: bool,
    has_drained: bool,
    is_released: bool,
}

/// The id of the rollout that takes a slot. A first install takes none.
fn under_way(status: &Value) -> Option<&str> {
    let part = match text(&status["phase"]) {
        "Draining" => "pending",
        "Rolling" | "Stalled" => "rolling",
        _ => return None,
    };
    status[part]["id"].as_str().filter(|_| !status["running"].is_null())
}

/// Such a rollout waits for a slot even without a pin.
fn brings_only_policy_templates(status: &Value) -> bool {
    let mut changes = status["rolling"]["changes"].as_array().into_iter().flatten();
    status["rolling"]["run"] == "NotNeeded"
        && changes.all(|change| text(&change["field"]).starts_with("policy."))
}

impl Starts {
    pub fn check(&mut self, api: &Api, at: usize) {
        let (site, read) = (&api.sites[at], &api.behind_status[at]);
        let (status, awx, rollout) = (site.status(), &read.objects[at].awx, &read.objects[at].rollout);
        let Some(id) = under_way(status) else {
            self.0[at] = None;
            return;
        };
        let earlier = self.0[at].take();
        let is_new = earlier.as_ref().is_none_or(|earlier| earlier.id != id);
        let restored = annotation(awx, "running").filter(|_| rollout["status"]["phase"].is_null());
        let had_slot = earlier.is_some() || restored.is_some_and(|copy| copy.contains(r#""rolling":"#));
        let was_released = earlier.as_ref().is_some_and(|earlier| earlier.is_released);
        let mut started = Started {
            is_released: false,
            id: id.to_owned(),
            has_asked: earlier.as_ref().is_some_and(|earlier| earlier.has_asked),
            has_drained: status["phase"] == "Draining" || earlier.is_some_and(|e| e.has_drained && !is_new),
        };
        // What was under way at the backup goes on, and a run that is through the door is not asked.
        let is_restored = restored.is_some_and(|copy| copy.contains(id) || copy.contains("Draining"));
        let is_through = ["Entered", "Succeeded"].contains(&text(&status["rolling"]["run"]));
        let can_be_held = read.policies.pins(site, awx) || status["phase"] == "Draining";
        if is_new && can_be_held && !is_restored && !is_through {
            let (approval, namespace) = (&rollout["spec"]["approval"], site.namespace);
            if approval["id"] != id || approval["now"] != true {
                assert!(
                    read.policies.is_in_a_window(site, read.now),
                    "{id} in {namespace} starts outside its window"
                );
                if !had_slot {
                    started.has_asked = self.check_slot(api, at);
                    check_order(api, at);
                }
            }
            let changes = status["rolling"]["changes"].as_array().into_iter().flatten();
            let is_upgrade = changes.into_iter().any(|change| change["field"] == "operator");
            let was_up = read.objects[at].workloads[WEB]["status"]["readyReplicas"] == 1;
            assert!(
                started.has_drained || !(is_upgrade && was_up && read.policies.drains(site, awx)),
                "{id} in {namespace} upgrades without a drain of its own"
            );
        } else if is_new && !had_slot && !is_restored && brings_only_policy_templates(status) {
            started.has_asked = rollout["spec"]["approval"]["now"] != true && self.check_slot(api, at);
        }
        started.is_released = status["phase"] != "Draining";
        if started.is_released && (is_new || !was_released) && !is_restored && !is_through {
            check_backup(api, at, id);
        }
        self.0[at] = Some(started);
    }

    /// Returns whether there is a limit.
    fn check_slot(&self, api: &Api, at: usize) -> bool {
        let (site, read) = (&api.sites[at], &api.behind_status[at]);
        let Some((limit, policy)) = read.policies.find(site, "/rollout/maxConcurrent") else { return false };
        // One that did not have to ask counts only if it was there to be seen.
        let counts = |other: &usize| {
            let before = under_way(&read.objects[*other].rollout["status"]);
            self.0[*other].as_ref().is_some_and(|started| started.has_asked || before == Some(&started.id))
        };
        let others =
            Vec::from_iter(selected_by(policy).filter(counts).map(|other| api.sites[other].namespace));
        assert!(
            Some(others.len() as u64) < limit.as_u64(),
            "more than maxConcurrent: {} starts beside {others:?}, and {policy} allows {limit}",
            site.namespace
        );
        true
    }
}

fn check_backup(api: &Api, at: usize, id: &str) {
    let (site, read) = (&api.sites[at], &api.behind_status[at]);
    let (rolling, backups) = (&site.status()["rolling"], &site.server.backups);
    if rolling["changes"].as_array().into_iter().flatten().any(|change| change["field"] == "operator") {
        let name = text(&rolling["backup"]["name"]);
        let has_one = name.contains(id) && backups.is_complete(name);
        let is_wanted = !read.policies.setting(site, "/rollout/backup").is_null();
        assert!(has_one || !is_wanted, "{id} in {} upgrades without a backup of its own", site.namespace);
        assert!(!backups.has_unfinished(), "{id} in {} upgrades under an unfinished backup", site.namespace);
    }
}

fn check_order(api: &Api, at: usize) {
    let (site, read) = (&api.sites[at], &api.behind_status[at]);
    let status = site.status();
    let target =
        [&status["rolling"]["target"], &status["pending"]].map(|part| text(&part["operatorVersion"]));
    let target = target.into_iter().find(|version| !version.is_empty()).unwrap_or_default();
    for earlier in read.policies.setting(site, "/rollout/after").as_array().into_iter().flatten() {
        for other in selected_by(text(earlier)) {
            let statuses = [&read.objects[other].rollout["status"], api.sites[other].status()];
            assert!(
                statuses.iter().any(|status| text(&status["running"]["operatorVersion"]) >= target),
                "{} goes to {target} before {earlier}",
                site.namespace
            );
        }
    }
}
