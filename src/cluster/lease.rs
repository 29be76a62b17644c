//! Leader election on a Lease, with client-go's timings.
//!
//! Clocks are never compared: a Lease has expired when this process has seen it unchanged for its duration.

use std::{
    hash::{BuildHasher, RandomState},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{Api, Client, api::PostParams};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;

use crate::model::annotation;

const NAME: &str = "awx-guard";
/// The holder while `awx-guard uninstall` keeps the controller stopped. It answers no review.
pub const UNINSTALL: &str = "awx-guard-uninstall";
/// How long the others wait for a leader that has gone quiet.
const DURATION_SECONDS: u16 = 15;
/// How long a leader works on without a renewal. Shorter, so that it has stopped before another starts.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const INTERVAL: Duration = Duration::from_secs(2);
/// Leaves time for a second try before the deadline, when a connection hangs.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

/// The version of the replica that holds a Lease. One that does not write it leaves its predecessor's there.
pub fn leaders_version(lease: &serde_json::Value) -> Option<&str> {
    let (version, writer) =
        lease["metadata"]["annotations"][annotation::VERSION].as_str()?.split_once(' ')?;
    (lease["spec"]["holderIdentity"] == writer).then_some(version)
}

/// Whether another replica holds the Lease. One that has expired or been released is held by nobody.
#[derive(Default)]
pub struct Rivalry {
    /// False until the first look, so that a new replica does not take an old one's place before it knows.
    is_alone: AtomicBool,
}

impl Rivalry {
    pub fn is_led_by_another(&self) -> bool {
        !self.is_alone.load(Relaxed)
    }
}

/// Runs `work()` whenever this process holds the Lease in `namespace`, and drops it when the Lease is lost.
/// While `may_lead` is false it gives the Lease up, and only looks at it.
///
/// Returns `None` on `shutdown`, or the work's result if it ends by itself, and releases the Lease first.
pub async fn lead<F: Future>(
    client: Client,
    namespace: &str,
    mut may_lead: watch::Receiver<bool>,
    rivalry: &Rivalry,
    shutdown: &CancellationToken,
    mut work: impl FnMut() -> F,
) -> Option<F::Output> {
    let mut candidate = Candidate::new(Api::namespaced(client, namespace), rivalry);
    let terms = async {
        loop {
            tokio::select! {
                biased;
                () = becomes(&mut may_lead, true) => {}
                () = candidate.stand_by() => {}
            }
            tokio::select! {
                biased;
                () = becomes(&mut may_lead, false) => tracing::warn!("not standing for the Lease for now"),
                output = candidate.stand(&mut work) => return output,
            }
        }
    };
    let output = shutdown.run_until_cancelled(terms).await;
    if !matches!(timeout(REQUEST_TIMEOUT, candidate.release()).await, Ok(Ok(()))) {
        tracing::warn!("cannot release the Lease; it will expire");
    }
    output
}

async fn becomes(flag: &mut watch::Receiver<bool>, value: bool) {
    // Without a sender it never changes again.
    if flag.wait_for(|now| *now == value).await.is_err() {
        std::future::pending().await
    }
}

struct Candidate<'a> {
    rivalry: &'a Rivalry,
    leases: Api<Lease>,
    identity: String,
    /// The Lease as last seen in another's hands, and since when it has looked so.
    rival: Option<(LeaseSpec, Instant)>,
}

enum Attempt {
    /// Ours, counted from before the request was sent.
    Held(Instant),
    Taken,
    Failed,
}

