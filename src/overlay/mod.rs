//! Merges users' partial pod templates into the operator's, and takes them off again.
//!
//! A workload carries a record of its overlay. Every write is rendered the same way: take the recorded
//! overlay off to get the *base*, then merge the wanted layers into that.

mod merge;
mod pod;
mod quantity;
mod record;
mod shape;
mod types;
mod undo;
mod validate;

use serde_json::Value;

use self::{
    record::Record,
    undo::{Evidence, Undo},
};
pub use self::{
    record::{Layers, is_current, skipped},
    validate::{unknown_fields, validate},
};
use crate::model::{FieldError, annotation};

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

#[derive(Clone, Debug, PartialEq)]
pub struct Rendered {
    pub template: Value,
    pub record: Option<String>,
    /// A sentence for each entry that matched no container.
    pub skipped: Vec<String>,
}

impl<'a> Overlaid<'a> {
    /// Reads a whole Deployment, StatefulSet or Job.
    pub fn of(workload: &'a Value) -> Self {
        let annotations = &workload["metadata"]["annotations"];
        Self {
            template: &workload["spec"]["template"],
            record: annotations[annotation::OVERLAY].as_str(),
            last_applied: annotations[annotation::LAST_APPLIED].as_str(),
        }
    }

    /// The pod template that the operator declares.
    fn declared(&self) -> Option<Value> {
        let mut workload: Value = serde_json::from_str(self.last_applied?).ok()?;
        workload.pointer_mut("/spec/template").map(Value::take)
    }
}

/// Gives a write's pod template the overlay `layers`, in place of the one it has.
///
/// A write that leaves the base and the layers as they are gets the stored template and record back exactly,
/// whatever the API server has since defaulted or dropped. An error's field is a path in the pod template.
/// Recorded layers can fail too, on a new base; empty layers never do.
pub fn render(
    instance: &str,
    incoming: Overlaid,
    stored: Option<Overlaid>,
    layers: &Layers,
) -> Result<Rendered, Vec<FieldError>> {
    // A request with a record of its own is a restore, a rollback or a second call for one write.
    let own = Some(incoming).filter(|_| stored.is_none_or(|stored| stored.record != incoming.record));
    let previous = own.into_iter().chain(stored).find_map(Previous::of);
    let Some(previous) = previous else {
        layers.validate()?;
        return overlay(instance, incoming.template, incoming, layers);
    };
    let (has_same_layers, is_intact) = (previous.record.layers == *layers, previous.is_intact());
    if has_same_layers && is_intact && previous.has_same_base(incoming) {
        return Ok(Rendered {
            template: previous.workload.template.clone(),
            record: previous.workload.record.map(str::to_owned),
            skipped: previous.record.skipped,
        });
    }
    if !has_same_layers {
        layers.validate()?;
    }
    let base = previous.base(incoming.template, incoming.declared().as_ref());
    let mut rendered = overlay(instance, &base, incoming, layers)?;
    if is_intact && !layers.is_empty() && rendered.template == previous.before_defaulting(instance) {
        rendered.template = previous.workload.template.clone();
    }
    Ok(rendered)
}

fn overlay(
    instance: &str,
    base: &Value,
    write: Overlaid,
    layers: &Layers,
) -> Result<Rendered, Vec<FieldError>> {
    if layers.is_empty() {
        return Ok(Rendered { template: base.clone(), record: None, skipped: Vec::new() });
    }
    let mut template = base.clone();
    let skipped = merge::apply(&mut template, layers, instance);
    pod::check_result(base, &template)?;
    let undo = Undo::between(base, &template, write.declared().as_ref());
    let record = Record::new(layers.clone(), undo, skipped);
    Ok(Rendered { template, record: Some(record.write()?), skipped: record.skipped })
}

/// The overlay that a write starts from, and the workload that it was recorded on.
struct Previous<'a> {
    workload: Overlaid<'a>,
    record: Record,
}

impl<'a> Previous<'a> {
    fn of(workload: Overlaid<'a>) -> Option<Self> {
        Some(Self { workload, record: Record::read(workload.record)? })
    }

    /// Takes the overlay off the workload's template, or off a write to it.
    fn base(&self, template: &Value, declared: Option<&Value>) -> Value {
        match &self.record.undo {
            Some(undo) => undo.take_off(template.clone(), Evidence::new(self.workload.template, declared)),
            None => template.clone(),
        }
    }

    /// The test for the operator's every run, so it leaves the last-applied annotation unparsed.
    fn has_same_base(&self, write: Overlaid) -> bool {
        let stored = self.workload;
        write.last_applied == stored.last_applied
            && (write.template == stored.template
                || self.base(write.template, None) == self.base(stored.template, None))
    }

    /// False after a write of the operator's that the webhook did not see, as StatefulSets fail open.
    fn is_intact(&self) -> bool {
        let Some(undo) = &self.record.undo else { return true };
        let is_lost =
            |declared: Option<&Value>| undo.is_lost(Evidence::new(self.workload.template, declared));
        !(is_lost(None) && is_lost(self.workload.declared().as_ref()))
    }

    fn before_defaulting(&self, instance: &str) -> Value {
        let mut template = self.base(self.workload.template, None);
        merge::apply(&mut template, &self.record.layers, instance);
        template
    }
}
