//! Merges users' partial pod templates and mirrors into the operator's pods, and takes them off again.
//!
//! A workload carries a record of its overlay, which tells the templates' values from everyone else's.

mod bare;
mod conflicts;
mod directive;
mod form;
mod leftovers;
mod merge;
mod overlaid;
mod path;
mod pod;
mod pull_secrets;
mod quantity;
mod record;
mod render;
mod shape;
#[cfg(test)]
mod tests;
mod types;
mod undo;
mod validate;

pub use self::{
    bare::BarePod,
    conflicts::Conflict,
    form::unknown_fields,
    overlaid::Overlaid,
    pull_secrets::database_pull_secrets,
    quantity::Quantity,
    record::{Layers, MAX_BYTES, is_current, skipped},
    render::{Rendered, is_repeat, render, render_for_operator},
    validate::{validate, validate_with_variables},
};
