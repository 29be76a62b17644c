//! `status --watch`: tells of each change to the instances that a command line has chosen.

use std::{collections::BTreeMap, convert::Infallible, pin::pin, slice, sync::Arc};

use anyhow::bail;
use futures::{StreamExt, stream};

use super::Selection;
use crate::{
    cluster::{Cluster, Kind, Seen},
    model::{Awx, AwxRollout, Stored, printable},
};

pub enum News<'a> {
    Present(&'a [Stored]),
    /// It is deleted, or is no longer chosen.
    Gone(&'a Stored),
}

impl News<'_> {
    pub fn instances(&self) -> &[Stored] {
        match self {
            Self::Present(all) => all,
            Self::Gone(one) => slice::from_ref(one),
        }
    }
}

/// Starts with `found`, and ends only with an error.
pub async fn watch(
    cluster: &Cluster,
    selection: &Selection,
    found: Vec<Stored>,
    mut tell: impl FnMut(News) -> anyhow::Result<()>,
) -> anyhow::Result<Infallible> {
    tell(News::Present(&found))?;
    let mut known = BTreeMap::from_iter(found.into_iter().map(|stored| (stored.awx.key(), stored)));
    let mut filter = selection.filter(cluster).await?;
    let changes = |kind, labels| {
        cluster
            .api(kind, selection.namespace.as_deref())
            .watch(labels, known.keys().cloned().collect())
            .map(move |it| (kind, it))
    };
    let mut changes = pin!(stream::select(changes(Kind::Awx, &selection.labels), changes(Kind::Rollout, "")));
    while let Some((kind, seen)) = changes.next().await {
        let (key, object) = match seen {
            Ok(Seen { key, object }) => (key, object),
            Err(error) if error.is_forbidden() => return Err(error.into()),
            Err(error) => {
                anstream::eprintln!("Warning: {}; trying again", printable(&error.to_string()));
                continue;
            }
        };
        let before = known.remove(&key);
        let after = match (kind, &before) {
            (Kind::Awx, _) => match object.as_ref().and_then(Awx::read) {
                Some(awx) if filter.chooses(&awx).await? => {
                    let rollout = match &before {
                        Some(before) => before.rollout.clone(),
                        None => cluster.rollout(&key).await?.map(Arc::new),
                    };
                    Some(Stored { awx: Arc::new(awx), rollout, ..Stored::default() })
                }
                _ => None,
            },
            (_, before) => {
                let rollout = object.as_ref().map(AwxRollout::read).map(Arc::new);
                before.clone().map(|before| Stored { rollout, ..before })
            }
        };
        // A row also shows the operator's own failure.
        let shown = |stored: &Stored| (stored.rollout.clone(), stored.awx.status.has_failed());
        match (&before, &after) {
            (Some(before), None) => tell(News::Gone(before))?,
            (_, Some(after)) if before.as_ref().map(shown) != Some(shown(after)) => {
                tell(News::Present(slice::from_ref(after)))?;
            }
            _ => {}
        }
        known.extend(after.map(|after| (key, after)));
    }
    bail!("the watch has ended")
}
