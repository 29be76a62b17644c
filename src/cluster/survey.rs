//! Reads what the checks of an upgrade ask for. Each is one request for one name or one kind, and never a watch.

use std::collections::BTreeSet;

use futures::future::join_all;
use serde_json::Value;

use super::{Cluster, Kind, Result};
use crate::model::{Answer, Lookup, ObjectKind, Stored, Surroundings, operator};

impl Cluster {
    /// Adds the answers to the instance's surroundings, also those that are errors. Returns the first failure.
    pub async fn look_up(&self, stored: &mut Stored, lookups: &[Lookup]) -> Result<()> {
        let namespace = &stored.awx.metadata.namespace;
        let reads = BTreeSet::from_iter(lookups).into_iter();
        let results =
            join_all(reads.map(async |lookup| (lookup.clone(), self.read(lookup, namespace).await))).await;
        let Surroundings::Cluster(answers) = &mut stored.surroundings else { return Ok(()) };
        let mut failure = None;
        for (lookup, result) in results {
            let answer = match result {
                Ok(objects) => Answer::Objects(objects),
                Err(error) if error.is_forbidden() => {
                    Answer::Forbidden(format!("no permission to {}", error.action()))
                }
                Err(error) => {
                    let answer = Answer::Failed(error.to_string());
                    failure.get_or_insert(error);
                    answer
                }
            };
            answers.insert(lookup, answer);
        }
        failure.map_or(Ok(()), Err)
    }

    async fn read(&self, lookup: &Lookup, namespace: &str) -> Result<Vec<Value>> {
        let (Lookup::One(kind, _) | Lookup::All(kind)) = *lookup;
        let objects = self.api(Kind::Other(kind), kind.is_nearby().then_some(namespace));
        match lookup {
            Lookup::One(_, name) => {
                Ok(Vec::from_iter(objects.get(name).await?.map(|object| kind.trim(object))))
            }
            Lookup::All(ObjectKind::Deployment) => self.controllers(namespace).await,
            Lookup::All(_) => objects.list("", |object| Some(kind.trim(object))).await,
        }
    }

    /// The operator is usually beside its instances, so the whole cluster is searched only if it is not.
    async fn controllers(&self, namespace: &str) -> Result<Vec<Value>> {
        let deployments = |namespace| self.api(Kind::Other(ObjectKind::Deployment), namespace);
        let is_awx = |deployment: Value| operator::manager(&deployment).is_some().then_some(deployment);
        let beside = deployments(Some(namespace)).list(operator::CONTROLLER_LABEL, is_awx).await?;
        if !beside.is_empty() {
            return Ok(beside);
        }
        Ok(deployments(None)
            .search(operator::CONTROLLER_LABEL)
            .await?
            .into_iter()
            .filter_map(is_awx)
            .collect())
    }
}
