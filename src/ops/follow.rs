//! `--wait`: follows approved rollouts, or a rollback, to their end.

use std::{collections::BTreeMap, time::Instant};

use indicatif::{MultiProgress, ProgressBar};
use jiff::Timestamp;

use super::{Declined, announce, say, words};
use crate::{
    cluster::Cluster,
    model::{
        AwxRollout, Duration, InstanceKey, PastRollout, RollbackRequest, RolloutId, RolloutResult,
        RolloutStatus, StepState, Stored, WaitReason, printable,
    },
    rollout::{self, rollback::RESTORE},
};

const POLL_INTERVAL: std::time::Duration = std::time::Duration::from_secs(1);
const SPINNER_INTERVAL: std::time::Duration = std::time::Duration::from_millis(120);

/// One approved rollout.
#[derive(Debug)]
pub struct Followed {
    key: InstanceKey,
    id: RolloutId,
    /// A cancelled rollout keeps its id, so the history may hold that from before.
    ended_before: Option<PastRollout>,
    /// What was pending when an id was approved ahead of its write, for as long as that id has not shown up.
    pending_before: Option<RolloutId>,
    has_shown_up: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Progress {
    /// What it waits for, and a detail that changes too often to be worth a line of a log.
    Waiting(String, Option<String>),
    /// With a line for each step that was skipped, and for a restore.
    Completed(Vec<String>),
    Failed(String),
}

impl Followed {
    /// `stored` is the instance before the approval.
    pub(super) fn new(stored: &Stored, id: RolloutId) -> Self {
        let status = stored.status();
        let pending = status.and_then(|status| Some(status.pending.as_ref()?.id.clone()));
        Self {
            key: stored.awx.key(),
            ended_before: status.and_then(|status| last_end(status, &id)).cloned(),
            has_shown_up: pending.as_ref() == Some(&id),
            pending_before: pending,
            id,
        }
    }

    pub(super) fn look(&mut self, rollout: Option<&AwxRollout>, now: Timestamp) -> Progress {
        let failed = |reason: &str| Progress::Failed(reason.to_owned());
        let waiting = |what: &str| Progress::Waiting(what.to_owned(), None);
        let Some(rollout) = rollout else { return failed("is gone: its AWXRollout was deleted") };
        let Some(status) = &rollout.status else { return waiting("awx-guard") };
        let is_behind = status.observed_generation < rollout.metadata.generation;
        if let Some(end) = last_end(status, &self.id).filter(|end| Some(*end) != self.ended_before.as_ref()) {
            return match &end.result {
                RolloutResult::Completed => {
                    let remarks = end.steps.iter().filter_map(|step| match step.state {
                        StepState::Skipped => Some(format!("{} was skipped: {}", step.name, step.message)),
                        _ => (step.name == RESTORE).then(|| format!("{RESTORE}: {}", step.message)),
                    });
                    Progress::Completed(remarks.collect())
                }
                RolloutResult::Cancelled => {
                    match end.steps.iter().find(|step| step.state == StepState::Failed) {
                        Some(step) => failed(&format!("was cancelled, as {}", step.failure())),
                        None => failed("was cancelled"),
                    }
                }
                RolloutResult::Other(result) => failed(&format!("has ended as {result}")),
                RolloutResult::Superseded => failed("was superseded by a later rollout"),
            };
        }
        if let Some(rollback) = status.unreleased_rollback() {
            return match (words::open_step(status), status.failed_step()) {
                _ if rollback.id != self.id => waiting(&format!("rollback {}", rollback.id)),
                (_, Some(step)) if !is_behind => failed(&format!("has stalled. {}", step.failure())),
                (Some(step), _) => waiting(&format!("{}: {}", step.name, step.message)),
                (None, _) => waiting("its next step"),
            };
        }
        if let Some(rolling) = status.rolling.as_ref().filter(|rolling| rolling.id == self.id) {
            self.has_shown_up = true;
            let stage = words::next_stage(rolling, status);
            let step = status.steps.iter().find(|step| step.state == StepState::Running);
            return match step.filter(|_| rollout::is_verifying(status)) {
                // The approval may be what ends the stall.
                _ if rolling.stalled && is_behind => waiting("awx-guard to see the approval"),
                _ if rolling.stalled => {
                    let failure = status.failed_step().map(|step| format!(". {}", step.failure()));
                    let back = status
                        .open_way_back()
                        .map(|_| format!("\nTo go back: {}", words::command("rollback", &self.key, "")));
                    let [failure, back] = [failure, back].map(Option::unwrap_or_default);
                    failed(&format!("has stalled, waiting for {stage}{failure}{back}"))
                }
                Some(step) => waiting(&format!("{stage}: {}", step.message)),
                None => waiting(stage),
            };
        }
        if rollout.spec.cancellation.as_ref().is_some_and(|cancellation| cancellation.id == self.id) {
            return failed("was cancelled");
        }
        let request = rollout.spec.rollback.as_ref().map(RollbackRequest::rollout_id);
        if request.as_ref() == Some(&self.id) && status.answered_rollback != request {
            return waiting("awx-guard to see the request");
        }
        if is_behind {
            return waiting("awx-guard to see the approval");
        }
        match &status.pending {
            Some(pending) if pending.id == self.id => {
                self.has_shown_up = true;
                match (pending.reason, &status.drain) {
                    _ if let Some(step) = status.failed_before_the_door() => {
                        failed(&format!("stays held. {}", step.failure()))
                    }
                    (WaitReason::Approval, _) => failed("is no longer approved"),
                    (WaitReason::Jobs, Some(drain)) => {
                        let jobs =
                            drain.jobs.map_or_else(|| "jobs".to_owned(), |jobs| words::count(jobs, "job"));
                        let error =
                            drain.error.as_ref().map(|error| format!(" ({error})")).unwrap_or_default();
                        Progress::Waiting(
                            jobs + &error,
                            Some(format!("{} left", words::span(now, drain.deadline))),
                        )
                    }
                    _ => waiting(&format!("{}: {}", words::awaited(pending), pending.message)),
                }
            }
            Some(other) if self.has_shown_up || Some(&other.id) != self.pending_before.as_ref() => {
                failed(&format!("was not released: {} is pending in its place", other.id))
            }
            None if self.has_shown_up => failed("was not released: it is no longer pending"),
            _ => waiting("the write that it names"),
        }
    }
}

fn last_end<'a>(status: &'a RolloutStatus, id: &RolloutId) -> Option<&'a PastRollout> {
    status.history.iter().find(|past| past.id == *id)
}

