//! `--wait`: follows approved rollouts, or a rollback, to their end.

mod display;
pub(super) mod progress;

use std::{collections::BTreeMap, time::Instant};

use indicatif::MultiProgress;

pub use self::progress::Followed;
use self::{display::Display, progress::Progress};
use super::{Declined, Target, checklist, trouble::Trouble, words};
use crate::{
    cluster::{self, Cluster},
    model::{AwxRollout, Duration, InstanceKey, printable},
};

const POLL_INTERVAL: std::time::Duration = std::time::Duration::from_secs(1);

/// A look for trouble takes some requests, so it is taken less often, and only at the first few that roll.
const TROUBLE_INTERVAL: std::time::Duration = std::time::Duration::from_secs(10);
const LOOKS_FOR_TROUBLE: usize = 5;

type Open = Vec<(Followed, Display)>;

/// Ends when all are complete, or as soon as one fails: the others may be waiting behind it.
pub async fn follow(cluster: &Cluster, followed: Vec<Followed>, timeout: Duration) -> anyhow::Result<()> {
    let screen = MultiProgress::new();
    let with_display = |followed: Followed| {
        let display = Display::new(followed.key.clone(), &screen);
        (followed, display)
    };
    let mut open: Open = followed.into_iter().map(with_display).collect();
    let (start, mut last_look) = (Instant::now(), Instant::now());
    while !open.is_empty() {
        match read(cluster, &open).await {
            Ok(rollouts) => {
                open = match advance(open, &rollouts) {
                    Ok(going_on) => going_on,
                    Err((key, failure)) => return Err(with_causes(cluster, &key, failure).await.into()),
                };
                if last_look.elapsed() >= TROUBLE_INTERVAL {
                    let rolls = |key: &InstanceKey| {
                        let status = rollouts.get(key).and_then(|rollout| rollout.status.as_ref());
                        status.is_some_and(|status| status.rolling.is_some() || status.rollback.is_some())
                    };
                    for (followed, display) in
                        open.iter_mut().filter(|(it, _)| rolls(&it.key)).take(LOOKS_FOR_TROUBLE)
                    {
                        display.show_trouble(trouble(cluster, &followed.key).await);
                    }
                    last_look = Instant::now();
                }
            }
            // An API server that is away for a moment does not end a rollout.
            Err(error) if !error.is_forbidden() => {
                open.iter_mut().take(1).for_each(|(_, display)| {
                    display.show_wait(format!("the API server: {error}"), &[], None)
                });
            }
            Err(error) => return Err(error.into()),
        }
        let Some((first, display)) = open.first() else { break };
        if !timeout.is_zero() && start.elapsed().as_secs() >= timeout.as_secs().unsigned_abs() {
            let (key, what) = (&first.key, words::in_local_time(&display.awaited));
            let message = format!("gave up after {timeout}; the approval stands. {key} waits for {what}");
            return Err(with_causes(cluster, key, message).await.into());
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

/// One request, however many are followed.
async fn read(cluster: &Cluster, open: &Open) -> cluster::Result<BTreeMap<InstanceKey, AwxRollout>> {
    let mut namespaces = open.iter().map(|(followed, _)| followed.key.namespace.as_str());
    let common = namespaces.next().filter(|first| namespaces.all(|other| other == *first));
    cluster.rollouts(common).await
}

/// Returns those that go on, or the first that has failed.
fn advance(open: Open, rollouts: &BTreeMap<InstanceKey, AwxRollout>) -> Result<Open, (InstanceKey, String)> {
    let mut going_on = Vec::new();
    for (mut followed, mut display) in open {
        let rollout = rollouts.get(&followed.key);
        let (progress, steps) = (followed.look(rollout), followed.steps(rollout));
        let (key, id) = (&followed.key, &followed.id);
        match progress {
            Progress::Waiting(what) => {
                display.show_wait(
                    what,
                    steps,
                    rollout.and_then(|it| checklist::drain_of(it.status.as_ref()?)),
                );
                going_on.push((followed, display));
            }
            Progress::Completed => display.show_end(steps, Some(format!("{key} completed: {id}"))),
            Progress::Failed(reason) => {
                display.show_end(steps, None);
                return Err((key.clone(), format!("{key}: {id} {}", words::in_local_time(&reason))));
            }
        }
    }
    Ok(going_on)
}

async fn with_causes(cluster: &Cluster, key: &InstanceKey, failure: String) -> Declined {
    let causes = trouble(cluster, key).await.causes;
    let causes = String::from_iter(causes.iter().map(|cause| format!("\n{}", printable(&cause.text))));
    Declined(format!("{failure}{causes}\nSee: {}", words::command("status", key, "")))
}

async fn trouble(cluster: &Cluster, key: &InstanceKey) -> Trouble {
    match Target::named(cluster, key).await {
        Ok(target) => Trouble::find(cluster, &target).await,
        Err(_) => Trouble::default(),
    }
}
