//! The `schema` module.

mod extend;

pub use extend::extend;
