//! The commands that look at a fleet and steer it. They talk to the API server, never to the guard.

pub mod approve;
pub mod cancel;
mod checklist;
mod credentials;
pub mod doctor;
pub mod explain;
pub mod follow;
pub mod health;
pub mod history;
mod installation;
pub mod overview;
mod page;
pub mod pin;
pub mod plan;
pub mod preview;
pub mod rollback;
mod select;
#[cfg(test)]
mod tests;
mod trouble;
pub mod uninstall;
pub mod watch;
mod words;

use std::io::Write;

pub use select::{Selection, Target};

use crate::{
    cluster::{self, DryRun},
    model::printable,
};

/// Why a command did not do what it was asked, although it could run.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Declined(pub String);

/// Puts a question to the person.
pub type Confirm<'a> = &'a dyn Fn(&str) -> anyhow::Result<bool>;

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
fn announce(headline: &str, details: &[String], dry_run: DryRun) {
    say(format!("{headline}{}", dry_run.remark()));
    details.iter().for_each(|detail| say(format!("  {detail}")));
}
