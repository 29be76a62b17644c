//! Whether the API server has a CA to trust, and the guard a certificate that lasts.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::report::Verdict;
use crate::{
    cluster::{self, Cluster, Kind},
    ops::{installation::Guard, words},
    pki,
};

/// The guard and cert-manager both renew long before that.
const NOTICE: SignedDuration = SignedDuration::from_hours(7 * 24);

pub async fn check(cluster: &Cluster, guard: &Guard, configurations: &[Value]) -> cluster::Result<Verdict> {
    let namespace = &guard.namespace;
    let fix = match guard.has_own_authority() {
        true => "a replica that runs mends this by itself, so mend the leader, and keep caBundle out of Git"
            .to_owned(),
        false => format!(
            "have it issued again; with cert-manager, see kubectl describe certificates -n {namespace}"
        ),
    };
    let hooks = configurations.iter().filter_map(|it| it["webhooks"].as_array()).flatten();
    let title = |hook: &Value| format!("the caBundle of {}", hook["name"].as_str().unwrap_or_default());
    let mut all = Vec::from_iter(hooks.map(|hook| (title(hook), decode(&hook["clientConfig"]["caBundle"]))));
    let bundles = all.clone();
    let name = guard.certificate_secret();
    if let Some(name) = name {
        let secret = cluster.api(Kind::Secret, Some(namespace)).get(name).await?.unwrap_or_default();
        all.push((format!("the Secret {name}"), decode(&secret["data"]["tls.crt"])));
    }
    let Some((expiry, what)) = all.iter().map(|(what, pem)| (pki::expiry(pem), what)).min() else {
        return Ok(Verdict::unknown("there is no webhook, and its certificate is in no Secret"));
    };
    let authority = all.last().filter(|_| guard.has_own_authority()).map(|(_, pem)| pem.trim());
    let stranger = bundles.iter().find(|(_, bundle)| authority.is_some_and(|own| !bundle.contains(own)));
    let now = Timestamp::now();
    Ok(match expiry {
        None => Verdict::fault(format!("{what} holds no certificate"), fix),
        Some(end) if end.duration_since(now) < NOTICE => {
            let verb = if end < now { "expired" } else { "expires" };
            Verdict::fault(format!("the certificate in {what} {verb} on {}", words::moment(end)), fix)
        }
        Some(_) if let Some((bundle, _)) = stranger => {
            Verdict::fault(format!("{bundle} lacks the guard's CA"), fix)
        }
        Some(_) if name.is_none() => {
            Verdict::unknown("the CA is valid, but the files in --cert-dir are from no Secret")
        }
        Some(end) => Verdict::fine(format!("valid until {}", words::moment(end))),
    })
}

fn decode(stored: &Value) -> String {
    String::from_utf8_lossy(&BASE64_STANDARD.decode(stored.as_str().unwrap_or_default()).unwrap_or_default())
        .into_owned()
}
