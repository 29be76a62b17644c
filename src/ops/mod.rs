//! The commands that look at a fleet and steer it. They talk to the API server, never to the guard.

pub mod approve;
pub mod cancel;
pub mod explain;
pub mod follow;
pub mod health;
pub mod overview;
mod page;
pub mod pin;
pub mod plan;
pub mod preview;
pub mod rollback;
mod select;
#[cfg(test)]
mod tests;
pub mod uninstall;
mod words;

use std::io::Write;

pub use select::{Selection, Target};

use crate::{cluster, model::printable};

/// Why a command did not do what it was asked, although it could run.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Declined(pub String);

/// A write that RBAC or a webhook refuses is declined. Any other failure means that it could not run.
fn written<T>(result: cluster::Result<T>) -> anyhow::Result<T> {
    result
        .map_err(|error| if error.is_forbidden() { Declined(error.to_string()).into() } else { error.into() })
}

/// Prints a line. A closed stdout must not stop a command between two writes.
pub fn say(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stdout(), "{}", printable(line.as_ref()));
}

/// Prints what a command did to one instance, with the details indented below it.
fn announce(headline: &str, details: &[String], dry_run: bool) {
    say(if dry_run { format!("{headline} (dry run)") } else { headline.to_owned() });
    details.iter().for_each(|detail| say(format!("  {detail}")));
}
