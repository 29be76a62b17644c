//! What an overlay reads of a workload.

use serde_json::Value;

use crate::model::{annotation, pod_template};

/// A workload's pod template, with the two annotations that tell who wrote what in it.
#[derive(Clone, Copy, Debug)]
pub struct Overlaid<'a> {
    pub template: &'a Value,
    /// That same object's [`annotation::OVERLAY`]. A request without one is taken to carry the stored one.
    pub record: Option<&'a str>,
    /// That same object's [`annotation::LAST_APPLIED`]: the workload as the operator wants it. Nothing else
    /// shows that the operator has come to set what an overlay sets, or has dropped what an overlay removes.
    pub last_applied: Option<&'a str>,
}

impl<'a> Overlaid<'a> {
    /// Reads a whole workload.
    pub fn of(workload: &'a Value) -> Self {
        let annotations = &workload["metadata"]["annotations"];
        Self {
            template: pod_template(workload),
            record: annotations[annotation::OVERLAY].as_str(),
            last_applied: annotations[annotation::LAST_APPLIED].as_str(),
        }
    }

    /// The pod template that the operator declares.
    pub(super) fn declared(&self) -> Option<Value> {
        let mut workload: Value = serde_json::from_str(self.last_applied?).ok()?;
        let mut take = |pointer| workload.pointer_mut(pointer).map(Value::take);
        take("/spec/template").or_else(|| take("/spec/jobTemplate/spec/template"))
    }
}
