//! No restart without an approval: a book of all that one instance was allowed to run, and a look at its pods.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    controller::simulation::{
        api::Api,
        operator::Operator,
        policies::PolicySet,
        site::{Site, TASK, WEB, annotation, text},
    },
    model::operator::VERSION_LABEL,
};

/// All that can differ between two pods.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Content {
    pub version: String,
    hostname: String,
    /// The label from the AWX's pod template.
    team: String,
    /// The label from a policy's.
    fleet: String,
}

impl Content {
    pub fn asked_for(version: &str, site: &Site, awx: &Value, policies: &PolicySet) -> Self {
        Self {
            version: version.to_owned(),
            hostname: text(&awx["spec"]["hostname"]).to_owned(),
            team: text(&awx["spec"]["task_pod_template"]["metadata"]["labels"]["team"]).to_owned(),
            fleet: text(policies.setting(site, "/podTemplates/task/metadata/labels/fleet")).to_owned(),
        }
    }

    pub fn of_pod(template: &Value) -> Self {
        let metadata = &template["metadata"];
        let [version, team, fleet] =
            [VERSION_LABEL, "team", "fleet"].map(|name| text(&metadata["labels"][name]).to_owned());
        Self { version, hostname: text(&metadata["annotations"]["hostname"]).to_owned(), team, fleet }
    }
}

#[derive(Default)]
pub struct Approvals {
    at: usize,
    allowed: BTreeSet<Content>,
    /// The approved versions that have had their one set of edits.
    spent: Vec<String>,
    /// How many `rollout restart`s there were, and how many of them may reach the pods.
    restarts: u64,
    restarts_allowed: u64,
    /// It was restored with no word of what it ran, and has yet to complete what is a first install to the guard.
    is_new_again: bool,
}

impl Approvals {
    pub fn new(at: usize) -> Self {
        Self { at, ..Self::default() }
    }

    pub fn allow(&mut self, content: Content) {
        self.allowed.insert(content);
    }

    pub fn next_restart(&mut self) -> String {
        self.restarts += 1;
        self.restarts.to_string()
    }

    /// Only an instance with neither a pin nor a drain may lack the annotation.
    pub fn note_backup(&mut self, api: &Api) {
        let site = &api.sites[self.at];
        self.is_new_again |=
            annotation(site.awx(), "running").is_none() && !api.policies.pins(site, site.awx());
    }

    /// Brings the book up to date, and fails if the pods or their ConfigMap have something that is not in it.
    pub fn check(&mut self, api: &Api, operator: &Operator) {
        let site = &api.sites[self.at];
        if !site.exists() {
            return;
        }
        self.note_what_is_allowed(api, operator);
        let (namespace, allowed) = (site.namespace, &self.allowed);
        let assert_allowed = |what: &str, version: &str, hostname: &str| {
            assert!(
                allowed.iter().any(|content| content.version == version && content.hostname == hostname),
                "no approval: {what} in {namespace} has {version} and {hostname}, not one of {allowed:?}"
            );
        };
        if let Some((version, hostname)) = &operator.work[self.at].configured {
            assert_allowed("the ConfigMap", version, text(hostname));
        }
        for pod in [&site.pods[WEB], &site.pods[TASK]].into_iter().filter(|pod| !pod.is_null()) {
            let Content { version, hostname, .. } = Content::of_pod(pod);
            assert_allowed("a pod", &version, &hostname);
        }
        if !site.pods[TASK].is_null() {
            let Content { team, fleet, .. } = Content::of_pod(&site.pods[TASK]);
            assert!(
                allowed.iter().any(|c| c.team == team),
                "no approval: a pod in {namespace} has the team {team}"
            );
            assert!(
                allowed.iter().any(|c| c.fleet == fleet),
                "no approval: a pod in {namespace} has the fleet {fleet}"
            );
            let restart = text(&site.pods[TASK]["metadata"]["annotations"]["restart"]).parse().unwrap_or(0);
            assert!(
                restart <= self.restarts_allowed,
                "no approval: restart {restart} has reached the pods in {namespace}"
            );
        }
    }

    fn note_what_is_allowed(&mut self, api: &Api, operator: &Operator) {
        let (site, work) = (&api.sites[self.at], &operator.work[self.at]);
        let (awx, status) = (site.awx(), site.status());
        let (rolling, target) = (&status["rolling"], text(&status["rolling"]["target"]["operatorVersion"]));
        let now = |version: &str| Content::asked_for(version, site, awx, &api.policies);

        self.is_new_again &= status["running"].is_null();
        let is_open = !api.policies.pins(site, awx) || self.is_new_again;
        if is_open {
            self.allow(now(operator.version()));
            if let Some(read) = work.hostname() {
                self.allow(Content { hostname: text(read).to_owned(), ..now(operator.version()) });
            }
        }
        // A Deployment that the operator creates anew has no pods to restart, and no earlier templates to keep.
        if work.is_past_the_door() && site.workload(TASK).is_null() {
            self.allow(Content { hostname: String::new(), ..now("") });
        }
        // An edit repairs a stalled rollout. A run that failed with AWX scaled to zero may try again with one.
        let is_down = [WEB, TASK].iter().all(|index| site.workload(*index)["spec"]["replicas"] == 0);
        if rolling["stalled"] == true || rolling["run"] == "Entered" && is_down && !work.is_past_the_door() {
            self.allow(now(target));
        }
        // Nothing is paused during a rollout, nor in a Deployment that has no pods.
        let has_entered = status["observed"]["entry"]["request"] != status["lastEntry"];
        // A rollout that was under way at a backup goes on after the restore, before there is a status again.
        let is_restored_rolling = status["phase"].is_null()
            && annotation(awx, "running").is_some_and(|copy| copy.contains(r#""rolling":"#));
        let is_rolling = !rolling.is_null() || is_restored_rolling;
        if is_open || is_rolling || has_entered || site.workload(TASK)["spec"]["replicas"] == 0 {
            self.restarts_allowed = self.restarts;
        }

        let by_policy = api.policies.setting(site, "/rollout/approve").as_str();
        if by_policy == Some("automatic") {
            let running = text(&status["running"]["operatorVersion"]);
            for version in
                [running, target, operator.version()].into_iter().filter(|version| *version >= running)
            {
                self.allow(now(version));
            }
        }
        // A version releases the edits that wait when it is first both approved and known to the guard.
        let is_hidden =
            awx["spec"]["auto_upgrade"] == false || annotation(awx, "auto-upgrade-lifted").is_some();
        let approved = [annotation(awx, "approve"), by_policy.filter(|value| *value != "automatic")];
        let known = approved.into_iter().flatten().filter(|version| is_hidden || work.seen == Some(version));
        let known: Vec<_> = known.map(str::to_owned).collect();
        // A hidden version turns out not to be installed when a third one comes to the door.
        let third = work.seen.filter(|seen| *seen != text(&status["running"]["operatorVersion"]));
        self.spent.retain(|version| known.contains(version) && third.is_none_or(|seen| seen == version));
        for version in &known {
            if !self.spent.contains(version) && text(&status["running"]["operatorVersion"]) < version.as_str()
            {
                self.allow(now(version));
                self.spent
                    .extend((status["covered"]["operatorVersion"] == *version).then(|| version.clone()));
            }
            let earlier =
                Vec::from_iter(self.allowed.iter().filter(|content| content.version != *version).cloned());
            self.allowed
                .extend(earlier.into_iter().map(|content| Content { version: version.clone(), ..content }));
        }
    }
}
