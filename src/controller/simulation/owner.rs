//! The instance's owner, who edits, pins and approves at random, and keeps their own book of what they allowed.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    api::{Api, PERSON},
    operator::{Operator, VERSIONS},
};
use crate::model::{Approval, Cancellation, Run, annotation, operator::VERSION_LABEL};

#[derive(Default)]
pub struct Owner {
    pub auto_upgrade: bool,
    allowed: BTreeSet<Content>,
    /// The approved version that has had its one set of edits.
    spent: Option<String>,
    /// How many `rollout restart`s there were, and how many of them may reach the pods.
    restarts: u64,
    restarts_allowed: u64,
}

/// An operator version, a `hostname`, and the label that `task_pod_template` sets.
type Content = [String; 3];

impl Owner {
    pub fn create(&mut self, api: &mut Api) {
        self.auto_upgrade = true;
        let metadata = json!({"name": "demo", "namespace": "awx"});
        api.patch_awx(PERSON, json!({"kind": "AWX", "metadata": metadata, "spec": {"hostname": "h0"}}))
            .unwrap();
    }

    pub fn choose_protection(&mut self, api: &mut Api, rng: &mut Rng) {
        let (pin, auto_upgrade) =
            [("defer", true), ("reject", true), ("off", false), ("off", true)][rng.usize(..4)];
        let spec = json!({"auto_upgrade": auto_upgrade, "upgrade_drain_timeout": rng.u8(..2) * 100});
        api.patch_awx(PERSON, json!({"metadata": {"annotations": {annotation::PIN: pin}}, "spec": spec}))
            .unwrap();
        self.auto_upgrade = auto_upgrade;
    }

    pub fn act(&mut self, api: &mut Api, rng: &mut Rng) {
        let annotate = |name: &str, value: Option<&str>| json!({"metadata": {"annotations": {name: value}}});
        // Few values, so that edits are often undone and made again.
        let value = format!("h{}", rng.u8(..3));
        let patch = match rng.u8(..20) {
            0..5 => json!({"spec": {"hostname": value}}),
            5..7 => json!({"spec": {"task_pod_template": {"metadata": {"labels": {"team": value}}}}}),
            7..9 => annotate(annotation::PIN, rng.choice(["defer", "defer", "reject", "off"])),
            9..11 => annotate(annotation::APPROVE, rng.choice(VERSIONS).filter(|_| rng.u8(..5) > 0)),
            // A sync from Git.
            11 => json!({"spec": {"auto_upgrade": self.auto_upgrade}}),
            12..17 => return self.approve_pending(api),
            17 => return self.cancel(api),
            _ => {
                self.restarts += 1;
                let template = json!({"metadata": {"annotations": {"restart": self.restarts.to_string()}}});
                return drop(api.patch_workload(PERSON, 2, json!({"spec": {"template": template}})));
            }
        };
        // Under `reject`, the owner does as the refusal says.
        if let Err(refusal) = api.patch_awx(PERSON, patch.clone())
            && let Some((_, id)) = refusal.split_once("--id ")
            && rng.bool()
        {
            let mut awx = api.objects.awx.clone();
            json_patch::merge(&mut awx, &patch);
            for version in
                VERSIONS.iter().filter(|v| refusal.contains(&format!("-> {v}")) || !refusal.contains("->"))
            {
                self.allowed.insert(content(version, &awx));
            }
            self.approve(api, &id[..12]);
            // An approval replaces a cancellation, and with it the id, if the leader has not seen that yet.
            let was_released = api.status().rolling.is_some();
            assert!(api.patch_awx(PERSON, patch).is_ok() || was_released, "an approved edit was refused");
        }
    }

    pub fn approve_pending(&mut self, api: &mut Api) {
        if let Some(pending) = api.status().pending {
            // It names the spec that the status was made from, which need not be the present one.
            let running = api.status().running.map(|running| running.operator_version);
            let begun = api.status().rolling.map(|rolling| rolling.target.operator_version);
            let version = pending.operator_version.or(begun).or(running).unwrap_or_default();
            self.allowed.insert(content(&version.to_string(), &api.objects.awx_in_status));
            self.approve(api, pending.id.as_str());
        }
    }

