//! `Apply`: the operator's run passes the door and succeeds, so does its migration, and every workload is rolled.

use jiff::Timestamp;

use crate::model::{Duration, Migration, MigrationState, Run, SuccessMark};

pub const NAME: &str = "Apply";

#[derive(Clone, Debug, PartialEq)]
pub struct Apply {
    pub run: Run,
    /// The operator's Successful condition when the run passed the door.
    pub success_mark: Option<SuccessMark>,
    /// Counts the door, the operator's success and each rolled workload.
    pub progress: u32,
    pub progress_at: Timestamp,
    /// It stays set while the operator tries again.
    pub migration_has_failed: bool,
}

/// Where one workload stands. The text is a sentence about it.
pub enum Pods {
    Rolled,
    Awaited(String),
    /// Rolled, but it could not be given its pod templates.
    WithoutTemplates(String),
}

pub struct Context<'a> {
    pub workloads: Vec<Pods>,
    /// The Job for the image that it brings.
    pub migration: Option<&'a Migration>,
    /// The operator's Successful condition now.
    pub success_mark: Option<SuccessMark>,
    /// The operator was refused while this waited, and has yet to be woken for a run that succeeds.
    pub owes_wake: bool,
    pub stall_timeout: Duration,
    pub now: Timestamp,
}

/// Each with what `status.steps` says.
pub enum Outcome {
    Waits(String),
    Stalled(String),
    Passed(String),
    Failed(String),
}

impl Apply {
    pub fn new(run: Run, now: Timestamp) -> Self {
        Self { run, success_mark: None, progress: 0, progress_at: now, migration_has_failed: false }
    }

    pub fn advance(&mut self, context: &Context) -> Outcome {
        let migration = |state| context.migration.filter(|job| job.state == state);
        if let Some(job) = migration(MigrationState::Failed) {
            return self.fail(job, context);
        }
        let migrating = migration(MigrationState::Running).map(|job| format!("waits for Job/{}", job.name));
        let awaited: Vec<_> = context.workloads.iter().filter_map(Pods::awaited).collect();
        let rolled = context.workloads.len() - awaited.len();
        let (progress, awaited) = match self.run {
            Run::Awaited => (0, Some("waits for the operator to start")),
            Run::Entered => (1, Some("waits for the operator to finish")),
            Run::Succeeded => (2 + rolled, migrating.as_deref().or(awaited.first().copied())),
            Run::NotNeeded => {
                (rolled, awaited.first().copied().or(context.owes_wake.then_some("wakes the operator")))
            }
        };
        let Some(awaited) = awaited else {
            return match context.workloads.iter().find_map(Pods::lacking) {
                None => Outcome::Passed("every pod is rolled".to_owned()),
                // Pod templates were all that it had to bring.
                Some(why) if self.run == Run::NotNeeded => Outcome::Failed(why.to_owned()),
                Some(why) => Outcome::Passed(why.to_owned()),
            };
        };
        let progress = u32::try_from(progress).unwrap_or(u32::MAX);
        if progress > self.progress {
            (self.progress, self.progress_at) = (progress, context.now);
        }
        if context.now < context.stall_timeout.after(self.progress_at) {
            Outcome::Waits(awaited.to_owned())
        } else {
            Outcome::Stalled(format!("has made no progress since {:.0}: {awaited}", self.progress_at))
        }
    }

    /// The operator gives up on the Job after 15 minutes, and reports success. Only one after the Job has gone counts.
    fn fail(&mut self, job: &Migration, context: &Context) -> Outcome {
        (self.run, self.progress, self.migration_has_failed) = (Run::Entered, self.progress.min(1), true);
        self.success_mark.clone_from(&context.success_mark);
        let job = format!("job/{} -n {}", job.name, job.instance.namespace);
        Outcome::Stalled(format!(
            "the database migration has failed. See why with `kubectl logs {job}`. Once that is mended, \
             `kubectl delete {job}` has the operator try again"
        ))
    }
}

impl Pods {
    fn awaited(&self) -> Option<&str> {
        if let Self::Awaited(why) = self { Some(why) } else { None }
    }

    fn lacking(&self) -> Option<&str> {
        if let Self::WithoutTemplates(why) = self { Some(why) } else { None }
    }
}
