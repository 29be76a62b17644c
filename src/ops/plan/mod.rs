//! `plan`: what an upgrade will do, from a cluster or from files. It runs the controller's own checks.

pub mod copies;
mod sources;
pub mod summary;
pub mod text;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use self::copies::Copies;
pub use self::sources::{from_cluster, from_files};
use crate::{
    model::{
        InstanceKey, Lookup, OperatorVersion, Plan, Release, Role, Stored, Workload, pod_template, printable,
        without_mirrors, without_password,
    },
    policy::Policies,
    rollout::{self, Forecast, Proposal, Waves},
    rules,
    upgrade::{Arrival, Image, InstalledOperator, Part, Upgrade},
};

#[derive(Clone, Default)]
pub struct Request {
    /// `None` for what is pending.
    pub to: Option<OperatorVersion>,
    /// In place of what files say.
    pub running: Option<OperatorVersion>,
}

pub struct Planned {
    pub key: InstanceKey,
    /// Counts from 1.
    pub wave: usize,
    /// `None` if nothing is pending.
    pub upgrade: Option<Outlook>,
}

pub struct Outlook {
    pub plan: Plan,
    pub images: Vec<ImageChange>,
    pub copies: Copies,
    pub forecast: Forecast,
    pub next: Next,
    /// Those of the old operator, which the new one is taken to keep.
    pub assumed_variables: Vec<String>,
}

/// Each side is `None` if it is unknown, and is given without its mirror.
#[derive(Serialize)]
pub struct ImageChange {
    pub name: String,
    pub from: Option<String>,
    pub to: Option<String>,
    /// Where `to` is pulled from, if a mirror moves it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirror: Option<String>,
}

/// What the upgrade waits for first.
pub enum Next {
    Nothing,
    /// It has the operator, and a rollback has given it older images.
    RolledBack,
    Install,
    /// The operator's first try, which makes it pending.
    Door,
    Release(Box<Proposal>),
    /// It is approved, and waits for its turn.
    Turn,
}

/// An instance, with its workloads' whole objects.
struct Site<'a> {
    stored: &'a Stored,
    policies: &'a Policies,
    workloads: &'a [(Workload, Value)],
}

impl Next {
    fn is_no_upgrade(&self) -> bool {
        matches!(self, Self::Nothing | Self::RolledBack)
    }
}

impl Planned {
    pub fn is_denied(&self) -> bool {
        self.upgrade.as_ref().is_some_and(|outlook| !outlook.plan.denied_by().is_empty())
    }
}

pub fn as_json(all: &[Planned]) -> Value {
    let plans = all.iter().filter_map(|Planned { key, wave, upgrade }| {
        let Outlook { plan, images, forecast, .. } = upgrade.as_ref()?;
        let mut object = json!({
            "namespace": key.namespace, "name": key.name, "wave": wave, "images": images, "steps": forecast.steps,
            "nextWindow": forecast.next_window, "freeze": forecast.freeze,
        });
        object.as_object_mut()?.append(json!(plan).as_object_mut()?);
        Some(object)
    });
    json!({"plans": plans.collect::<Value>()})
}

