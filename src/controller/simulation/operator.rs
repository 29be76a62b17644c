//! awx-operator, one step of one instance's run at a time.

use fastrand::Rng;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{
    api::{Api, OPERATOR},
    site::{POSTGRES, TASK, WEB, WORKLOADS},
    webhook::Refusal,
};
use crate::model::operator::VERSION_LABEL;

/// They sort as text does.
pub const VERSIONS: [&str; 4] = ["2.16.0", "2.17.0", "2.18.0", "2.19.1"];

#[derive(Default)]
pub struct Operator {
    /// An index into [`VERSIONS`].
    installed: usize,
    /// The one that replaces it once its runs have ended: an operator that is killed mid-run is its own outage.
    next: Option<usize>,
    pub work: [Work; 3],
}

/// What it does for one instance.
#[derive(Default)]
pub struct Work {
    run: Option<Run>,
    failure: Option<Refusal>,
    is_due: bool,
    was_outdated: bool,
    /// The version that last came to the door.
    pub seen: Option<&'static str>,
    /// The version and the `hostname` in the ConfigMap, which pods read when they next start.
    pub configured: Option<(&'static str, Value)>,
}

struct Run {
    /// As it was when the run began.
    spec: Value,
    next: Stage,
    /// Whether it went through the door to change what was there.
    is_rollout: bool,
}

#[derive(Clone, Copy)]
enum Stage {
    Door,
    Workload(usize),
    Finish,
}

impl Work {
    pub fn is_past_the_door(&self) -> bool {
        self.run.as_ref().is_some_and(|run| !matches!(run.next, Stage::Door))
    }

    /// The `hostname` that the run under way has read.
    pub fn hostname(&self) -> Option<&Value> {
        self.run.as_ref().map(|run| &run.spec["hostname"])
    }

    pub fn retry(&mut self) {
        self.is_due |= self.failure.is_some();
    }

    /// The guard has no record of such a refusal, so only the operator's own backoff brings the next run.
    pub fn retry_if_refused_by_the_cut_off(&mut self) {
        self.is_due |= self.failure.as_ref().is_some_and(|refusal| refusal.is_from_cut_off);
    }

    /// Its AWX is deleted.
    pub fn forget(&mut self) {
        *self = Self { configured: self.configured.take(), ..Self::default() };
    }
}

impl Operator {
    pub fn version(&self) -> &'static str {
        VERSIONS[self.installed]
    }

    /// Mostly an upgrade.
    pub fn replace(&mut self, rng: &mut Rng) {
        let step = if rng.u8(..4) == 0 { -1 } else { 1 };
        self.next = Some(self.installed.saturating_add_signed(step).min(VERSIONS.len() - 1));
    }

    /// Returns whether it had anything to do.
    pub fn act(&mut self, api: &mut Api, at: usize) -> bool {
        if let Some(next) = self.next.take_if(|_| self.work.iter().all(|work| work.run.is_none())) {
            self.installed = next;
            self.work.iter_mut().for_each(|work| work.is_due = true);
            api.note(format!("operator {} is installed", self.version()));
            return true;
        }
        let Some(mut run) = self.work[at].run.take() else { return self.begin(api, at) };
        let outcome = match run.next {
            Stage::Door => self.knock(&mut run, api, at),
            Stage::Workload(index) => self.apply(&mut run, index, api, at),
            Stage::Finish => {
                patch_status(api, at, json!({"version": self.version(), "image": self.image()}));
                set_conditions(api, at, "Successful");
                return true;
            }
        };
        self.work[at].failure = outcome.err();
        if let Some(refusal) = &self.work[at].failure {
            assert!(
                !run.is_rollout || refusal.is_from_cut_off,
                "a run that had passed the door could not finish"
            );
            api.reach("a run is refused");
            set_conditions(api, at, "Failed");
        } else {
            self.work[at].run = Some(run);
        }
        true
    }

    fn begin(&mut self, api: &mut Api, at: usize) -> bool {
        let (site, work) = (&mut api.sites[at], &mut self.work[at]);
        if self.next.is_some()
            || !site.exists()
            || !(std::mem::take(&mut work.is_due) | std::mem::take(&mut site.has_news_for_operator))
        {
            return false;
        }
        let spec = site.awx()["spec"].clone();
        let skips =
            spec["auto_upgrade"] == false && [WEB, TASK].iter().all(|index| !site.workload(*index).is_null());
        set_conditions(api, at, "Running");
        if skips {
            set_conditions(api, at, "Successful");
        } else {
            work.run = Some(Run { spec, next: Stage::Door, is_rollout: false });
        }
        true
    }

