//! The static binary, built with the command in the Containerfile.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

pub fn build() -> PathBuf {
    let line = include_str!("../../Containerfile").lines().find_map(|line| line.strip_prefix("RUN cargo "));
    let arguments =
        line.expect("the Containerfile no longer runs cargo").trim_end_matches('\\').split_whitespace();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("image");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).env("CARGO_TARGET_DIR", &target);
    assert!(cargo.status().unwrap().success(), "the static binary was not built");
    target.join("release/awx-guard")
}
