//! The AWX CRD: what it allows in a spec, and what the guard adds to it.

mod check;
mod shape;
mod stock;
#[cfg(test)]
mod tests;

pub use check::{check_defaults, check_spec};
pub use shape::Schema;

mod extend;

pub use extend::extend;
