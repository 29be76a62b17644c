//! Every write is rendered the same way: take the recorded overlay off to get the *base*, then merge the wanted
//! layers into that.

use serde_json::Value;

use super::{
    form::validate_layers,
    leftovers, merge,
    overlaid::Overlaid,
    pod,
    record::{Layers, Record},
    undo::{Evidence, Undo},
};
use crate::model::FieldError;

#[derive(Clone, Debug, PartialEq)]
pub struct Rendered {
    pub template: Value,
    pub record: Option<String>,
    /// A sentence for each entry that matched no container.
    pub skipped: Vec<String>,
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
    let Some(previous) = Previous::find(incoming, stored) else {
        validate_layers(layers)?;
        return overlay(instance, incoming.template, incoming, layers);
    };
    if previous.is_kept_by(incoming, layers) {
        return Ok(previous.unchanged());
    }
    if previous.record.layers != *layers {
        validate_layers(layers)?;
    }
    let base = previous.base(incoming.template, incoming.declared().as_ref());
    let rendered = overlay(instance, &base, incoming, layers)?;
    if layers.is_empty() || !previous.is_intact || rendered.template != previous.before_defaulting(instance) {
        Ok(rendered)
    } else if previous.has_inputs_of(incoming, layers) && incoming.last_applied.is_some() {
        // Only what the overlay hides differs, and the operator declares nothing new: it is not worth a write.
        Ok(previous.unchanged())
    } else {
        Ok(Rendered { template: previous.workload.template.clone(), ..rendered })
    }
}

/// As [`render`], for a write that is known to be the operator's, and so sets nothing that it does not declare.
pub fn render_for_operator(
    instance: &str,
    incoming: Overlaid,
    stored: Option<Overlaid>,
    layers: &Layers,
) -> Result<Rendered, Vec<FieldError>> {
    if let Some(previous) =
        Previous::find(incoming, stored).filter(|found| found.is_kept_by(incoming, layers))
    {
        return Ok(previous.unchanged());
    }
    // On a second call for one write, the first has done this, and has added what the record says.
    let first_call = stored.filter(|stored| stored.record == incoming.record);
    let template = first_call.and_then(|stored| leftovers::removed(incoming, stored));
    render(
        instance,
        Overlaid { template: template.as_ref().unwrap_or(incoming.template), ..incoming },
        stored,
        layers,
    )
}

/// Whether `stored` certainly has all of its recorded overlay, and `written` differs only in what that replaces. If so,
/// [`render`] answers with the stored template, unless the operator declares something new.
pub fn is_repeat(written: &Value, stored: &Value, record: &str) -> bool {
    let stored = Overlaid { template: stored, record: Some(record), last_applied: None };
    Previous::of(stored).is_some_and(|previous| {
        previous.is_kept_by(Overlaid { template: written, ..stored }, &previous.record.layers)
    })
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
    let (mut template, skipped) = merge::onto(base, layers, instance)?;
    pod::check_result(base, &template)?;
    let mirrored = layers.mirrors.apply_to_pod(&mut template);
    let undo = Undo::between(base, &template, write.declared().as_ref());
    let record = Record::new(layers.clone(), undo, skipped, mirrored);
    Ok(Rendered { template, record: Some(record.write()?), skipped: record.skipped })
}

/// Whether a write has the stored record, or one that need not replace it. The second is what a first call leaves
/// when a later webhook, such as one that rewrites images, then makes the template the stored one again.
fn is_as_stored(incoming: Overlaid, stored: Overlaid) -> bool {
    incoming.record == stored.record
        || incoming.last_applied == stored.last_applied
            && incoming.template == stored.template
            && Layers::recorded(incoming.record) == Layers::recorded(stored.record)
}

/// The overlay that a write starts from, and the workload that it was recorded on.
struct Previous<'a> {
    workload: Overlaid<'a>,
    record: Record,
    /// False after a write of the operator's that the webhook did not see, as StatefulSets fail open.
    is_intact: bool,
}

impl<'a> Previous<'a> {
    fn find(incoming: Overlaid<'a>, stored: Option<Overlaid<'a>>) -> Option<Self> {
        // A request with a record of its own is a restore, a rollback or a second call for one write.
        let own = Some(incoming).filter(|_| stored.is_none_or(|stored| !is_as_stored(incoming, stored)));
        let found = own.into_iter().chain(stored).find_map(Self::of)?;
        if found.is_intact {
            return Some(found);
        }
        // A first call that put a lost overlay back may have left the record as it was.
        Self::of(incoming).filter(|repaired| repaired.is_intact).or(Some(found))
    }

    fn of(workload: Overlaid<'a>) -> Option<Self> {
        let record = Record::read(workload.record).filter(|record| !record.layers.is_empty())?;
        let is_lost = |declared: Option<&Value>| {
            record.undo.as_ref().is_some_and(|undo| undo.is_lost(Evidence::new(workload.template, declared)))
        };
        // The first look spares nearly every write the parsing of the last-applied annotation.
        let is_intact = !(is_lost(None) && is_lost(workload.declared().as_ref()));
        Some(Self { workload, record, is_intact })
    }

    fn unchanged(self) -> Rendered {
        Rendered {
            template: self.workload.template.clone(),
            record: self.workload.record.map(str::to_owned),
            skipped: self.record.skipped,
        }
    }

    /// Takes the overlay off the workload's template, or off a write to it.
    fn base(&self, template: &Value, declared: Option<&Value>) -> Value {
        match &self.record.undo {
            Some(undo) => undo.take_off(template.clone(), Evidence::new(self.workload.template, declared)),
            None => template.clone(),
        }
    }

    fn has_inputs_of(&self, write: Overlaid, layers: &Layers) -> bool {
        self.is_intact && self.record.layers == *layers && write.last_applied == self.workload.last_applied
    }

    /// The test for the operator's every run, so it leaves the last-applied annotation unparsed.
    fn is_kept_by(&self, write: Overlaid, layers: &Layers) -> bool {
        let stored = self.workload.template;
        self.has_inputs_of(write, layers)
            && (write.template == stored || self.base(write.template, None) == self.base(stored, None))
    }

    fn before_defaulting(&self, instance: &str) -> Value {
        let (base, layers) = (self.base(self.workload.template, None), &self.record.layers);
        let mut template = merge::onto(&base, layers, instance).map_or(base, |(template, _)| template);
        layers.mirrors.apply_to_pod(&mut template);
        template
    }
}
