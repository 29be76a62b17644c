//! Where a plan's objects come from. Either way the instances end up in the order of their waves.

use std::sync::Arc;

use anyhow::{anyhow, bail};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::ResourceExt;

use super::{Planned, Request, Site};
use crate::{
    cluster::Cluster,
    files::Objects,
    model::{Awx, InstanceKey, Stored, Surroundings, Workload, is_name},
    ops::{Target, select::PARALLEL_READS},
};

pub async fn from_cluster(
    cluster: &Cluster,
    targets: Vec<Target>,
    request: &Request,
) -> anyhow::Result<Vec<Planned>> {
    let plans = targets.into_iter().map(async |Target { mut stored, policies, workloads_forbidden }| {
        let (InstanceKey { namespace, name }, policies) = (stored.awx.key(), policies.unwrap_or_default());
        let workloads = match workloads_forbidden {
            None => cluster.workloads(Some(&namespace), Some(&name), |it, object| (it, object)).await?,
            Some(_) => Vec::new(),
        };
        loop {
            match (Site { stored: &stored, policies: &policies, workloads: &workloads })
                .plan(request, Timestamp::now())
            {
                Ok(planned) => return anyhow::Ok(planned),
                Err(lookups) => cluster.look_up(&mut stored, &lookups).await?,
            }
        }
    });
    Ok(in_waves(stream::iter(plans).buffered(PARALLEL_READS).try_collect().await?))
}

/// With no `names`, all are planned.
pub fn from_files(objects: &Objects, names: &[String], request: &Request) -> anyhow::Result<Vec<Planned>> {
    if let Some(name) = names.iter().find(|name| objects.awxs.iter().all(|awx| awx.metadata.name != **name)) {
        bail!("the files have no AWX named {name}");
    }
    let mut awxs = Vec::from_iter(
        objects.awxs.iter().filter(|it| names.is_empty() || names.contains(&it.metadata.name)),
    );
    awxs.sort_by_cached_key(|awx| awx.key());
    awxs.dedup();
    let rendered = "For a Helm chart or a kustomization, give its output, one cluster at a time";
    if let Some([awx, _]) = awxs.windows(2).find(|pair| pair[0].key() == pair[1].key()) {
        bail!("the files have two different AWX resources named {}. {rendered}", awx.key());
    }
    if let Some(key) =
        awxs.iter().map(|awx| awx.key()).find(|key| !is_name(&key.name) || !is_name(&key.namespace))
    {
        bail!("the AWX {key} has no valid name or namespace. {rendered}");
    }
    if awxs.is_empty() {
        bail!("the files have no AWX. {rendered}");
    }
    let surroundings = Surroundings::Files(objects.surroundings.clone().into());
    let all = objects
        .workloads
        .iter()
        .filter_map(|(kind, object)| Some((Workload::summarize(*kind, object)?, object)));
    let all = Vec::from_iter(all.filter(|(workload, _)| workload.kind.keeps_pods_running()));
    let plan = |awx: &Awx| {
        let key = awx.key();
        let own = all.iter().filter(|(workload, _)| workload.instance == key);
        let workloads = Vec::from_iter(own.map(|(workload, object)| (workload.clone(), (*object).clone())));
        let rollout = objects
            .rollouts
            .iter()
            .rfind(|it| it.name_any() == key.name && it.namespace().as_ref() == Some(&key.namespace));
        let stored = Stored {
            awx: Arc::new(awx.clone()),
            rollout: rollout.cloned().map(Arc::new),
            workloads: workloads.iter().map(|(workload, _)| Arc::new(workload.clone())).collect(),
            migrations: Vec::new(),
            cron_jobs: Vec::new(),
            namespace_labels: objects.namespace_labels(&key.namespace).into(),
            surroundings: surroundings.clone(),
        };
        let site = Site { stored: &stored, policies: &objects.policies, workloads: &workloads };
        site.plan(request, Timestamp::now()).map_err(|_| anyhow!("{key} cannot be planned without a cluster"))
    };
    Ok(in_waves(awxs.into_iter().map(plan).collect::<Result<_, _>>()?))
}

fn in_waves(mut plans: Vec<Planned>) -> Vec<Planned> {
    plans.sort_by_key(|planned| planned.wave);
    plans
}
