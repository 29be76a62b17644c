//! Phrases and layouts that the commands share.

use std::sync::LazyLock;

use comfy_table::{Table, presets};
use jiff::{Timestamp, tz::TimeZone};
use regex_lite::{Captures, Regex};

use crate::{
    model::{
        Drain, DrainStage, Duration, Frozen, InstanceKey, Pending, Rolling, RolloutStatus, Run, StepState,
        StepStatus, WaitReason, printable,
    },
    policy::Settings,
    rollout,
};

/// A command to paste, and what it does.
pub type Offer = (String, &'static str);

/// A command line for one instance, ready to paste.
pub fn command(verb: &str, key: &InstanceKey, flags: &str) -> String {
    format!("awx-guard {verb} {} -n {} {flags}", key.name, key.namespace).trim_end().to_owned()
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// In the user's time zone.
pub fn moment(time: Timestamp) -> String {
    time.to_zoned(TimeZone::system()).strftime("%a %Y-%m-%d %H:%M %Z").to_string()
}

/// To the second, and with its day unless that is today.
pub fn clock(time: Timestamp, now: Timestamp) -> String {
    let [time, now] = [time, now].map(|it| it.to_zoned(TimeZone::system()));
    time.strftime(if time.date() == now.date() { "%H:%M:%S" } else { "%Y-%m-%d %H:%M:%S" }).to_string()
}

/// A message of the guard's, with each of its times as a [`moment`].
pub fn in_local_time(message: &str) -> String {
    static TIME: LazyLock<Result<Regex, regex_lite::Error>> =
        LazyLock::new(|| Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z"));
    let local = |found: &Captures| found[0].parse().map_or_else(|_| found[0].to_owned(), moment);
    TIME.as_ref().map_or(message.into(), |time| time.replace_all(message, local)).into_owned()
}

/// When a freeze ends, and whose it is.
pub fn thaw(frozen: &Frozen) -> String {
    format!("until {}, by {}", moment(frozen.until), frozen.title())
}

/// The next window, unless it is the end of the freeze that is shown beside it.
pub fn window_beside(next_window: Option<Timestamp>, freeze: Option<&Frozen>) -> Option<Timestamp> {
    next_window.filter(|time| freeze.is_none_or(|frozen| frozen.until != *time))
}

/// The two largest units, as kubectl writes an age.
pub fn span(start: Timestamp, end: Timestamp) -> String {
    let seconds = Duration::between(start, end).as_secs();
    let two = |(large, large_unit), (small, small_unit)| match seconds % large / small {
        0 => format!("{}{large_unit}", seconds / large),
        rest => format!("{}{large_unit}{rest}{small_unit}", seconds / large),
    };
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => two((60, 'm'), (1, 's')),
        3600..86400 => two((3600, 'h'), (60, 'm')),
        _ => two((86400, 'd'), (3600, 'h')),
    }
}

/// What a pending rollout waits for, in a word or two.
pub fn awaited(pending: &Pending) -> &str {
    match pending.reason {
        _ if pending.has_unlisted_reason() => &pending.waits_for,
        WaitReason::Approval => "approval",
        WaitReason::InvalidPolicy => "a valid policy",
        WaitReason::Order => "earlier wave",
        WaitReason::Soak => "soak",
        WaitReason::Window => "window",
        WaitReason::Slot => "free slot",
        WaitReason::EarlierRollout => "earlier rollout",
        WaitReason::DrainCheck => "drain check",
        WaitReason::Jobs => "jobs",
    }
}

/// The same in full, to follow "waits for".
pub fn wait(pending: &Pending) -> String {
    pending
        .message
        .strip_prefix("waits for ")
        .map_or_else(|| format!("{}: {}", awaited(pending), pending.message), str::to_owned)
}

/// What a released rollout waits for.
pub fn next_stage(rolling: &Rolling, status: &RolloutStatus) -> &'static str {
    match rolling.run {
        _ if rollout::is_verifying(status) => "verification",
        Run::Awaited => "the operator to start",
        Run::Entered => "the operator to finish",
        Run::NotNeeded | Run::Succeeded => "pods to be ready",
    }
}

/// The step that runs, or has failed.
pub fn open_step(status: &RolloutStatus) -> Option<&StepStatus> {
    status.steps.iter().find(|step| matches!(step.state, StepState::Running | StepState::Failed))
}

/// What a drain does for the instance, if it has one.
pub fn drain(settings: &Settings) -> Option<String> {
    let what = if settings.drains_restarts() { "a restart of the task pods" } else { "an upgrade" };
    Some(format!("{what} waits up to {} for jobs", settings.drain_timeout()?))
}

/// Jobs left and time left, while a drain waits.
pub fn jobs_left(drain: &Drain, now: Timestamp) -> Option<String> {
    let jobs = drain.jobs.map_or_else(|| "unknown jobs".to_owned(), |jobs| count(jobs, "job"));
    (drain.stage == DrainStage::Waiting).then(|| format!("{jobs}, {} left", span(now, drain.deadline)))
}

/// Aligns cells as kubectl does.
pub fn columns<Row: IntoIterator<Item: AsRef<str>>>(rows: impl IntoIterator<Item = Row>) -> Vec<String> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    for row in rows {
        table.add_row(row.into_iter().map(|cell| printable(cell.as_ref()).into_owned()));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 3));
    }
    table.lines().map(|line| line.trim_end().to_owned()).collect()
}
