//! Lets each life of the guard make one write. To it the rest fail, as if it had died before them.

use std::sync::Arc;

use parking_lot::Mutex;

use super::*;
use crate::harness::api::Task;

pub struct Gate<'a> {
    plane: &'a ControlPlane,
    state: Arc<Mutex<State>>,
    _webhook: Task,
}

struct State {
    is_open: bool,
    writes: Vec<Value>,
}

impl<'a> Gate<'a> {
    pub fn install(plane: &'a ControlPlane) -> Self {
        let state = Arc::new(Mutex::new(State { is_open: true, writes: Vec::new() }));
        let rule = yaml(
            "{apiGroups: [awx.ansible.com, awx-guard.dev, apps, batch], apiVersions: ['*'], resources: ['*/*'], operations: ['*']}",
        );
        // What the webhook records is no write of the controller.
        let is_controller = "request.userInfo.username.endsWith(':awx-guard') && \
            !(request.kind.kind == 'AWXRollout' && oldObject != null && object.?status.?observed != oldObject.?status.?observed)";
        let settings =
            json!({"rules": [rule], "matchConditions": [{"name": "guard", "expression": is_controller}]});
        let shared = state.clone();
        let webhook = webhook::register(plane, "gate", settings, move |object| {
            let state = &mut *shared.lock();
            let is_allowed = object["metadata"]["name"] != "probe" && std::mem::take(&mut state.is_open);
            state.writes.extend(is_allowed.then(|| object.clone()));
            Some(json!({"allowed": is_allowed, "status": {"code": 500}}))
        });
        let as_guard = plane.api.as_guard();
        let path = Kind::AwxBackup.collection("awx") + "?dryRun=All";
        eventually("the gate", || {
            as_guard.send(reqwest::Method::POST, &path, &awx_backup("awx/probe", "demo")).code == 500
        });
        Self { plane, state, _webhook: webhook }
    }

    /// Whether this life has made its write.
    pub fn has_closed(&self) -> bool {
        !self.state.lock().is_open
    }

    /// The objects as they were written. Null stands for a deletion.
    pub fn writes(&self) -> Vec<Value> {
        self.state.lock().writes.clone()
    }

    /// Starts the next life of a guard that has been killed.
    pub fn revive(&self, guard: &mut Guard) {
        // One that was killed at once may not have had the time to take it.
        let _ = self.plane.api.delete(Kind::Lease, "awx-guard/awx-guard");
        self.state.lock().is_open = true;
        guard.start();
    }
}
