//! The fleet as the watches last saw it. It can lag, so nothing is released on its word alone.

use std::sync::Arc;

use futures::{FutureExt, future::join_all};
use kube::runtime::watcher::Config;
use parking_lot::RwLock;
use serde_json::Value;
use tokio::sync::{broadcast, watch};

use super::{
    Cluster, Kind, OwnCrds,
    read::{key_of, labels_of, managed_by_operator},
    store::{Source, Store},
};
use crate::{
    admission::Origin,
    model::{
        Awx, AwxRollout, InstanceKey, Migration, Stored, StringMap, Surroundings, Workload, WorkloadKind,
        instance_with_account, named_instance, operator,
    },
    policy::{Policies, Policy},
    schema::{self, Schema},
};

#[derive(Clone, Debug)]
pub enum Changed {
    Instance(InstanceKey),
    /// Its labels.
    Namespace(String),
    /// A policy or the schema, either of which can affect every instance.
    Fleet,
}

pub struct Cache {
    /// Empty for all.
    namespaces: Vec<String>,
    awxs: Store<Awx>,
    rollouts: Store<AwxRollout>,
    deployments: Store<Workload>,
    stateful_sets: Store<Workload>,
    migrations: Store<Migration>,
    cron_jobs: Store<Workload>,
    /// The instance that each names.
    backups: Store<InstanceKey>,
    restores: Store<InstanceKey>,
    namespace_labels: Store<StringMap>,
    crds: Store<Crd>,
    policies: Store<Policy>,
    sorted_policies: RwLock<Policies>,
    /// How many watches have yet to finish their first list.
    unsynced: watch::Sender<usize>,
    changes: broadcast::Sender<Changed>,
}

struct Crd {
    /// The CRD's uid and generation.
    version: [Value; 2],
    schema: Arc<Schema>,
    is_extended: bool,
}

impl PartialEq for Crd {
    fn eq(&self, other: &Self) -> bool {
        self.version == other.version
    }
}

impl Cache {
    pub fn new(mut namespaces: Vec<String>) -> Self {
        namespaces.retain(|namespace| !namespace.is_empty());
        Self {
            namespaces,
            awxs: Store::default(),
            rollouts: Store::default(),
            deployments: Store::default(),
            stateful_sets: Store::default(),
            migrations: Store::default(),
            cron_jobs: Store::default(),
            backups: Store::default(),
            restores: Store::default(),
            namespace_labels: Store::default(),
            crds: Store::default(),
            policies: Store::default(),
            sorted_policies: RwLock::default(),
            unsynced: watch::Sender::new(usize::MAX),
            changes: broadcast::Sender::new(1024),
        }
    }

    pub fn is_synced(&self) -> bool {
        *self.unsynced.borrow() == 0
    }

    pub async fn synced(&self) {
        // Fails only without a sender, and that is ours.
        let _ = self.unsynced.subscribe().wait_for(|left| *left == 0).await;
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Changed> {
        self.changes.subscribe()
    }

    /// The namespaces to list in: `None` alone for all of them.
    pub fn scopes(&self) -> Vec<Option<&str>> {
        match self.namespaces.as_slice() {
            [] => vec![None],
            namespaces => namespaces.iter().map(|namespace| Some(namespace.as_str())).collect(),
        }
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|covered| covered == namespace)
    }

    pub fn awx(&self, key: &InstanceKey) -> Option<Arc<Awx>> {
        self.awxs.get(key)
    }

    pub fn awxs(&self) -> Vec<Arc<Awx>> {
        self.awxs.all()
    }

    pub fn instances(&self) -> impl Iterator<Item = Stored> {
        self.awxs().into_iter().map(|awx| self.stored_with(awx))
    }

    /// Each instance without its workloads, which is enough to sum up a wave.
    pub fn members(&self) -> Vec<Stored> {
        self.awxs().into_iter().map(|awx| self.member(awx)).collect()
    }

