//! The examples in `fixtures/` for the checks of an upgrade. Each is an installed instance `awx` in a cluster.

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{example, plan};
use crate::{
    model::{
        Answer, Awx, AwxRollout, Level, Lookup, Object, ObjectKind, OperatorVersion, Plan, Release, Stored,
        StringMap, Surroundings, Workload, WorkloadKind, operator,
    },
    policy::{Policies, Policy, Settings},
    upgrade::{Upgrade, stateful_set_of},
};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UpgradeExample {
    /// The one field that the check reports, at its own level or as a warning.
    pub fails: Option<String>,
    pub warns: Option<String>,
    /// Why it reports nothing.
    pub passes: Option<String>,
    /// A part of the reason that it gives for not running.
    pub not_run: Option<String>,
    /// 2.12.2 and 2.19.1 unless given.
    from: Option<String>,
    to: Option<String>,
    /// The new operator has not come to the door.
    ahead: bool,
    annotations: StringMap,
    spec: Object,
    status: Object,
    policy: Object,
    /// Their names. By default the one that the old operator makes.
    stateful_sets: Option<Vec<String>>,
    unready: Vec<String>,
    /// By `Kind/name`. No other exists.
    objects: BTreeMap<String, Value>,
    /// The kinds for which the API server answers 403, and 500.
    forbidden: Vec<String>,
    failing: Vec<String>,
}

impl UpgradeExample {
    pub fn of(id: &str) -> Vec<Self> {
        example::documents(&example::source(&format!("fixtures/{id}.yaml")))
    }

    pub fn is_met_by(&self, plan: &Plan, id: &str, level: Level) -> bool {
        let found = plan.findings.iter().filter(|finding| finding.rule == id);
        let expected = self
            .fails
            .iter()
            .map(|field| (field, level))
            .chain(self.warns.iter().map(|it| (it, Level::Warn)));
        let reason = plan.not_run.iter().find(|check| check.rule == id).map(|check| &check.reason);
        found.map(|finding| (&finding.field, finding.level)).eq(expected)
            && reason.is_some() == self.not_run.is_some()
            && reason.zip(self.not_run.as_ref()).is_none_or(|(reason, part)| reason.contains(part))
    }

    /// The checks get only what they ask for, as in the controller.
    pub fn plan(&self, waived: &[String]) -> Plan {
        let from = OperatorVersion::new(self.from.as_deref().unwrap_or("2.12.2"));
        let to = OperatorVersion::new(self.to.as_deref().unwrap_or("2.19.1"));
        let policies = Policies::from_iter([Policy::read(&json!({"spec": self.policy}))]);
        let mut stored = self.stored(&from, &to);
        loop {
            let settings = Settings::new(&stored.awx, &policies, &stored.namespace_labels);
            let upgrade = Upgrade::new(&settings, &stored, Some(from.clone()), to.clone());
            let lookups = match upgrade.map_err(|one| vec![one]).and_then(|upgrade| plan(&upgrade, waived)) {
                Ok(plan) => return plan,
                Err(lookups) => lookups,
            };
            let Surroundings::Cluster(answers) = &mut stored.surroundings else { unreachable!() };
            answers.extend(lookups.into_iter().map(|lookup| (lookup.clone(), self.answer(&lookup))));
        }
    }

    fn stored(&self, from: &OperatorVersion, to: &OperatorVersion) -> Stored {
        let release = Release::of(from);
        let labels = json!({operator::MANAGED_BY_LABEL: operator::MANAGER, operator::PART_OF_LABEL: "awx"});
        let workload = |kind, name: String| {
            let status = json!({"readyReplicas": u8::from(!self.unready.contains(&name))});
            let object =
                json!({"metadata": {"name": name, "namespace": "awx", "labels": labels}, "status": status});
            Arc::new(Workload::summarize(kind, &object).unwrap())
        };
        let own = || Vec::from_iter(release.map(|release| stateful_set_of("awx", release.postgres_major)));
        let sets = self.stateful_sets.clone().unwrap_or_else(own).into_iter();
        let deployments =
            ["awx-web", "awx-task"].map(|name| workload(WorkloadKind::Deployment, name.to_owned()));
        let mut status = self.status.clone();
        status.entry("version").or_insert(json!(release.map(|release| release.awx)));
        let metadata = json!({"name": "awx", "namespace": "awx", "annotations": self.annotations});
        let at_the_door = json!({"status": {"observed": {"operatorVersion": to}}});
        Stored {
            awx: Arc::new(
                Awx::read(&json!({"metadata": metadata, "spec": self.spec, "status": status})).unwrap(),
            ),
            rollout: (!self.ahead).then(|| Arc::new(AwxRollout::read(&at_the_door))),
            workloads: sets
                .map(|name| workload(WorkloadKind::StatefulSet, name))
                .chain(deployments)
                .collect(),
            ..Stored::default()
        }
    }

    fn answer(&self, lookup: &Lookup) -> Answer {
        let (Lookup::One(kind, _) | Lookup::All(kind)) = lookup;
        if self.forbidden.contains(&kind.to_string()) {
            return Answer::Forbidden(format!("no permission for {kind}"));
        }
        if self.failing.contains(&kind.to_string()) {
            return Answer::Failed("cannot list them: the API server did not answer in time".to_owned());
        }
        let objects = self.objects.iter().filter_map(|(id, object)| {
            let (of, name) = id.split_once('/').unwrap();
            let is_asked_for = !matches!(lookup, Lookup::One(_, asked) if asked != name);
            let mut object = object.clone();
            json_patch::merge(&mut object, &json!({"metadata": {"name": name, "namespace": "awx"}}));
            (of.parse::<ObjectKind>().unwrap() == *kind && is_asked_for).then(|| kind.trim(object))
        });
        Answer::Objects(objects.collect())
    }
}
