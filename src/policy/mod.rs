//! One effective setting per instance, from its policies and its own annotations and spec.

mod freeze;
mod settings;
mod stored;
mod window;

pub use freeze::Freezes;
pub use settings::{Settings, Sourced};
pub use stored::{Policies, Policy};
pub use window::Schedule;
