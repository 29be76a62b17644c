//! Nothing is left to undo, in the world and not only in the status.

use super::Content;
use crate::controller::simulation::{
    api::Api,
    operator::Operator,
    owner::Owner,
    site::{TASK, WEB, annotation, text},
};

/// For an instance that nothing more happens to until somebody approves something.
pub fn check_nothing_is_left(api: &Api, at: usize, owner: &Owner) {
    let site = &api.sites[at];
    let (namespace, awx, status) = (site.namespace, site.awx(), site.status());
    if !status["rolling"].is_null() {
        assert!(!status["pending"].is_null(), "a released rollout in {namespace} does not end");
        return;
    }
    let closed = Vec::from_iter(site.server.nodes().filter(|node| !node.is_open).map(|node| &node.hostname));
    assert!(closed.is_empty(), "left to undo: {closed:?} in {namespace} take no jobs");
    assert!(!site.server.backups.has_unfinished(), "left to undo: {namespace} has an unfinished backup");
    assert!(status["drain"].is_null(), "left to undo: {namespace} has the drain {}", status["drain"]);

    // The flag may stay true for as long as an approved operator has yet to be installed.
    let approved = [annotation(awx, "approve"), api.policies.setting(site, "/rollout/approve").as_str()];
    let running = text(&status["running"]["operatorVersion"]);
    if approved.into_iter().flatten().all(|version| version == "automatic" || version <= running) {
        let flag = (awx["spec"]["auto_upgrade"] != false, annotation(awx, "auto-upgrade-lifted"));
        assert_eq!(flag, (owner.auto_upgrade, None), "left to undo: auto_upgrade in {namespace} is lifted");
    }
    for deployment in [site.workload(WEB), site.workload(TASK)] {
        let is_paused = deployment["spec"]["paused"] == true || annotation(deployment, "paused").is_some();
        assert!(
            !is_paused || status["phase"] == "Held",
            "left to undo: a Deployment in {namespace} is paused"
        );
    }
}

/// Once all is approved, the pods run what is asked for.
pub fn check_converged(api: &Api, at: usize, owner: &Owner, operator: &Operator) {
    let (site, namespace) = (&api.sites[at], api.sites[at].namespace);
    assert_eq!(site.status()["phase"], "Current", "an approved rollout in {namespace} does not end");
    assert!(site.is_up(WEB) && site.is_up(TASK), "left to undo: AWX in {namespace} is scaled to zero");
    let running = Content::of_pod(&site.pods[TASK]);
    let version = if owner.auto_upgrade { operator.version() } else { &running.version };
    let wanted = Content::asked_for(version, site, site.awx(), &api.policies);
    assert_eq!(running, wanted, "the pods in {namespace} do not run what is asked for");
}
