//! `../shared` holds other projects' material, so it is no part of the repository. A test that reads it is marked
//! `#[cfg_attr(not(shared), ignore = "needs ../shared")]`, and `build.rs` sets `shared` if the folder is there.

use std::path::{Path, PathBuf};

#[track_caller]
pub fn shared(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(path);
    assert!(path.exists(), "{} is missing", path.display());
    path
}
