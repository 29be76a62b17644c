//! Whether the guard itself is at work. A status says how an instance stood when it last was.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{installation::NAME, words};
use crate::{
    cluster::{self, Cluster, Kind, lease},
    model::Stored,
    rollout,
};

pub const OWN_VERSION: &str = env!("CARGO_PKG_VERSION");
/// The leader renews its Lease every two seconds.
const TWO_RENEWALS: Duration = Duration::from_secs(5);

pub enum Health {
    /// With the version of its leader, if that tells it.
    Working {
        version: Option<String>,
    },
    /// With `--mode warn`, in the words of a status.
    OnlyWarning(String),
    NotInstalled,
    /// No replica renews the Lease.
    Down {
        namespace: String,
        last_seen: Option<Timestamp>,
    },
    /// Why it cannot be told.
    Unknown(cluster::Error),
}

impl Health {
    pub async fn check(cluster: &Cluster, instances: &[Stored]) -> Self {
        let unenforced = instances.iter().find_map(|stored| rollout::unenforced(stored.status()?));
        match (Self::of_replicas(cluster).await.unwrap_or_else(Self::Unknown), unenforced) {
            (Self::Working { .. } | Self::Unknown(_), Some(why)) => Self::OnlyWarning(why.to_owned()),
            (health, _) => health,
        }
    }

    /// What a user must know before they trust a status.
    pub fn warning(&self) -> Option<String> {
        match self {
            Self::Working { .. } | Self::Unknown(_) => None,
            Self::OnlyWarning(why) => Some(why.clone()),
            Self::NotInstalled => {
                Some("Nothing is enforced: the webhooks of awx-guard are not installed.".to_owned())
            }
            Self::Down { namespace, last_seen } => {
                let since =
                    last_seen.map(|time| format!(" since {}", words::moment(time))).unwrap_or_default();
                Some(format!(
                    "awx-guard is down: no replica has led{since}, so nothing moves on and this may be out of \
                     date. See: kubectl logs -n {namespace} deployment/{NAME}"
                ))
            }
        }
    }

    pub async fn of_replicas(cluster: &Cluster) -> cluster::Result<Self> {
        let Some(webhooks) = cluster.api(Kind::ValidatingWebhooks, None).get(NAME).await? else {
            return Ok(Self::NotInstalled);
        };
        let namespace =
            webhooks["webhooks"][0]["clientConfig"]["service"]["namespace"].as_str().unwrap_or(NAME);
        Self::of_leader(cluster, namespace).await
    }

    pub(super) async fn of_leader(cluster: &Cluster, namespace: &str) -> cluster::Result<Self> {
        let working =
            |held: &Value| Self::Working { version: lease::leaders_version(held).map(str::to_owned) };
        let leases = cluster.api(Kind::Lease, Some(namespace));
        let first = leases.get(NAME).await?.unwrap_or_default();
        let is_recent = |time| Timestamp::now().duration_since(time).unsigned_abs() < TWO_RENEWALS;
        if is_held(&first) && renewed_at(&first).is_some_and(is_recent) {
            return Ok(working(&first));
        }
        // This machine's clock may differ from the leader's, so only a Lease that stands still is proof.
        tokio::time::sleep(TWO_RENEWALS).await;
        let second = leases.get(NAME).await?.unwrap_or_default();
        if is_held(&second) && renewed_at(&second) != renewed_at(&first) {
            return Ok(working(&second));
        }
        Ok(Self::Down { namespace: namespace.to_owned(), last_seen: renewed_at(&second) })
    }
}

/// What to say if the guard in the cluster is of another version than this program.
pub fn skew(server: Option<&str>) -> Option<String> {
    let theirs =
        server.map_or("is too old to tell its version".to_owned(), |version| format!("is {version}"));
    (server != Some(OWN_VERSION)).then(|| {
        format!("this program is {OWN_VERSION} and the guard {theirs}, so one of them may not know a flag or a step")
    })
}

fn is_held(lease: &Value) -> bool {
    lease["spec"]["holderIdentity"].as_str().is_some_and(|holder| !holder.is_empty())
}

fn renewed_at(lease: &Value) -> Option<Timestamp> {
    lease["spec"]["renewTime"].as_str()?.parse().ok()
}
