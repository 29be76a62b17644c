//! A kubelet that runs nothing: pods are Ready at once, and a Job's pods succeed. Those of a rollback
//! are left to the test, which runs them with `job_pod`.
//!
//! No pod is bound to a node, so one that is deleted is gone at once. A finalizer keeps it terminating.

use std::{collections::HashMap, sync::mpsc, thread};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Api, Kind,
    api::{Change, Task, id_of},
};

type Rule = Box<dyn Fn(&Value) -> bool + Send>;

enum Message {
    Pod(Change),
    KeepUnready(Rule),
}

pub struct Kubelet {
    messages: mpsc::Sender<Message>,
    _watch: Task,
}

impl Kubelet {
    pub(super) fn start(api: Api) -> Self {
        let (messages, inbox) = mpsc::channel();
        let changes = messages.clone();
        let watch = api.watch(Kind::Pod, "", move |change| drop(changes.send(Message::Pod(change))));
        thread::spawn(move || tend(&api, inbox));
        Self { messages, _watch: watch }
    }

    /// Makes the pods that match unready, now and from now on, and all others ready.
    pub fn keep_unready(&self, matches: impl Fn(&Value) -> bool + Send + 'static) {
        self.messages.send(Message::KeepUnready(Box::new(matches))).unwrap();
    }

    pub fn ready_all(&self) {
        self.keep_unready(|_| false);
    }
}

fn tend(api: &Api, inbox: mpsc::Receiver<Message>) {
    let mut pods = HashMap::new();
    let mut unready: Rule = Box::new(|_| false);
    for message in inbox {
        match message {
            Message::Pod(Change { object, deleted: true }) => drop(pods.remove(&id_of(&object))),
            Message::Pod(Change { object, .. }) => {
                report(api, &object, !unready(&object));
                pods.insert(id_of(&object), object);
            }
            Message::KeepUnready(rule) => {
                unready = rule;
                pods.values().for_each(|pod| report(api, pod, !unready(pod)));
            }
        }
    }
}

fn report(api: &Api, pod: &Value, healthy: bool) {
    if pod["metadata"]["labels"]["app.kubernetes.io/component"] == "rollback" {
        return;
    }
    let status = &pod["status"];
    let finished = healthy && pod["metadata"]["ownerReferences"][0]["kind"] == "Job";
    let phase = if finished { "Succeeded" } else { "Running" };
    let ready = if healthy && !finished { "True" } else { "False" };
    if status["phase"] == "Succeeded"
        || (status["phase"] == phase && status["conditions"][0]["status"] == ready)
    {
        return;
    }
    let condition = json!({"type": "Ready", "status": ready, "lastTransitionTime": Timestamp::now()});
    // The pod may be gone by now.
    let _ = api.patch_status(Kind::Pod, &id_of(pod), json!({"phase": phase, "conditions": [condition]}));
}
