//! awx-operator, one step of a run at a time.

use fastrand::Rng;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::api::{Api, OPERATOR};
use crate::model::operator::VERSION_LABEL;

pub const VERSIONS: [&str; 4] = ["2.16.0", "2.17.0", "2.18.0", "2.19.1"];

#[derive(Default)]
pub struct Operator {
    /// An index into [`VERSIONS`].
    installed: usize,
    run: Option<Run>,
    has_failed: bool,
    is_due: bool,
    was_outdated: bool,
    pub refusals: usize,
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

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Door,
    Workload(usize),
    Finish,
}

impl Operator {
    pub fn version(&self) -> &'static str {
        VERSIONS[self.installed]
    }

    /// Mostly an upgrade. It waits for a run to end: an operator that is killed mid-run is its own outage.
    pub fn replace(&mut self, api: &mut Api, rng: &mut Rng) {
        if self.run.is_none() {
            let step = if rng.u8(..4) == 0 { -1 } else { 1 };
            self.installed = self.installed.saturating_add_signed(step).min(VERSIONS.len() - 1);
            self.is_due = true;
            api.note(format!("operator {} is installed", self.version()));
        }
    }

    pub fn retry(&mut self) {
        self.is_due |= self.has_failed;
    }

    /// Returns whether it had anything to do.
    pub fn act(&mut self, api: &mut Api) -> bool {
        let Some(mut run) = self.run.take() else { return self.begin(api) };
        let outcome = match run.next {
            Stage::Door => self.knock(&mut run, api),
            Stage::Workload(index) => self.apply(&mut run, index, api),
            Stage::Finish => {
                api.patch_awx_status(json!({"version": self.version(), "image": self.image()}));
                set_conditions(api, "Successful");
                return true;
            }
        };
        self.has_failed = outcome.is_err();
        if self.has_failed {
            assert!(!run.is_rollout, "a run that had passed the door could not finish");
            self.refusals += 1;
            set_conditions(api, "Failed");
        } else {
            self.run = Some(run);
        }
        true
    }

    fn begin(&mut self, api: &mut Api) -> bool {
        if !(std::mem::take(&mut self.is_due) | std::mem::take(&mut api.has_news_for_operator)) {
            return false;
        }
        let spec = api.objects.awx["spec"].clone();
        set_conditions(api, "Running");
        if spec["auto_upgrade"] == false {
            set_conditions(api, "Successful");
        } else {
            self.run = Some(Run { spec, next: Stage::Door, is_rollout: false });
        }
        true
    }

    fn knock(&mut self, run: &mut Run, api: &mut Api) -> Result<(), String> {
        self.seen = Some(self.version());
        api.patch_awx(OPERATOR, json!({"metadata": {"labels": {VERSION_LABEL: self.version()}}}))?;
        let configuration = Some((self.version(), run.spec["hostname"].clone()));
        let is_new = std::mem::replace(&mut self.configured, configuration) != self.configured;
        // Without a pin a run with an outdated spec is not turned back, and is taken for the current one. If a
        // pin arrives before the next run, that one is held at its Deployments like any change of theirs.
        let is_outdated = run.spec["hostname"] != api.objects.awx["spec"]["hostname"];
        run.is_rollout = is_new & !std::mem::replace(&mut self.was_outdated, is_outdated);
        run.next = Stage::Workload(0);
        Ok(())
    }

    fn apply(&self, run: &mut Run, index: usize, api: &mut Api) -> Result<(), String> {
        let name = ["demo-postgres-15", "demo-web", "demo-task"][index];
        let labels = json!({
            "app.kubernetes.io/managed-by": "awx-operator",
            "app.kubernetes.io/part-of": "demo",
            VERSION_LABEL: self.version(),
        });
        let template = match index {
            0 => json!({"spec": {"containers": [{"name": "postgres", "image": "postgres"}]}}),
            _ => json!({
                "metadata": {"labels": labels, "annotations": {"hostname": run.spec["hostname"]}},
                "spec": {"containers": [{"name": name, "image": self.image()}]},
            }),
        };
        let is_new = api.objects.workloads[index].is_null();
        let object = json!({
            "kind": if index == 0 { "StatefulSet" } else { "Deployment" },
            "metadata": {"name": name, "namespace": "awx", "labels": labels},
            "spec": {"replicas": 1, "template": template},
        });
        let has_changed = api.patch_workload(OPERATOR, index, object);
        if index == 0 && has_changed.clone().expect("the operator's StatefulSet was refused") && !is_new {
            api.note("  AWX is scaled to zero");
            api.objects.workloads[1..]
                .iter_mut()
                .for_each(|deployment| deployment["spec"]["replicas"] = 0.into());
        }
        run.next = if index == 2 { Stage::Finish } else { Stage::Workload(index + 1) };
        has_changed.map(drop)
    }

    fn image(&self) -> String {
        format!("awx:{}", self.version())
    }
}

/// As ansible-operator writes them: Successful is false from the start of a run, and times move on a change only.
fn set_conditions(api: &mut Api, state: &str) {
    api.wait(SignedDuration::from_secs(1));
    api.note(format!("  the run is {state}"));
    let successful = if state == "Successful" { "True" } else { "False" };
    let earlier = &api.objects.awx["status"]["conditions"][1];
    let since =
        if earlier["status"] == successful { earlier["lastTransitionTime"].clone() } else { json!(api.now) };
    api.patch_awx_status(json!({"conditions": [
        {"type": "Running", "status": if state == "Failed" { "False" } else { "True" }, "reason": state},
        {"type": "Successful", "status": successful, "lastTransitionTime": since},
    ]}));
}
