//! `Verify`: after an upgrade AWX must answer with the new version, on the same database, with a live node for
//! each task pod, and then run `verifyJobTemplate`. The operator reports success without any of that.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    checks,
    step::{Context, Outcome, Place, Prepared, Step, Work},
};
use crate::{
    model::{
        AwxJob, InstallUuid, InstanceKey, JobId, JobStatus, Notice, NoticeReason, Ping, Stored, TemplateId,
        WaitReason, WayBack, image_version, printable,
    },
    rollout::undo::Undo,
};

/// Before an upgrade. One request that fails must not turn the step off.
const TRIES: u32 = 3;

/// Empty until the rollout has its turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VerifyStep(pub Option<Verification>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "stage")]
pub enum Verification {
    /// Before the upgrade, until AWX has answered.
    Asking(Asking),
    /// While the upgrade is applied.
    Noted {
        before: Before,
        job: TestJob,
    },
    Checking(Checking),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Asking {
    /// A job template that must be fit to launch.
    pub template: Option<String>,
    failed_tries: u32,
    problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Before {
    install_uuid: InstallUuid,
    /// The image's tag looked like a version and was not AWX's, so the next one's says nothing either.
    has_own_tags: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checking {
    before: Before,
    /// The tag or digest of the image that the web pods run.
    image_version: Option<String>,
    pub job: TestJob,
    pub last_look: Look,
    /// When the time to a stall began. It does not run while the job waits in AWX's queue.
    since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Look {
    /// It may still come right.
    Problem(String),
    OtherDatabase(InstallUuid),
    Healthy,
}

/// The job of `verifyJobTemplate`. It is launched at most once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TestJob {
    NotWanted,
    Wanted(String),
    /// Stored before the request. Whoever finds this cannot know whether that was sent.
    Launching(Launch),
    /// It was looked for after that, and is not there.
    Missing(Launch),
    Refused(String),
    Launched(AwxJob),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub template: TemplateId,
    pub after: JobId,
}

impl Step for VerifyStep {
    fn name(&self) -> &'static str {
        "Verify"
    }

    fn place(&self) -> Place {
        Place::AfterPods
    }

    /// Whatever replaces an upgrade that was not verified has to be, in its place.
    fn is_needed(&self, context: &Context) -> bool {
        context.is_upgrade || self.0.is_some()
    }

    fn prepare(&mut self, context: &Context, notices: &mut Vec<Notice>) -> Prepared {
        let (prepared, next) = match self.0.take().unwrap_or(Verification::Asking(Asking::default())) {
            Verification::Asking(mut asking) => {
                (asking.prepare(context, notices), Verification::Asking(asking))
            }
            // After a repair the pods are rolled once more.
            Verification::Checking(Checking { before, job, .. }) | Verification::Noted { before, job } => {
                (Prepared::Ready, Verification::Noted { before, job })
            }
        };
        self.0 = Some(next).filter(|_| !matches!(prepared, Prepared::Skipped(_)));
        prepared
    }

    fn conclude(&mut self, context: &Context) -> Outcome {
        if is_waived(context) {
            return Outcome::Skipped("approved with --no-verify".to_owned());
        }
        let mut checking = match self.0.take() {
            Some(Verification::Checking(checking)) => checking,
            Some(Verification::Noted { before, job }) => {
                let image_version = context.stored.web_image_version().map(str::to_owned);
                Checking { before, image_version, job, last_look: not_yet(), since: None }
            }
            Some(Verification::Asking(asking)) => return Outcome::Skipped(asking.why_skipped()),
            None => return Outcome::Skipped(Asking::default().why_skipped()),
        };
        let outcome = checking.conclude(context);
        self.0 = Some(Verification::Checking(checking));
        outcome
    }

    fn work(&self) -> Work {
        match &self.0 {
            Some(Verification::Asking(asking)) if asking.failed_tries >= TRIES => Work::Failing,
            Some(Verification::Asking(_) | Verification::Checking(_)) => Work::Due,
            Some(Verification::Noted { .. }) | None => Work::None,
        }
    }

    fn give_up(&mut self) -> Option<Undo> {
        self.0 = None;
        None
    }

    /// Asked again after a failed upgrade, AWX would vouch for the empty database that it runs on by then.
    fn hand_on(&mut self) {
        self.0 = match self.0.take() {
            Some(Verification::Checking(Checking { before, .. }) | Verification::Noted { before, .. }) => {
                Some(Verification::Noted { before, job: TestJob::NotWanted })
            }
            Some(Verification::Asking(_)) | None => None,
        };
    }
}

impl VerifyStep {
    /// For a rollback, which must bring back the database from before the upgrade.
    pub fn expecting(way_back: &WayBack) -> Self {
        let has_own_tags = has_own_tags(Some(&way_back.before.image), way_back.before.awx_version.as_deref());
        Self(way_back.install_uuid.clone().map(|install_uuid| Verification::Noted {
            before: Before { install_uuid, has_own_tags },
            job: TestJob::NotWanted,
        }))
    }

    /// The one that AWX had before the upgrade.
    pub fn install_uuid(&self) -> Option<&InstallUuid> {
        match self.0.as_ref()? {
            Verification::Noted { before, .. } | Verification::Checking(Checking { before, .. }) => {
                Some(&before.install_uuid)
            }
            Verification::Asking(_) => None,
        }
    }

    /// The database that AWX runs on, if that is not the one from before the upgrade.
    pub fn other_database(&self) -> Option<&InstallUuid> {
        match &self.0 {
            Some(Verification::Checking(Checking { last_look: Look::OtherDatabase(uuid), .. })) => Some(uuid),
            _ => None,
        }
    }
}

impl Asking {
    /// What follows from AWX's answer before the upgrade.
    pub fn answered(self, answer: Result<Ping, String>, stored: &Stored) -> Verification {
        match answer {
            Ok(Ping { install_uuid, .. }) => {
                let status = &stored.awx.status;
                let has_own_tags = has_own_tags(status.image.as_deref(), status.version.as_deref());
                Verification::Noted { before: Before { install_uuid, has_own_tags }, job: TestJob::NotWanted }
            }
            Err(problem) => {
                let failed_tries = self.failed_tries.saturating_add(1).min(TRIES);
                Verification::Asking(Self { failed_tries, problem: Some(problem), ..self })
            }
        }
    }

    fn prepare(&mut self, context: &Context, notices: &mut Vec<Notice>) -> Prepared {
        if context.is_parked {
            return Prepared::Skipped("AWX is scaled to zero".to_owned());
        }
        // A waiver skips the step only at its end, as the next approval may take it back.
        let may_wait = context.is_held && !is_waived(context);
        self.template = context.settings.verify_job_template().filter(|_| may_wait).map(str::to_owned);
        let waits =
            |message: &str| Prepared::Waits(WaitReason::DrainCheck.saying(message).shown_as(checks::NAME));
        match (&self.template, &self.problem) {
            (Some(_), Some(problem)) => {
                let message = format!("could not be verified, so it does not start: {problem}");
                context.warn_once(NoticeReason::VerifyBlocked, &message, notices);
                waits(&message)
            }
            _ if may_wait && self.failed_tries < TRIES => waits("asks AWX which database it runs on"),
            // It goes on asking for as long as a drain keeps the door shut.
            _ if context.is_held || self.failed_tries < TRIES => Prepared::Ready,
            _ => Prepared::Skipped(self.why_skipped()),
        }
    }

    fn why_skipped(&self) -> String {
        match &self.problem {
            Some(problem) => format!("AWX was out of reach before the upgrade: {problem}"),
            None => "the upgrade was over before AWX could be asked".to_owned(),
        }
    }
}

impl Checking {
    /// Takes in AWX's answer after the upgrade, and the names of the task pods at that moment.
    pub fn saw(&mut self, ping: &Ping, task_pods: &[&str], stored: &Stored) {
        // A paused Deployment no longer shows what its pods run.
        self.image_version = stored.web_image_version().map(str::to_owned).or(self.image_version.take());
        let expected =
            self.image_version.as_deref().and_then(as_version).filter(|_| !self.before.has_own_tags);
        self.last_look = if ping.install_uuid != self.before.install_uuid {
            Look::OtherDatabase(ping.install_uuid.clone())
        } else if let Some(expected) = expected.filter(|expected| *expected != ping.version) {
            Look::Problem(format!(
                "AWX answers with version {:.64}, not {expected}",
                printable(&ping.version)
            ))
        } else if task_pods.is_empty() {
            Look::Problem("AWX has no task pod".to_owned())
        } else {
            task_pods.iter().find_map(|pod| node_problem(ping, pod)).map_or(Look::Healthy, Look::Problem)
        };
    }

    /// Only an answer can take back that the database is another.
    pub fn failed(&mut self, error: String) {
        if !matches!(self.last_look, Look::OtherDatabase(_)) {
            self.last_look = Look::Problem(error);
        }
    }

    fn conclude(&mut self, context: &Context) -> Outcome {
        let accepted = context.approval.and_then(|approval| approval.accept_install_uuid.as_ref());
        if let Some(uuid) = accepted.filter(|uuid| self.last_look == Look::OtherDatabase((*uuid).clone())) {
            (self.before.install_uuid, self.last_look, self.since) = (uuid.clone(), not_yet(), None);
        }
        // From its launch on, the job counts whatever becomes of the setting.
        if matches!(self.job, TestJob::NotWanted | TestJob::Wanted(_)) {
            let template = context.settings.verify_job_template();
            self.job = template.map_or(TestJob::NotWanted, |name| TestJob::Wanted(name.to_owned()));
        }
        let InstanceKey { namespace, name } = context.stored.awx.key();
        let about = |job: &AwxJob| format!("the job {}{}", context.stored.awx.api_url(), job.path());
        let job_fails = |cause: String| {
            Outcome::Stalled(format!(
                "{cause}. A rollout launches it only once: to try again, run `awx-guard cancel {name} -n {namespace}` \
                 and approve it anew"
            ))
        };
        let (awaited, is_queued) = match (&self.last_look, &self.job) {
            (Look::OtherDatabase(uuid), _) => {
                return Outcome::Stalled(format!(
                    "AWX runs on another database, which may be empty: its install_uuid was {} and is {uuid}. Give it \
                     its data back or, if you meant this, run `awx-guard approve {name} -n {namespace} --id {}`",
                    self.before.install_uuid, context.id
                ));
            }
            (_, TestJob::Launched(job)) if job.has_failed() => {
                return job_fails(format!("{} has ended as {}", about(job), job.status));
            }
            (_, TestJob::Refused(why)) => return job_fails(format!("the job was not launched: {why}")),
            (_, TestJob::Missing(_)) => {
                return job_fails("the launch was cut off, and AWX has no job from it".to_owned());
            }
            (Look::Problem(problem), _) => (problem.clone(), false),
            (Look::Healthy, TestJob::NotWanted) => {
                return Outcome::Passed(
                    "AWX answers on the same database, with a node for each task pod".to_owned(),
                );
            }
            (Look::Healthy, TestJob::Launched(job)) if job.is_over() => {
                return Outcome::Passed(format!("{} has succeeded", about(job)));
            }
            (Look::Healthy, TestJob::Launched(job)) => {
                (format!("{} is {}", about(job), job.status), job.status == JobStatus::Pending)
            }
            (Look::Healthy, TestJob::Wanted(_) | TestJob::Launching(_)) => {
                ("the job is being launched".to_owned(), false)
            }
        };
        self.since = (!is_queued).then(|| self.since.unwrap_or(context.now));
        match self.since.filter(|since| context.now >= context.settings.stall_timeout().after(*since)) {
            None => Outcome::Waits(awaited),
            Some(since) => Outcome::Stalled(format!(
                "has not passed since {since:.0}: {awaited}. Start with `kubectl get pods -n {namespace} -l \
                 app.kubernetes.io/part-of={name}`"
            )),
        }
    }
}

fn has_own_tags(image: Option<&str>, version: Option<&str>) -> bool {
    image.and_then(image_version).and_then(as_version).zip(version).is_some_and(|(tag, real)| tag != real)
}

fn is_waived(context: &Context) -> bool {
    context.approval.is_some_and(|approval| approval.skips_verify_of(context.id))
}

fn not_yet() -> Look {
    Look::Problem("AWX has yet to be asked".to_owned())
}

/// It goes by the pod's name, as a killed pod's row keeps its capacity for three minutes.
fn node_problem(ping: &Ping, pod: &str) -> Option<String> {
    let problem = match ping.instances.iter().find(|node| node.hostname == pod) {
        None => "has not registered with AWX",
        Some(node) if node.capacity == 0 => "has no capacity in AWX",
        Some(node) if node.version != ping.version => "runs another version than the web pod",
        Some(_) if ping.control_plane().all(|member| member != pod) => "is not in controlplane",
        Some(_) => return None,
    };
    Some(format!("the task pod {pod} {problem}"))
}

/// An image's tag, if that is `X.Y.Z`.
fn as_version(image_version: &str) -> Option<&str> {
    let tag = image_version.split('@').next()?;
    semver::Version::parse(tag).is_ok_and(|version| version.pre.is_empty()).then_some(tag)
}
