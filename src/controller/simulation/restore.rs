//! A backup tool such as Velero: a namespace is lost, and its objects come back one by one, each without its status.

use fastrand::Rng;
use serde_json::Value;

use super::{
    api::{Api, VELERO},
    awx::Node,
    site::{Objects, POSTGRES, TASK, WEB},
};

pub struct Restore {
    pub at: usize,
    backup: Objects,
    /// A paused Deployment's old ReplicaSet is in the backup too.
    pods: [Value; 3],
    /// The task pods, if they come back under their names.
    nodes: Vec<Node>,
    /// The next one is last.
    steps: Vec<Step>,
}

#[derive(Clone, Copy)]
enum Step {
    Awx,
    Rollout,
    Workload(usize),
}

impl Restore {
    pub fn back_up_and_delete(api: &mut Api, at: usize, rng: &mut Rng) -> Self {
        api.note_at(at, "the namespace is backed up and deleted");
        if api.sites[at].status()["phase"] == "Held" {
            api.reach("a held instance is restored");
        }
        let mut steps = [POSTGRES, TASK, WEB].map(Step::Workload).to_vec();
        rng.shuffle(&mut steps);
        steps.push(Step::Awx);
        if rng.bool() {
            steps.insert(rng.usize(..=steps.len()), Step::Rollout);
        }
        let (site, has_pods) = (&mut api.sites[at], rng.bool());
        let nodes = site.server.nodes().filter(|_| has_pods).cloned().collect();
        let restore = Self { at, backup: site.objects().clone(), pods: site.pods.clone(), nodes, steps };
        site.delete_all();
        restore
    }

    pub fn is_done(&self) -> bool {
        self.steps.is_empty()
    }

    /// Creates the next object, unless somebody else has by now.
    pub fn act(&mut self, api: &mut Api, rng: &mut Rng) {
        let (at, site) = (self.at, &api.sites[self.at]);
        match self.steps.pop() {
            Some(Step::Awx) => {
                // Velero restores pods before all that could own them.
                api.sites[at].server.bring_back(&self.nodes);
                let mut awx = as_restored(&self.backup.awx);
                awx["metadata"]["uid"] = rng.u32(..).to_string().into();
                api.patch_awx(at, VELERO, awx).expect("a restore was refused");
            }
            Some(Step::Rollout) if site.objects().rollout.is_null() => {
                let spec = self.backup.rollout["spec"].clone();
                api.note_at(at, format!("  the AWXRollout is restored with {spec}"));
                api.sites[at].update_rollout(|rollout| rollout["spec"] = spec);
            }
            Some(Step::Workload(index))
                if site.workload(index).is_null() && !self.backup.workloads[index].is_null() =>
            {
                let workload = as_restored(&self.backup.workloads[index]);
                api.patch_workload(at, VELERO, index, workload).expect("a restore was refused");
                api.sites[at].pods[index] = self.pods[index].clone();
            }
            _ => {}
        }
    }
}

fn as_restored(object: &Value) -> Value {
    let mut object = object.clone();
    object.as_object_mut().unwrap().remove("status");
    object["metadata"].as_object_mut().unwrap().retain(|name, _| name != "uid" && name != "generation");
    object
}
