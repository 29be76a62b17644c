//! Running as a kubectl plugin.

use std::{env, path::PathBuf};

/// What the user typed to start the program, for usage lines.
pub fn typed_name() -> &'static str {
    let program = env::args_os().next().map(PathBuf::from).unwrap_or_default();
    // kubectl finds `kubectl awx-guard` under this name.
    if program.file_stem().is_some_and(|name| name == "kubectl-awx_guard") {
        "kubectl awx-guard"
    } else {
        "awx-guard"
    }
}
