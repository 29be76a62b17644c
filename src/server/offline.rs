//! The webhook over files instead of a cluster. Requests are judged one by one, and nothing is remembered.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use serde_json::Value;

use super::{Bytes, Webhook, report::report};
use crate::{
    admission::{
        self, Database, Decision, Fleet, Memo, Options, Origin, Request, RestoreScene, Sample, Subject,
    },
    files::{self, Objects},
    model::{
        Awx, AwxRestore, AwxRollout, BackupSight, InstanceKey, RestoreSight, Route, Secret, Secrets, Stored,
        StringMap, Surroundings, Workload, instance_with_account,
    },
    policy::{Policies, Policy},
    rules,
    schema::Schema,
    telemetry::Metrics,
};

pub struct Offline {
    options: Options,
    metrics: Arc<Metrics>,
    memo: Memo,
    policies: Policies,
    schema: Option<Arc<Schema>>,
    awxs: BTreeMap<InstanceKey, Arc<Awx>>,
    rollouts: BTreeMap<InstanceKey, Arc<AwxRollout>>,
    workloads: BTreeMap<InstanceKey, BTreeMap<String, (Arc<Workload>, Value)>>,
    namespaces: BTreeMap<String, Arc<StringMap>>,
    secrets: BTreeMap<String, Secrets>,
    backups: BTreeMap<String, BTreeMap<String, BackupSight>>,
    restores: BTreeMap<InstanceKey, InstanceKey>,
    surroundings: Surroundings,
}

impl Offline {
    /// Of two objects of one name the last counts.
    pub fn new(objects: Objects, options: Options, metrics: Arc<Metrics>) -> Self {
        let mut workloads = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (kind, object) in objects.workloads {
            let Some(workload) = Workload::summarize(kind, &object).filter(|_| kind.keeps_pods_running())
            else {
                continue;
            };
            workloads
                .entry(workload.instance.clone())
                .or_default()
                .insert(workload.name.clone(), (Arc::new(workload), object));
        }
        let key = |rollout: &AwxRollout| {
            let metadata = rollout.metadata.clone();
            InstanceKey::new(metadata.namespace.unwrap_or_default(), metadata.name.unwrap_or_default())
        };
        let schema = objects.crd.as_ref().and_then(Schema::from_crd).map(Arc::new);
        Self {
            options,
            metrics,
            memo: Memo::new(),
            policies: objects.policies.under(schema.as_deref()),
            schema,
            surroundings: Surroundings::Files(objects.surroundings.into()),
            awxs: objects.awxs.into_iter().map(|awx| (awx.key(), Arc::new(awx))).collect(),
            rollouts: objects
                .rollouts
                .into_iter()
                .map(|rollout| (key(&rollout), Arc::new(rollout)))
                .collect(),
            workloads,
            namespaces: objects
                .namespaces
                .into_iter()
                .map(|(name, labels)| (name, Arc::new(labels)))
                .collect(),
            secrets: objects.secrets,
            backups: objects.backups,
            restores: objects.restores,
        }
    }

    pub fn decide(&self, route: Route, request: &Request) -> Decision {
        admission::decide(route, request, &self.gather(request), &self.options)
    }

    fn gather(&self, request: &Request) -> Fleet {
        let mut fleet = Fleet {
            now: jiff::Timestamp::now(),
            policies: self.policies.clone(),
            schema: self.schema.clone(),
            database: Database::NoCluster,
            memo: self.memo.clone(),
            ..Fleet::default()
        };
        match &request.subject {
            Subject::Awx(write) => {
                let stored = self.stored(write.old.as_ref().unwrap_or(&write.new));
                fleet.secrets = self.secrets_of(&write.new, write.old.as_deref());
                fleet.samples.extend(write.changed_templates().next().map(|_| self.sample(stored.clone())));
                fleet.stored = Some(stored);
            }
            Subject::Workload(write) => {
                fleet.stored = self.awxs.get(&write.instance).map(|awx| self.stored(awx));
                // The files need not hold a workload that the request shows to exist.
                if let Some(stored) = &mut fleet.stored
                    && write.kind.keeps_pods_running()
                    && stored.workloads.iter().all(|workload| workload.name != write.name)
                {
                    stored.workloads.extend(write.outline().map(Arc::new));
                }
            }
            Subject::Policy(write) => {
                let policy = Policy::read(&write.new);
                let all = fleet.members.insert(self.awxs.values().map(|awx| self.stored(awx)).collect());
                let all = all.iter().cloned();
                fleet.samples = Sample::choose(&policy, all).map(|stored| self.sample(stored)).collect();
            }
            Subject::Restore(write) => {
                fleet.restore = Some(RestoreScene {
                    sight: self.sight(&write.new),
                    old_sight: write.old.as_ref().map(|old| self.sight(old)),
                    namespace_labels: StringMap::clone(&self.labels_of(&request.object.namespace)),
                });
            }
            Subject::Crd(_) => fleet.awxs = self.awxs.values().cloned().collect(),
            Subject::Pod(pod) => {
                let awx = pod.origin.awx(self.instance_of(&pod.origin), |key| self.awxs.get(key).cloned());
                fleet.stored = awx.map(|awx| self.stored(&awx));
            }
            Subject::ScaleUp(write) => {
                fleet.stored = write.instance(self.instances_in(&request.object.namespace))
            }
            // Files have no authorizer to ask.
            Subject::Rollout(_) => fleet.may_roll_back = Some(true),
            Subject::Exempt => {}
        }
        fleet
    }