    /// The instances that a change can concern.
    pub fn affected_by(&self, change: Changed) -> Vec<InstanceKey> {
        let awxs = match change {
            Changed::Instance(key) => return vec![key],
            Changed::Namespace(namespace) => self.awxs.starting_with(&InstanceKey::new(namespace, "")),
            Changed::Fleet => self.awxs(),
        };
        awxs.iter().map(|awx| awx.key()).collect()
    }

    pub fn instances_in(&self, namespace: &str) -> impl Iterator<Item = Stored> {
        self.awxs.starting_with(&InstanceKey::new(namespace, "")).into_iter().map(|awx| self.stored_with(awx))
    }

    pub fn stored_with(&self, awx: Arc<Awx>) -> Stored {
        let key = awx.key();
        let mut workloads = workloads_of(&self.deployments, &key);
        workloads.extend(workloads_of(&self.stateful_sets, &key));
        let mut migrations = self.migrations.starting_with(&key);
        migrations.retain(|job| job.instance == key);
        Stored { workloads, migrations, cron_jobs: self.cron_jobs(&key), ..self.member(awx) }
    }

    pub fn member(&self, awx: Arc<Awx>) -> Stored {
        Stored {
            rollout: self.rollout(&awx.key()),
            namespace_labels: self.labels_of(&awx.metadata.namespace),
            awx,
            workloads: Vec::new(),
            migrations: Vec::new(),
            cron_jobs: Vec::new(),
            surroundings: Surroundings::default(),
        }
    }

    pub fn rollout(&self, key: &InstanceKey) -> Option<Arc<AwxRollout>> {
        self.rollouts.get(key)
    }

    fn labels_of(&self, namespace: &str) -> Arc<StringMap> {
        self.namespace_labels.get(&InstanceKey::new("", namespace)).unwrap_or_default()
    }

    /// Whether it has caught up with a live read, apart from the `AWXRollout`.
    pub fn agrees_with(&self, live: &Stored, policies: &Policies) -> bool {
        self.awx(&live.awx.key()).map(|awx| self.stored_with(awx)).is_some_and(|cached| {
            cached.awx.metadata.resource_version == live.awx.metadata.resource_version
                && cached.workloads == live.workloads
                && policies.agree(&live.namespace_labels, &self.policies(), &cached.namespace_labels)
        })
    }

    pub fn has_restores_in(&self, namespace: &str) -> bool {
        !self.restores.starting_with(&InstanceKey::new(namespace, "")).is_empty()
    }

    pub fn cron_jobs(&self, key: &InstanceKey) -> Vec<Arc<Workload>> {
        workloads_of(&self.cron_jobs, key)
    }

    /// The instance that a pod is made for.
    pub fn instance_of(&self, origin: &Origin) -> Option<InstanceKey> {
        match origin {
            Origin::Job(account) => {
                let nearby = self.deployments.starting_with(&InstanceKey::new(&account.namespace, ""));
                Some(instance_with_account(account, nearby.iter().map(Arc::as_ref)))
            }
            Origin::Backup(key) => self.backups.get(key).as_deref().cloned(),
            Origin::Restore(key) => self.restores.get(key).as_deref().cloned(),
        }
    }

    pub fn policies(&self) -> Policies {
        self.sorted_policies.read().clone().under(self.schema().as_deref())
    }

    pub fn schema(&self) -> Option<Arc<Schema>> {
        self.crds.get(&InstanceKey::new("", operator::CRD_NAME)).map(|crd| crd.schema.clone())
    }

    /// True too while there is no CRD.
    pub fn is_crd_extended(&self) -> bool {
        self.crds.all().iter().all(|crd| crd.is_extended)
    }