    fn approve(&mut self, api: &mut Api, id: &str) {
        api.note(format!("the owner approves {id}"));
        let approval =
            Approval { id: id.parse().unwrap(), now: false, no_drain: false, workloads_only: None };
        api.update_rollout(|rollout| {
            (rollout.spec.approval, rollout.spec.cancellation) = (Some(approval), None)
        });
    }

    fn cancel(&mut self, api: &mut Api) {
        let status = api.status();
        let rolling = status.rolling.filter(|rolling| rolling.run == Run::Awaited).map(|rolling| rolling.id);
        let Some(id) = rolling.or(status.pending.map(|pending| pending.id)) else { return };
        api.note(format!("the owner cancels {id}"));
        let withdrawn = Vec::from_iter(api.stored().awx.annotation(annotation::APPROVE).map(str::to_owned));
        let cancellation = Some(Cancellation { id, withdrawn });
        api.update_rollout(|rollout| {
            (rollout.spec.approval, rollout.spec.cancellation) = (None, cancellation)
        });
    }

    /// Brings the book up to date, and fails if the pods or their ConfigMap have something that is not in it.
    pub fn check(&mut self, api: &mut Api, operator: &Operator) {
        self.note_what_is_allowed(api, operator);
        let Some((version, hostname)) = &operator.configured else { return };
        let is_allowed = |version: &str, hostname: &Value| {
            self.allowed.iter().any(|c| c[0] == version && *hostname == c[1])
        };
        assert!(
            is_allowed(version, hostname),
            "the ConfigMap has {version} {hostname}, not one of {:?}",
            self.allowed
        );
        if api.pods[2].is_null() {
            return;
        }
        let running @ [version, hostname, team] = &running(api);
        assert!(
            is_allowed(version, &hostname.as_str().into()),
            "{running:?} runs, not one of {:?}",
            self.allowed
        );
        assert!(self.allowed.iter().any(|c| c[2] == *team), "the pods have the unapproved label {team}");
        let restart =
            api.pods[2]["metadata"]["annotations"]["restart"].as_str().map_or(0, |n| n.parse().unwrap());
        assert!(restart <= self.restarts_allowed, "an unapproved restart has reached the pods");
    }

    fn note_what_is_allowed(&mut self, api: &Api, operator: &Operator) {
        let (status, awx) = (api.status(), api.stored().awx);
        let now = |version: &str| content(version, &api.objects.awx);
        let is_pinned = !self.auto_upgrade || awx.annotation(annotation::PIN).is_some_and(|pin| pin != "off");
        if !is_pinned {
            self.allowed.insert(now(operator.version()));
        }
        if let Some(rolling) = status.rolling.as_ref().filter(|rolling| rolling.stalled) {
            self.allowed.insert(now(&rolling.target.operator_version.to_string()));
        }
        if !is_pinned
            || status.rolling.is_some()
            || status.observed.door_pass.map(|e| e.request) != status.last_door_pass
        {
            self.restarts_allowed = self.restarts;
        }
        // A version covers the edits that wait when it is first both approved and known to the guard.
        let approved = awx.annotation(annotation::APPROVE);
        let known = approved.filter(|version| !self.auto_upgrade || operator.seen == Some(version));
        if let Some(version) = known {
            if self.spent.as_deref() != known || status.approved_edits.is_none() {
                self.allowed.insert(now(version));
            }
            let earlier: Vec<_> =
                self.allowed.iter().map(|[_, h, t]| [version.to_owned(), h.clone(), t.clone()]).collect();
            self.allowed.extend(earlier);
        }
        self.spent = known.map(str::to_owned);
    }

    /// Once all is approved, the pods run what the spec says.
    pub fn check_converged(&self, api: &Api, operator: &Operator) {
        let [version, rest @ ..] = running(api);
        assert_eq!(rest, content("", &api.objects.awx)[1..], "the pods do not run the spec");
        assert!(!self.auto_upgrade || version == operator.version(), "the pods stay at {version}");
    }
}

fn content(version: &str, awx: &Value) -> Content {
    let spec = &awx["spec"];
    [&version.into(), &spec["hostname"], &spec["task_pod_template"]["metadata"]["labels"]["team"]].map(text)
}

fn running(api: &Api) -> Content {
    let metadata = &api.pods[2]["metadata"];
    [&metadata["labels"][VERSION_LABEL], &metadata["annotations"]["hostname"], &metadata["labels"]["team"]]
        .map(text)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
