//! The rules over many instances, from files or from a cluster.

mod cluster;
mod files;
mod pairs;
mod scope;

use std::time::Duration;

pub use cluster::audit_cluster;
pub use files::{audit_files, read_schema};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
pub use scope::Scope;

/// A line on stderr, if that is a terminal, until it is dropped.
fn progress(doing: &'static str, total: Option<usize>) -> ProgressBar {
    let template = if total.is_some() { "{msg} {wide_bar} {pos}/{len}" } else { "{msg} {spinner}" };
    let bar = ProgressBar::new(total.unwrap_or_default() as u64)
        .with_style(
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()),
        )
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}