impl<'a> Candidate<'a> {
    fn new(leases: Api<Lease>, rivalry: &'a Rivalry) -> Self {
        // The suffix tells a restarted container, or a second pod on the host's network, from this one.
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| NAME.to_owned());
        Self {
            rivalry,
            leases,
            identity: format!("{host}_{:016x}", RandomState::new().hash_one(())),
            rival: None,
        }
    }

    /// Leads whenever it can, until the work ends by itself.
    async fn stand<F: Future>(&mut self, work: &mut impl FnMut() -> F) -> F::Output {
        loop {
            let acquired = self.acquire().await;
            tracing::info!(identity = self.identity, "leading");
            tokio::select! {
                biased;
                () = self.keep(acquired) => tracing::warn!("lost the Lease; no longer leading"),
                output = work() => return output,
            }
        }
    }

    /// Follows who holds the Lease, for ever, and leaves it to them.
    async fn stand_by(&mut self) {
        loop {
            if !matches!(timeout(REQUEST_TIMEOUT, self.release()).await, Ok(Ok(()))) {
                tracing::warn!("cannot read or release the Lease");
            }
            self.report_rival();
            sleep(INTERVAL).await;
        }
    }

    fn report_rival(&self) {
        let is_replica = |(spec, _): &(LeaseSpec, _)| spec.holder_identity.as_deref() != Some(UNINSTALL);
        let is_led = self.rival_is_alive() && self.rival.as_ref().is_some_and(is_replica);
        self.rivalry.is_alone.store(!is_led, Relaxed);
    }

    async fn acquire(&mut self) -> Instant {
        loop {
            if let Attempt::Held(since) = self.attempt().await {
                return since;
            }
            sleep(INTERVAL).await;
        }
    }

    /// Renews the Lease, and returns when it is lost.
    async fn keep(&mut self, mut renewed: Instant) {
        loop {
            let next = async {
                sleep(INTERVAL).await;
                self.attempt().await
            };
            match timeout_at(renewed + RENEW_DEADLINE, next).await {
                Ok(Attempt::Held(since)) => renewed = since,
                Ok(Attempt::Failed) => {}
                Ok(Attempt::Taken) | Err(_) => return,
            }
        }
    }

    async fn attempt(&mut self) -> Attempt {
        let started = Instant::now();
        let claimed = timeout(REQUEST_TIMEOUT, self.claim()).await;
        self.report_rival();
        let error = match claimed {
            Ok(Ok(true)) => return Attempt::Held(started),
            Ok(Ok(false)) => return Attempt::Taken,
            // Another's write came first. The next look shows whose.
            Ok(Err(kube::Error::Api(status))) if status.code == 409 => return Attempt::Failed,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the API server does not answer".to_owned(),
        };
        tracing::warn!(error, "cannot read or write the Lease");
        Attempt::Failed
    }

    /// Takes or renews the Lease, unless another holds it. The write fails if the Lease changed since the read.
    async fn claim(&mut self) -> kube::Result<bool> {
        let stored = self.leases.get_opt(NAME).await?;
        let exists = stored.is_some();
        let mut lease = stored.unwrap_or_default();
        let spec = lease.spec.get_or_insert_default();
        // A deleted Lease frees nothing: its holder may be working still.
        if exists {
            self.observe(spec);
        }
        if self.rival_is_alive() {
            return Ok(false);
        }

        let now = Some(MicroTime(Timestamp::now()));
        if !self.holds(spec) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(DURATION_SECONDS.into());
        let version = format!("{} {}", env!("CARGO_PKG_VERSION"), self.identity);
        lease.metadata.annotations.get_or_insert_default().insert(annotation::VERSION.to_owned(), version);
        if exists {
            self.leases.replace(NAME, &PostParams::default(), &lease).await?;
        } else {
            lease.metadata.name = Some(NAME.to_owned());
            self.leases.create(&PostParams::default(), &lease).await?;
        }
        Ok(true)
    }

    fn observe(&mut self, spec: &LeaseSpec) {
        if self.holds(spec) || spec.holder_identity.as_deref().is_none_or(str::is_empty) {
            self.rival = None;
        } else if self.rival.as_ref().is_none_or(|(seen, _)| seen != spec) {
            self.rival = Some((spec.clone(), Instant::now()));
        }
    }

    fn rival_is_alive(&self) -> bool {
        self.rival.as_ref().is_some_and(|(spec, since)| {
            let seconds = spec.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok());
            since.elapsed() < Duration::from_secs(seconds.unwrap_or(DURATION_SECONDS).into())
        })
    }

    fn holds(&self, spec: &LeaseSpec) -> bool {
        spec.holder_identity.as_ref() == Some(&self.identity)
    }

    /// Lets the next replica take over without waiting.
    async fn release(&mut self) -> kube::Result<()> {
        let Some(mut lease) = self.leases.get_opt(NAME).await? else { return Ok(()) };
        let spec = lease.spec.get_or_insert_default();
        self.observe(spec);
        if self.holds(spec) {
            spec.holder_identity = None;
            self.leases.replace(NAME, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }
}
