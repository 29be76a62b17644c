//! The answer to one admission request: bytes, then a view, then a decision, then a response.
//!
//! What a decision needs from the cluster is gathered into a [`Fleet`] before it. What it wants stored comes
//! back in the [`Decision`].

mod account;
mod awx;
mod bare_pod;
mod crd;
mod credit;
mod database;
mod decision;
mod fit;
mod json;
mod limits;
mod memo;
mod message;
mod pins;
mod pods;
mod policy;
mod repeat;
mod request;
mod response;
mod restore;
mod rollback;
mod size;
mod templates;
mod unchecked;
mod workload;

use std::{collections::BTreeMap, sync::Arc};

pub use account::Recognition;
pub use bare_pod::Origin;
pub use credit::User;
pub use database::{Database, DatabaseSecret};
pub use decision::{Decision, Trial};
use jiff::Timestamp;
pub use memo::Memo;
pub use request::{AwxWrite, Request, Subject};
pub use response::response;
pub use restore::RestoreScene;
use serde_json::Value;
pub use unchecked::{LastSeen, unchecked};
use wildmatch::WildMatch;

use crate::{
    model::{Awx, Digest, Route, Secrets, Stored, Workload},
    policy::{Policies, Policy},
    schema::Schema,
};

/// The flags that decisions depend on.
#[derive(Clone, Debug)]
pub struct Options {
    pub mode: Mode,
    /// Empty: the operator is known by the usual names of its account.
    pub operator_users: Vec<WildMatch>,
    /// What `ipv6_disabled` gets when nothing else says.
    pub ipv6_disabled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// Refuse and change writes
    Enforce,
    /// Refuse and change no write, and say what would be done
    Warn,
}

/// As much of the fleet as one request concerns.
#[derive(Default)]
pub struct Fleet {
    pub now: Timestamp,
    pub policies: Policies,
    /// The instance that is written to, as it is before the write. For a new AWX, that AWX.
    pub stored: Option<Stored>,
    pub schema: Option<Arc<Schema>>,
    pub secrets: Option<Secrets>,
    /// For the operator's write to a pinned Deployment.
    pub database: Database,
    /// For a write to the CRD: every instance.
    pub awxs: Vec<Arc<Awx>>,
    /// For a write to a policy: every instance, if they are known.
    pub members: Option<Vec<Stored>>,
    /// For a write to an AWXRestore, once it has been read.
    pub restore: Option<RestoreScene>,
    /// For a change of pod templates: instances to try them on.
    pub samples: Vec<Sample>,
    /// What the API server said of each [`Decision::untried`] template, by its digest.
    pub dry_runs: BTreeMap<Digest, Trial>,
    /// For a request for a rollback: whether its sender has the verb, once the API server has been asked.
    pub may_roll_back: Option<bool>,
    /// Without one, nothing else would act on an approval, so it takes effect at once.
    pub has_controller: bool,
    pub memo: Memo,
}

/// An instance with its workloads in full.
pub struct Sample {
    pub stored: Stored,
    pub workloads: Vec<(Workload, Value)>,
}

impl Sample {
    /// The instances to try a policy's templates on. They are alike enough that a few find nearly every mistake.
    pub fn choose(policy: &Policy, all: impl Iterator<Item = Stored>) -> impl Iterator<Item = Stored> {
        let count = if policy.spec.pod_templates.is_some() { 3 } else { 0 };
        all.filter(|stored| {
            !stored.workloads.is_empty() && policy.selects(&stored.awx, &stored.namespace_labels)
        })
        .take(count)
    }
}

pub fn decide(route: Route, request: &Request, fleet: &Fleet, options: &Options) -> Decision {
    Context { request, fleet, options, is_unchecked: false }.decide(route)
}

/// Whether the write starts a run of the operator, and so must be judged on the stored AWX. The API server first tries
/// a patch on the copy in its own cache, and what the door records of that try outlasts it.
pub fn is_door(request: &Request, fleet: &Fleet, options: &Options) -> bool {
    let context = Context { request, fleet, options, is_unchecked: false };
    matches!(&request.subject, Subject::Awx(write) if context.is_door(write))
}

/// Whether a rollout is released, or a run has passed the door.
fn is_rolling(stored: &Stored) -> bool {
    stored.status().is_some_and(|status| status.rolling.is_some()) || stored.new_door_pass().is_some()
}

struct Context<'a> {
    request: &'a Request<'a>,
    fleet: &'a Fleet,
    options: &'a Options,
    /// Whether `fleet` is from caches of any age, and no live read will follow.
    is_unchecked: bool,
}

impl Context<'_> {
    fn decide(&self, route: Route) -> Decision {
        let (subject, fleet) = (&self.request.subject, self.fleet);
        let mut decision = match (subject, route) {
            (Subject::Awx(write), Route::Mutate) => {
                let mut decision = awx::mutate(write, self);
                credit::on_awx(&write.objects, &self.request.user, &mut decision);
                decision
            }
            (Subject::Awx(write), Route::Validate) => awx::validate(write, self),
            (Subject::Workload(write), Route::Mutate) => {
                database::note(write, self, pods::mutate(write, self))
            }
            (Subject::Workload(write), Route::Validate) => {
                rollback::refuse_start(write, self).unwrap_or_else(|| pins::validate(write, self))
            }
            (Subject::Crd(write), Route::Mutate) => crd::mutate(write, fleet),
            (Subject::Crd(write), Route::Validate) => crd::validate(write, fleet),
            (Subject::Policy(write), Route::Mutate) => credit::on_policy(write, &self.request.user),
            (Subject::Policy(write), Route::Validate) => policy::validate(write, fleet),
            (Subject::Restore(write), Route::Validate) => restore::validate(write, self),
            (Subject::Pod(pod), Route::Mutate) => bare_pod::mutate(pod, fleet),
            (Subject::Rollout(write), Route::Mutate) => credit::mutate(write),
            (Subject::Rollout(write), Route::Validate) => credit::validate(write, self),
            (Subject::ScaleUp(write), Route::Validate) => rollback::validate_scale(write, self),
            (Subject::Restore(_) | Subject::ScaleUp(_), Route::Mutate)
            | (Subject::Pod(_), Route::Validate)
            | (Subject::Exempt, _) => Decision::routine(),
        };
        // During a rollout even an empty patch must bring the overlay, which the cached AWX may not have yet.
        if matches!(subject, Subject::Workload(_)) && fleet.stored.as_ref().is_some_and(is_rolling) {
            decision.is_routine = false;
        }
        match self.options.mode {
            Mode::Enforce => decision,
            Mode::Warn => decision.into_warnings(),
        }
    }

    /// Whether it is the first write of the operator's run. A restore changes the spec, and it and a mesh ingress
    /// change the owners.
    fn is_door(&self, write: &AwxWrite) -> bool {
        let version = write.new.operator_version();
        let sets_version =
            version.is_some() && write.old.as_ref().is_some_and(|old| old.operator_version() != version);
        let [owners, old_owners] =
            [&write.objects.new, &write.objects.old].map(|awx| &awx["metadata"]["ownerReferences"]);
        !write.changes_spec() && owners == old_owners && self.is_operator(sets_version)
    }
}
