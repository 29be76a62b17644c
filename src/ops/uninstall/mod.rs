//! `uninstall`: takes the guard out of the write path without letting a held upgrade start.
//!
//! The order matters. Until every pinned instance is frozen with `auto_upgrade: false`, the webhooks stay and
//! keep the door shut, whether the guard answers or not. Each step can be repeated, so an interrupted run is
//! finished by the next.

mod advice;
mod guard;
pub(super) mod remains;

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::{Value, json};

use self::remains::{Fate, Remains};
use super::{Confirm, Declined, Selection, Target, announce, cancel, installation::Guard, say, words};
use crate::{
    awx_api,
    cluster::{self, Cluster, Kind},
    model::{InstanceKey, RolloutStatus, annotation, operator},
    rollout::{self, rollback},
};

/// How long the operator's runs and the guard's pods get to end.
const PATIENCE: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub struct Uninstall<'a> {
    cluster: &'a Cluster,
    guards: Vec<Guard>,
    /// Removes the webhooks even if an instance is not frozen yet, and freezes it right after.
    force: bool,
}

impl<'a> Uninstall<'a> {
    pub async fn new(cluster: &'a Cluster, force: bool) -> cluster::Result<Self> {
        Ok(Self { cluster, guards: Guard::find_all(cluster).await?, force })
    }

    pub async fn run(&self, confirm: Confirm<'_>) -> anyhow::Result<()> {
        let (webhooks, targets) = (self.webhook_configurations().await?, self.read().await?);
        let foretold = advice::consequences(&targets, Timestamp::now());
        if !webhooks.is_empty() {
            check_no_rollback(&targets)?;
            let losses = advice::losses(&targets, Timestamp::now());
            foretold.iter().chain(&losses).flat_map(advice::Section::lines).for_each(say);
            if !self.is_dry_run() && !confirm("Remove the guard?")? {
                return Err(
                    Declined("nothing is changed: that takes the answer yes, or --yes".to_owned()).into()
                );
            }
            self.exempt_freezing(&webhooks).await?;
            self.suspend_controller().await?;
            if let Err(error) = self.secure().await {
                // The first error is the one to tell, and the Lease expires by itself.
                let _ = self.release_lease().await;
                return Err(error);
            }
            self.delete_unfinished_backups().await?;
            self.remove(&webhooks).await?;
        }
        self.stop().await?;
        self.release_lease().await?;

        // With the controller gone, nothing undoes these any more.
        if webhooks.is_empty() {
            self.delete_unfinished_backups().await?;
        }
        let targets = self.read().await?;
        let mut unfinished = Vec::new();
        for target in &targets {
            let remains = Remains::of(target, Timestamp::now());
            // A dry run that has gone through `secure` has said so already.
            if remains.fate == Fate::ToFreeze && (!self.is_dry_run() || webhooks.is_empty()) {
                unfinished.extend(self.freeze(target).await.err().map(|error| error.to_string()));
            }
            unfinished.extend(self.clean(target, &remains).await.err().map(|error| format!("{error:#}")));
        }
        let mut news = advice::consequences(&targets, Timestamp::now());
        news.retain(|section| webhooks.is_empty() || !foretold.contains(section));
        news.iter()
            .chain([&advice::left_to_delete(&self.guards)])
            .flat_map(advice::Section::lines)
            .for_each(say);
        if unfinished.is_empty() {
            return Ok(());
        }
        let verdict = if self.is_dry_run() {
            "it would not finish now"
        } else {
            "not finished; run this again before deleting the rest"
        };
        Err(Declined(format!("{verdict}\n{}", unfinished.join("\n"))).into())
    }

    /// Those that are guarded. `None` stands for all.
    fn namespaces(&self) -> BTreeSet<Option<String>> {
        match self.guards.iter().map(Guard::watched_namespaces).collect::<Option<Vec<_>>>() {
            Some(lists) if !lists.is_empty() => {
                lists.concat().into_iter().map(|name| Some(name.to_owned())).collect()
            }
            _ => [None].into(),
        }
    }

    async fn read(&self) -> anyhow::Result<Vec<Target>> {
        let mut found = Vec::new();
        for namespace in self.namespaces() {
            found.extend(Selection { namespace, ..Selection::default() }.find(self.cluster).await?);
        }
        let targets = Target::read_all(self.cluster, found).await?;
        // Without these it could overlook a pin.
        let forbidden =
            |target: &Target| target.policies.clone().err().or(target.workloads_forbidden.clone());
        match targets.iter().find_map(forbidden) {
            Some(reason) => anyhow::bail!(reason),
            None => Ok(targets.into_iter().filter(|target| !target.stored.awx.is_being_deleted()).collect()),
        }
    }