    /// Files that hold any Secret of a namespace are taken to hold them all.
    fn secrets_of(&self, awx: &Awx, old: Option<&Awx>) -> Option<Secrets> {
        let known = self.secrets.get(&awx.metadata.namespace)?;
        let wanted = rules::secrets_wanted(awx, old).into_iter();
        Some(
            wanted.map(|name| (name.clone(), known.get(&name).cloned().unwrap_or(Secret::Missing))).collect(),
        )
    }

    fn sight(&self, restore: &AwxRestore) -> RestoreSight {
        let backup = restore.backup().and_then(|key| {
            Some(self.backups.get(&key.namespace)?.get(&key.name).cloned().unwrap_or(BackupSight::Missing))
        });
        let backup = backup.unwrap_or_default();
        let source = backup.source().and_then(|key| self.awxs.get(key)).cloned();
        let target = restore.target().and_then(|key| self.awxs.get(&key)).cloned();
        let mut sight = RestoreSight { backup, source, target, secrets: None };
        sight.secrets = self.secrets_of(&sight.restored(restore), None);
        sight
    }

    fn instance_of(&self, origin: &Origin) -> Option<InstanceKey> {
        match origin {
            Origin::Job(account) => {
                let all = self.workloads.values().flat_map(BTreeMap::values);
                Some(instance_with_account(account, all.map(|(workload, _)| workload.as_ref())))
            }
            Origin::Backup(key) => self.backups.get(&key.namespace)?.get(&key.name)?.source().cloned(),
            Origin::Restore(key) => self.restores.get(key).cloned(),
        }
    }

    fn labels_of(&self, namespace: &str) -> Arc<StringMap> {
        self.namespaces.get(namespace).cloned().unwrap_or_else(|| Arc::new(files::name_label(namespace)))
    }

    fn instances_in(&self, namespace: &str) -> impl Iterator<Item = Stored> {
        self.awxs.values().filter(move |awx| awx.metadata.namespace == namespace).map(|awx| self.stored(awx))
    }

    fn stored(&self, awx: &Arc<Awx>) -> Stored {
        let key = awx.key();
        Stored {
            awx: awx.clone(),
            rollout: self.rollouts.get(&key).cloned(),
            workloads: self.workloads_of(&key).map(|(workload, _)| workload.clone()).collect(),
            migrations: Vec::new(),
            cron_jobs: Vec::new(),
            surroundings: self.surroundings.clone(),
            namespace_labels: self.labels_of(&key.namespace),
        }
    }

    fn sample(&self, stored: Stored) -> Sample {
        let workloads =
            self.workloads_of(&stored.awx.key()).map(|(w, object)| (Workload::clone(w), object.clone()));
        Sample { workloads: workloads.collect(), stored }
    }

    fn workloads_of<'a>(
        &'a self,
        key: &InstanceKey,
    ) -> impl Iterator<Item = &'a (Arc<Workload>, Value)> + use<'a> {
        self.workloads.get(key).into_iter().flat_map(BTreeMap::values)
    }
}

impl Webhook for Offline {
    async fn review(&self, route: Route, body: Bytes) -> Result<Vec<u8>, String> {
        let started = Instant::now();
        let request = Request::parse(&body)?;
        let decision = self.decide(route, &request);
        report(route, &request, &decision, true, &self.metrics, started);
        Ok(admission::response(&request.uid, &decision))
    }

    fn is_ready(&self) -> bool {
        true
    }
}
