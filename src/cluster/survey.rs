//! Reads what the checks of an upgrade ask for. Each is one request for one name or one kind, and never a watch.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use serde_json::Value;

use super::{Cluster, Kind, Result};
use crate::model::{Lookup, ObjectKind, Stored, Surroundings, operator};

impl Cluster {
    /// Adds the answers to the instance's surroundings. That something may not be read is an answer too.
    pub async fn look_up(&self, stored: &mut Stored, lookups: &[Lookup]) -> Result<()> {
        let namespace = &stored.awx.metadata.namespace;
        let reads = BTreeSet::from_iter(lookups).into_iter().map(async |lookup| {
            let answer = match self.read(lookup, namespace).await {
                Err(error) if error.is_forbidden() => Err(format!("no permission to {}", error.action())),
                answer => Ok(answer?),
            };
            Ok((lookup.clone(), answer))
        });
        let answers = try_join_all(reads).await?;
        if let Surroundings::Cluster(known) = &mut stored.surroundings {
            known.extend(answers);
        }
        Ok(())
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
        let list = async |namespace| {
            let is_awx = |deployment: Value| operator::manager(&deployment).is_some().then_some(deployment);
            self.api(Kind::Other(ObjectKind::Deployment), namespace)
                .list(operator::CONTROLLER_LABEL, is_awx)
                .await
        };
        let beside = list(Some(namespace)).await?;
        if beside.is_empty() { list(None).await } else { Ok(beside) }
    }
}