    /// Runs the watches for ever.
    pub async fn follow(&self, cluster: &Cluster, own_crds: &OwnCrds) {
        let source =
            |kind, namespace, filter| Source { cluster, kind, namespace, filter, unsynced: &self.unsynced };
        let all = |kind, namespace| source(kind, namespace, Config::default());
        // Sending fails only while nobody listens, as on a replica that does not lead.
        let announce = |changed| drop(self.changes.send(changed));
        let instance = move |key: &InstanceKey| announce(Changed::Instance(key.clone()));
        let relabelled =
            move |key: &InstanceKey, _: &StringMap| announce(Changed::Namespace(key.name.clone()));
        let resort = move |_: &InstanceKey, _: &Policy| {
            *self.sorted_policies.write() = self.policies.all().iter().map(|p| Policy::clone(p)).collect();
            announce(Changed::Fleet);
        };
        let reshaped = move |_: &InstanceKey, _: &Crd| {
            // The first sight counts too: the other replica may have extended it a moment ago.
            self.awxs.note_new_schema();
            announce(Changed::Fleet);
        };

        let crd = source(
            Kind::Crd,
            None,
            Config::default().fields(&format!("metadata.name={}", operator::CRD_NAME)),
        );
        let mut watches = vec![
            self.crds.follow(crd, read_crd, reshaped).boxed(),
            self.policies.follow(all(Kind::Policy, None), read_policy, resort).boxed(),
            self.namespace_labels.follow(all(Kind::Namespace, None), read_labels, relabelled).boxed(),
        ];
        let workloads = [
            (&self.deployments, WorkloadKind::Deployment),
            (&self.stateful_sets, WorkloadKind::StatefulSet),
            (&self.cron_jobs, WorkloadKind::CronJob),
        ];
        for namespace in self.scopes() {
            let (awxs, rollouts) = (all(Kind::Awx, namespace), all(Kind::Rollout, namespace));
            watches.push(self.awxs.follow(awxs, read_awx, move |key, _| instance(key)).boxed());
            watches.push(self.rollouts.follow(rollouts, read_rollout, move |key, _| instance(key)).boxed());
            for (store, kind) in [(&self.backups, Kind::AwxBackup), (&self.restores, Kind::AwxRestore)] {
                watches.push(store.follow(all(kind, namespace), read_instance_name, |_, _| {}).boxed());
            }
            let operators = |kind| {
                source(Kind::Workload(kind), namespace, Config::default().labels(&managed_by_operator()))
            };
            let (jobs, read) =
                (operators(WorkloadKind::Job), |job: &Value, _: Option<&Migration>| Migration::read(job));
            watches.push(self.migrations.follow(jobs, read, move |_, job| instance(&job.instance)).boxed());
            for (store, kind) in workloads {
                let source = operators(kind);
                let read = move |object: &Value, _: Option<&Workload>| Workload::summarize(kind, object);
                watches.push(
                    store.follow(source, read, move |_, workload| instance(&workload.instance)).boxed(),
                );
            }
        }
        self.unsynced.send_replace(watches.len());
        let own_schemas = async {
            let mut changes = own_crds.subscribe();
            while changes.changed().await.is_ok() {
                self.policies.note_new_schema();
            }
        };
        tokio::join!(join_all(watches), own_schemas);
    }
}

/// Another instance's name can begin with this one's.
fn workloads_of(store: &Store<Workload>, instance: &InstanceKey) -> Vec<Arc<Workload>> {
    let mut workloads = store.starting_with(instance);
    workloads.retain(|workload| workload.instance == *instance);
    workloads
}

fn read_awx(object: &Value, earlier: Option<&Awx>) -> Option<Awx> {
    let mut awx = Awx::read(object)?;
    awx.status.remember_success(earlier.map(|earlier| &earlier.status));
    Some(awx)
}

fn read_rollout(object: &Value, _: Option<&AwxRollout>) -> Option<AwxRollout> {
    Some(AwxRollout::read(object))
}

fn read_instance_name(object: &Value, _: Option<&InstanceKey>) -> Option<InstanceKey> {
    named_instance(object, &key_of(object).namespace)
}

fn read_policy(object: &Value, _: Option<&Policy>) -> Option<Policy> {
    Some(Policy::read(object))
}

fn read_labels(object: &Value, _: Option<&StringMap>) -> Option<StringMap> {
    Some(labels_of(object))
}

fn read_crd(object: &Value, _: Option<&Crd>) -> Option<Crd> {
    Some(Crd {
        version: ["uid", "generation"].map(|field| object["metadata"][field].clone()),
        schema: Schema::from_crd(object)?.into(),
        is_extended: schema::is_extended(object),
    })
}
