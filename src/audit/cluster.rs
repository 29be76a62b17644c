//! Audits the instances in a cluster. It only reads, and needs no running guard.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use futures::{StreamExt, stream};

use super::progress;
use crate::{
    cluster::{self, Cluster},
    model::{Awx, InstanceKey, StringMap, Workload},
    policy::{Policies, Settings},
    report::{Report, Row},
    rules::{self, Input},
    schema::Schema,
};

/// Each instance is a handful of requests.
const INSTANCES_AT_ONCE: usize = 4;

/// `schema` replaces the cluster's CRD.
pub async fn audit_cluster(
    cluster: &Cluster,
    namespace: Option<&str>,
    schema: Option<Schema>,
) -> cluster::Result<Report> {
    let reading = progress("Reading", None);
    let awxs = cluster.awxs(namespace).await?;
    let mut report = Report { instances: awxs.len(), ..Report::default() };
    let gaps = &mut report.gaps;
    let schema = match schema {
        Some(schema) => Some(schema),
        None => permitted(cluster.awx_crd().await, gaps)?.flatten().as_ref().and_then(Schema::from_crd),
    };
    let policies = permitted(cluster.policies().await, gaps)?;
    let labels = permitted(namespace_labels(cluster, &awxs, policies.as_ref()).await, gaps)?;
    // Without the policies that select an instance, its overlays cannot be judged.
    let (policies, labels, workloads) = match policies.zip(labels) {
        Some((policies, labels)) => {
            (policies, labels, permitted(workloads(cluster, namespace).await, gaps)?.unwrap_or_default())
        }
        None => Default::default(),
    };
    drop(reading);
    let policies = policies.under(schema.as_ref());

    let bar = progress("Auditing", Some(awxs.len()));
    let with_secrets = stream::iter(&awxs).map(async |awx| {
        let wanted = rules::secrets_wanted(awx, None);
        (awx, cluster.secrets(&awx.metadata.namespace, &wanted).await, wanted.len())
    });
    let mut with_secrets = with_secrets.buffered(INSTANCES_AT_ONCE);
    let mut unread = 0;
    while let Some((awx, secrets, wanted)) = with_secrets.next().await {
        unread += usize::from(secrets.len() < wanted);
        let settings =
            Settings::new(awx, &policies, labels.get(&awx.metadata.namespace).unwrap_or(&StringMap::new()));
        let input =
            Input { settings: &settings, old: None, secrets: Some(&secrets), schema: schema.as_ref() };
        let findings = rules::audit_stored(&input, workloads.get(&awx.key()).map_or(&[], Vec::as_slice));
        report.rows.extend(findings.into_iter().map(|finding| Row {
            instance: awx.key(),
            finding,
            location: None,
        }));
        bar.inc(1);
    }
    if unread > 0 {
        report.gaps.push(format!("cannot read the Secrets of {unread} of the instances"));
    }
    Ok(report)
}

/// What the account may not read narrows the audit, and is reported. Any other failure ends it.
fn permitted<T>(answer: cluster::Result<T>, gaps: &mut Vec<String>) -> cluster::Result<Option<T>> {
    match answer {
        Err(error) if error.status().is_some_and(|status| status.code == 403) => {
            gaps.push(error.to_string());
            Ok(None)
        }
        answer => answer.map(Some),
    }
}

/// Empty unless a policy selects by them.
async fn namespace_labels(
    cluster: &Cluster,
    awxs: &[Awx],
    policies: Option<&Policies>,
) -> cluster::Result<HashMap<String, StringMap>> {
    let mut labels = HashMap::new();
    if policies.is_some_and(|policies| policies.iter().any(|policy| policy.spec.namespace_selector.is_some()))
    {
        for namespace in awxs.iter().map(|awx| &awx.metadata.namespace).collect::<BTreeSet<_>>() {
            labels.insert(namespace.clone(), cluster.namespace_labels(namespace).await?);
        }
    }
    Ok(labels)
}

async fn workloads(
    cluster: &Cluster,
    namespace: Option<&str>,
) -> cluster::Result<HashMap<InstanceKey, Vec<Arc<Workload>>>> {
    let mut by_instance: HashMap<_, Vec<_>> = HashMap::new();
    for workload in cluster.workloads(namespace, None, |workload, _| Arc::new(workload)).await? {
        by_instance.entry(workload.instance.clone()).or_default().push(workload);
    }
    Ok(by_instance)
}