/// A spinner on a terminal; otherwise a line whenever the state changes.
struct Display {
    spinner: ProgressBar,
    last: String,
}

impl Display {
    fn show(&mut self, key: &InstanceKey, what: String, detail: Option<String>) {
        let line = format!("{key} waits for {what}{}", detail.map(|d| format!(", {d}")).unwrap_or_default());
        if !self.spinner.is_hidden() {
            self.spinner.set_message(printable(&line).into_owned());
        } else if self.last != what {
            say(line);
        }
        self.last = what;
    }
}

/// Ends when all are complete, or as soon as one fails: the others may be waiting behind it.
pub async fn follow(cluster: &Cluster, followed: Vec<Followed>, timeout: Duration) -> anyhow::Result<()> {
    let spinners = MultiProgress::new();
    let with_display = |followed| {
        let spinner = spinners.add(ProgressBar::new_spinner());
        spinner.enable_steady_tick(SPINNER_INTERVAL);
        (followed, Display { spinner, last: String::new() })
    };
    let mut open: Vec<(Followed, Display)> = followed.into_iter().map(with_display).collect();
    let start = Instant::now();
    while let Some((first, _)) = open.first() {
        let mut unanswered = None;
        let key = first.key.clone();
        match read(cluster, &open).await {
            Ok(rollouts) => open = advance(open, &rollouts, &spinners)?,
            // An API server that is away for a moment does not end a rollout.
            Err(error) if !error.is_forbidden() => unanswered = Some(error),
            Err(error) => return Err(error.into()),
        }
        if let Some((error, (_, display))) = unanswered.zip(open.first_mut()) {
            display.show(&key, format!("the API server: {error}"), None);
        }
        let Some((first, display)) = open.first() else { break };
        if !timeout.is_zero() && start.elapsed().as_secs() >= timeout.as_secs().unsigned_abs() {
            let (key, what) = (&first.key, &display.last);
            return Err(Declined(format!(
                "gave up after {timeout}; the approval stands. {key} waits for {what}"
            ))
            .into());
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

/// One request, however many are followed.
async fn read(
    cluster: &Cluster,
    open: &[(Followed, Display)],
) -> crate::cluster::Result<BTreeMap<InstanceKey, AwxRollout>> {
    let mut namespaces = open.iter().map(|(followed, _)| followed.key.namespace.as_str());
    let common = namespaces.next().filter(|first| namespaces.all(|other| other == *first));
    cluster.rollouts(common).await
}

/// Returns those that go on.
fn advance(
    open: Vec<(Followed, Display)>,
    rollouts: &BTreeMap<InstanceKey, AwxRollout>,
    spinners: &MultiProgress,
) -> Result<Vec<(Followed, Display)>, Declined> {
    let mut going_on = Vec::new();
    for (mut followed, mut display) in open {
        let progress = followed.look(rollouts.get(&followed.key), Timestamp::now());
        let (key, id) = (&followed.key, &followed.id);
        match progress {
            Progress::Waiting(what, detail) => {
                display.show(key, what, detail);
                going_on.push((followed, display));
            }
            Progress::Completed(skipped) => {
                display.spinner.finish_and_clear();
                spinners.suspend(|| announce(&format!("{key} completed: {id}"), &skipped, false));
            }
            Progress::Failed(reason) => {
                return Err(Declined(format!(
                    "{key}: {id} {reason}\nSee: {}",
                    words::command("status", key, "")
                )));
            }
        }
    }
    Ok(going_on)
}