    /// Freezes the pinned instances, and waits out each run that may have read the spec before that.
    async fn secure(&self) -> anyhow::Result<()> {
        let start = Instant::now();
        let mut at_rest = BTreeSet::new();
        loop {
            let mut obstacles = Vec::new();
            let targets = self.read().await?;
            check_no_rollback(&targets)?;
            for target in &targets {
                obstacles.extend(self.secure_one(target, &mut at_rest).await?);
            }
            if obstacles.is_empty() || self.is_dry_run() || self.force {
                return Ok(());
            }
            if start.elapsed() > PATIENCE {
                let advice = "Run this again later, or pass --force to remove them anyway.";
                let obstacles = obstacles.join("\n");
                return Err(Declined(format!(
                    "the webhooks stay, or an upgrade could start\n{obstacles}\n{advice}"
                ))
                .into());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Returns why the instance is not secure yet.
    async fn secure_one(
        &self,
        target: &Target,
        at_rest: &mut BTreeSet<InstanceKey>,
    ) -> cluster::Result<Option<String>> {
        let (key, remains) = (target.key(), Remains::of(target, Timestamp::now()));
        // Otherwise a controller that comes back would take it up where it was.
        if let Some(id) = &remains.approved {
            match cancel::store(self.cluster, target, id, Some("awx-guard uninstall")).await {
                Err(error) if error.is_conflict() => {
                    return Ok(Some(format!("{key}: its rollout has moved on")));
                }
                // Without match conditions this write needs the guard too.
                Err(error) if self.force => return Ok(Some(error.to_string())),
                stored => stored?,
            }
            self.did(format!("{key}: cancelled {id}"));
        }
        let is_running = target.stored.awx.status.is_run_under_way();
        Ok(match remains.fate {
            Fate::Unpinned => None,
            Fate::ToFreeze => {
                at_rest.remove(&key);
                Some(match self.freeze(target).await {
                    Err(error) if error.is_forbidden() => return Err(error),
                    Err(error) => error.to_string(),
                    Ok(()) => format!("{key}: something sets auto_upgrade to true again"),
                })
            }
            Fate::Frozen if !is_running => {
                at_rest.insert(key);
                None
            }
            Fate::Frozen | Fate::ToFinish => {
                (is_running && !at_rest.contains(&key)).then(|| format!("{key}: the operator is in a run"))
            }
        })
    }

    /// The operator would go on with them for ever, and at last dump an upgraded database.
    async fn delete_unfinished_backups(&self) -> anyhow::Result<()> {
        for key in self.read().await?.iter().map(Target::key) {
            for backup in self.cluster.own_backups(&key).await?.iter().filter(|backup| backup.is_unfinished())
            {
                self.cluster.api(Kind::AwxBackup, Some(&key.namespace)).delete(backup.name.as_str()).await?;
                self.did(format!("{key}: deleted the unfinished AWXBackup {}", backup.name));
            }
        }
        Ok(())
    }

    async fn freeze(&self, target: &Target) -> cluster::Result<()> {
        let annotations = json!({annotation::AUTO_UPGRADE_LIFTED: null});
        let patch =
            json!({"metadata": {"annotations": annotations}, "spec": {operator::AUTO_UPGRADE: false}});
        self.patch(&target.key(), &patch).await?;
        self.did(format!("{}: set auto_upgrade: false", target.key()));
        Ok(())
    }

    /// Puts back drained nodes and removes the guard's annotations. What a later run needs, stays.
    async fn clean(&self, target: &Target, remains: &Remains) -> anyhow::Result<()> {
        let (key, awx) = (target.key(), &target.stored.awx);
        if !remains.nodes.is_empty() {
            let names: Vec<_> = remains.nodes.iter().map(|node| node.hostname.as_str()).collect();
            let names = names.join(", ");
            if !self.is_dry_run() {
                let outcome = awx_api::put_back(self.cluster, awx, remains.nodes.clone()).await;
                outcome
                    .map_err(|error| anyhow::anyhow!("{key}: cannot put back the nodes {names}: {error}"))?;
                if let Some(status) = target.stored.status() {
                    self.cluster
                        .store_status(&target.stored, &RolloutStatus { drain: None, ..status.clone() })
                        .await?;
                }
            }
            self.did(format!("{key}: enabled the nodes {names}"));
        }
        if remains.fate == Fate::ToFinish {
            anyhow::bail!(
                "{key} is in the middle of a rollout, so auto_upgrade stays true until the operator succeeds"
            );
        }
        let ours = [annotation::RUNNING, annotation::AUTO_UPGRADE_LIFTED, annotation::APPROVED];
        if ours.iter().any(|name| awx.annotation(name).is_some()) {
            let annotations: Value = ours.into_iter().map(|name| (name, Value::Null)).collect();
            self.patch(&key, &json!({"metadata": {"annotations": annotations}})).await?;
            self.did(format!("{key}: removed the guard's own annotations"));
        }
        Ok(())
    }

    /// For a moment the API server goes on calling a webhook as it was configured.
    async fn patch(&self, key: &InstanceKey, patch: &Value) -> cluster::Result<()> {
        const ATTEMPTS: usize = 3;
        let awxs = self.cluster.api(Kind::Awx, Some(&key.namespace));
        if self.is_dry_run() {
            // The webhooks are still in the way, and may not answer. Permissions are checked before they are called.
            return awxs
                .patch(&key.name, patch)
                .await
                .map(drop)
                .or_else(|error| if error.is_forbidden() { Err(error) } else { Ok(()) });
        }
        for _ in 1..ATTEMPTS {
            match awxs.patch(&key.name, patch).await {
                Err(error) if !error.is_forbidden() => tokio::time::sleep(POLL_INTERVAL).await,
                answer => return answer.map(drop),
            }
        }
        awxs.patch(&key.name, patch).await.map(drop)
    }

    fn did(&self, what: String) {
        announce(&what, &[], self.cluster.dry_run());
    }

    fn is_dry_run(&self) -> bool {
        self.cluster.dry_run().is_on()
    }
}

/// Without the webhooks the operator would start AWX on half a database. So `--force` does not skip this.
fn check_no_rollback(targets: &[Target]) -> Result<(), Declined> {
    let is_rolling_back = |target: &&Target| {
        let policies = target.policies.clone().unwrap_or_default();
        let instance = rollout::current(&target.stored, &policies, Timestamp::now());
        instance.rollback().is_some() || rollback::new_request(&instance).is_some()
    };
    targets.iter().find(is_rolling_back).map(Target::key).map_or(Ok(()), |key| {
        let status = words::command("status", &key, "");
        Err(Declined(format!(
            "the guard stays, as {key} is being rolled back. Let that end, or cancel it: {status}"
        )))
    })
}