    fn knock(&mut self, run: &mut Run, api: &mut Api, at: usize) -> Result<(), Refusal> {
        let (version, work) = (self.version(), &mut self.work[at]);
        work.seen = Some(version);
        api.patch_awx(at, OPERATOR, json!({"metadata": {"labels": {VERSION_LABEL: version}}}))?;
        let configuration = Some((version, run.spec["hostname"].clone()));
        let earlier = std::mem::replace(&mut work.configured, configuration);
        let is_upgrade = earlier.as_ref().is_none_or(|(before, _)| *before != version);
        // Without a pin a run with an outdated spec is let in, and is taken for the current one. If a pin arrives
        // before the next run ends, the Deployments are held like at any change of theirs.
        let is_outdated = run.spec["hostname"] != api.sites[at].awx()["spec"]["hostname"];
        let was_outdated = std::mem::replace(&mut work.was_outdated, is_outdated);
        run.is_rollout = is_upgrade || earlier != work.configured && !was_outdated && !is_outdated;
        run.next = Stage::Workload(POSTGRES);
        Ok(())
    }

    fn apply(&self, run: &mut Run, index: usize, api: &mut Api, at: usize) -> Result<(), Refusal> {
        let name = WORKLOADS[index];
        let labels = json!({
            "app.kubernetes.io/managed-by": "awx-operator",
            "app.kubernetes.io/part-of": "demo",
            VERSION_LABEL: self.version(),
        });
        let template = match index {
            POSTGRES => json!({"spec": {"containers": [{"name": "postgres", "image": "postgres"}]}}),
            _ => json!({
                "metadata": {"labels": labels, "annotations": {"hostname": run.spec["hostname"]}},
                "spec": {"containers": [{"name": name, "image": self.image()}]},
            }),
        };
        let is_new = api.sites[at].workload(index).is_null();
        let object = json!({
            "kind": if index == POSTGRES { "StatefulSet" } else { "Deployment" },
            "metadata": {"name": name, "namespace": api.sites[at].namespace, "labels": labels},
            "spec": {"replicas": 1, "template": template},
        });
        let has_changed = api.patch_workload(at, OPERATOR, index, object);
        if index == POSTGRES
            && has_changed.clone().expect("the operator's StatefulSet was refused")
            && !is_new
        {
            scale_to_zero(api, at);
        }
        run.next = if index == TASK { Stage::Finish } else { Stage::Workload(index + 1) };
        has_changed.map(drop)
    }

    fn image(&self) -> String {
        format!("awx:{}", self.version())
    }
}

/// Through the `scale` subresource, which no webhook sees.
fn scale_to_zero(api: &mut Api, at: usize) {
    api.note_at(at, "  AWX is scaled to zero");
    for index in [WEB, TASK] {
        let mut deployment = api.sites[at].workload(index).clone();
        if !deployment.is_null() {
            deployment["spec"]["replicas"] = 0.into();
            api.sites[at].set_workload(index, deployment);
        }
    }
}

fn patch_status(api: &mut Api, at: usize, status: Value) {
    let mut awx = api.sites[at].awx().clone();
    json_patch::merge(&mut awx["status"], &status);
    api.sites[at].set_awx(awx);
}

/// As ansible-operator writes them: Successful is false from the start of a run, and times move on a change only.
fn set_conditions(api: &mut Api, at: usize, state: &str) {
    api.wait(SignedDuration::from_secs(1));
    api.note_at(at, format!("  the run is {state}"));
    let successful = if state == "Successful" { "True" } else { "False" };
    let earlier = &api.sites[at].awx()["status"]["conditions"][1];
    let since =
        if earlier["status"] == successful { earlier["lastTransitionTime"].clone() } else { json!(api.now) };
    patch_status(
        api,
        at,
        json!({"conditions": [
            {"type": "Running", "status": if state == "Failed" { "False" } else { "True" }, "reason": state},
            {"type": "Successful", "status": successful, "lastTransitionTime": since},
        ]}),
    );
}