impl Site<'_> {
    /// The error is what has to be read first.
    fn plan(&self, request: &Request, now: Timestamp) -> Result<Planned, Vec<Lookup>> {
        let instance = rollout::current(self.stored, self.policies, now);
        let wave = Waves::new(self.policies, []).number(&instance.settings);
        let installed = InstalledOperator::of(self.stored).map_err(|lookup| vec![lookup])?.version;
        let from = self.running_version(instance.running_version(), request, installed.as_ref());
        let pending = Proposal::pending_on(&instance).filter(|proposal| proposal.is_upgrade);
        let pending_version = pending.as_ref().and_then(|it| it.operator_version.clone().or(from.clone()));
        // With `auto_upgrade: false` a new operator never shows at the door.
        let unseen = installed.filter(|installed| Some(installed) != from.as_ref());
        let Some(to) = request.to.clone().or(pending_version.clone()).or(unseen) else {
            return Ok(Planned { key: self.stored.awx.key(), wave, upgrade: None });
        };
        let pending = pending.filter(|_| pending_version.is_none_or(|version| version.overlaps(&to)));
        let approval = self.stored.own_rollout().and_then(|rollout| rollout.spec.approval.as_ref());
        let approval = approval.filter(|approval| pending.as_ref().is_some_and(|it| it.id == approval.id));

        let upgrade =
            Upgrade::new(&instance.settings, self.stored, from, to).map_err(|lookup| vec![lookup])?;
        let mut plan = rules::plan(&upgrade, approval.map_or(&[], |approval| &approval.waive))?;
        let (images, mut forecast) = (self.images(&upgrade), rollout::forecast(&instance));
        let next = match pending {
            Some(proposal) if self.is_approved(&proposal) => Next::Turn,
            Some(proposal) => Next::Release(proposal.into()),
            None if !upgrade.changes_operator()
                && instance.was_rolled_back()
                && instance.released().is_none() =>
            {
                Next::RolledBack
            }
            None if !upgrade.changes_operator() && plan.from.awx == plan.to.awx => Next::Nothing,
            None if upgrade.arrival == Arrival::Expected => Next::Install,
            None => Next::Door,
        };
        if next.is_no_upgrade() {
            (plan.findings, plan.not_run, forecast.steps) = Default::default();
        }
        let variables = upgrade.operator.variable_names().filter(|_| upgrade.arrival == Arrival::Expected);
        let assumed_variables = variables.map(str::to_owned).collect();
        Ok(Planned {
            key: self.stored.awx.key(),
            wave,
            upgrade: Some(Outlook {
                plan,
                images,
                copies: Copies::of(&upgrade),
                forecast,
                next,
                assumed_variables,
            }),
        })
    }

    fn is_approved(&self, proposal: &Proposal) -> bool {
        let status = self.stored.status().filter(|status| status.setback.is_none());
        let pending = status.and_then(|status| status.pending.as_ref());
        pending.is_some_and(|pending| pending.id == proposal.id && !pending.approvals.is_empty())
    }

    /// A manifest has no version. Beside it may be the operator's Deployment, from before the upgrade.
    fn running_version(
        &self,
        known: Option<&OperatorVersion>,
        request: &Request,
        installed: Option<&OperatorVersion>,
    ) -> Option<OperatorVersion> {
        let labelled = self.stored.awx.operator_version();
        let replaced = installed.filter(|installed| request.to.as_ref().is_some_and(|to| to != *installed));
        let mut versions =
            [request.running.as_ref(), known, labelled.as_ref(), replaced].into_iter().flatten();
        versions.find(|version| **version != OperatorVersion::default()).cloned()
    }

    fn images(&self, upgrade: &Upgrade) -> Vec<ImageChange> {
        let in_pods = |part: Part| {
            let mut serving =
                self.workloads.iter().filter(|(it, _)| it.role == Role::Task && !it.holds_a_template());
            serving.find_map(|(workload, object)| {
                let template = without_mirrors(pod_template(object), workload.overlay.as_deref());
                part.image_in(&template, upgrade.name()).map(str::to_owned)
            })
        };
        let mirrors = upgrade.settings.mirrors();
        let majors =
            upgrade.postgres().ok().flatten().and_then(|postgres| postgres.major).zip(upgrade.release().ok());
        let stays_on_newer_postgres = majors.is_some_and(|(major, release)| release.postgres_major < major);
        let change = |(part, image): (Part, Option<Image>)| {
            let from = in_pods(part).filter(|_| part.role() == Role::Task);
            let from = from.or_else(|| upgrade.running_image(part));
            let to = if part == Part::Postgres && stays_on_newer_postgres {
                from.clone()
            } else {
                image.map(|it| it.reference)
            };
            let [from, to] = [from, to].map(|image| Some(printable(&without_password(&image?)).into_owned()));
            let mirror = to.as_ref().and_then(|to| mirrors.target(to).filter(|target| target != to));
            ImageChange { name: part.to_string(), from, to, mirror }
        };
        upgrade.images().into_iter().map(change).collect()
    }
}

/// For a flag that takes an operator's version.
pub fn parse_version(text: &str) -> Result<OperatorVersion, String> {
    let version = OperatorVersion::new(text.trim_start_matches('v'));
    match Release::mix_up(text) {
        Some(hint) => Err(hint),
        None if version.is_exact() && version.semver().is_some() => Ok(version),
        None => Err("give a version of awx-operator, such as 2.19.1".to_owned()),
    }
}
