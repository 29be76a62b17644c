//! The answer to one admission request: bytes, then a view, then a decision, then a response.
//!
//! What a decision needs from the cluster is gathered into a [`Fleet`] before it. What it wants stored comes
//! back in the [`Decision`].

mod awx;
mod crd;
mod decision;
mod json;
mod message;
mod pins;
mod pods;
mod policy;
mod request;
mod response;
mod templates;
mod workload;

use std::{collections::BTreeMap, sync::Arc};

pub use decision::Decision;
use jiff::Timestamp;
pub use request::{AwxWrite, Request, Subject};
pub use response::response;
use serde_json::Value;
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
    pub operator_users: Vec<WildMatch>,
    /// What `ipv6_disabled` gets when nothing else says.
    pub ipv6_disabled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// Refuse and change writes
    Enforce,
    /// Refuse and change nothing, and say what would be done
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
    /// For a write to the CRD: every instance.
    pub awxs: Vec<Arc<Awx>>,
    /// For a change of pod templates: instances to try them on.
    pub samples: Vec<Sample>,
    /// What the API server found wrong with each [`Decision::untried`] template, by its digest.
    pub dry_runs: BTreeMap<Digest, Vec<String>>,
    /// Without one, nothing else would act on an approval, so it opens the gate at once.
    pub has_controller: bool,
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
    let context = Context { request, fleet, options };
    let decision = match (&request.subject, route) {
        (Subject::Awx(write), Route::Mutate) => awx::mutate(write, &context),
        (Subject::Awx(write), Route::Validate) => awx::validate(write, &context),
        (Subject::Workload(write), Route::Mutate) => pods::mutate(write, &context),
        (Subject::Workload(write), Route::Validate) => pins::validate(write, &context),
        (Subject::Crd(write), Route::Mutate) => crd::mutate(write, fleet),
        (Subject::Crd(write), Route::Validate) => crd::validate(write, fleet),
        (Subject::Policy(write), Route::Validate) => policy::validate(write, fleet),
        (Subject::Policy(_), Route::Mutate) | (Subject::Exempt, _) => Decision::routine(),
    };
    match options.mode {
        Mode::Enforce => decision,
        Mode::Warn => decision.into_warnings(),
    }
}

struct Context<'a> {
    request: &'a Request<'a>,
    fleet: &'a Fleet,
    options: &'a Options,
}

impl Context<'_> {
    /// `sets_version`: whether the write sets a new operator version label, which gives away an operator
    /// that runs under any name.
    fn is_operator(&self, sets_version: bool) -> bool {
        let user = &self.request.user;
        self.options.operator_users.iter().any(|glob| glob.matches(user))
            || sets_version && user.starts_with("system:serviceaccount:")
    }
}
