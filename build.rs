//! Sets `cfg(shared)` if `../shared/data` is there. Only tests and benchmarks look at it: those that read that
//! folder are reported as ignored without it.

use std::{
    env, io,
    path::{Path, PathBuf},
};

fn main() {
    println!("cargo::rustc-check-cfg=cfg(shared)");
    println!("cargo::rerun-if-changed=build.rs");
    let data = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join("../shared/data");
    if data.is_dir() {
        println!("cargo::rustc-cfg=shared");
        println!("cargo::rerun-if-changed={}", data.display());
    } else if let Ok(folder) = folder_with_link_to(&data) {
        println!("cargo::rerun-if-changed={}", folder.display());
    }
}

/// Cargo would rebuild on every run if it had to watch a missing path. In a folder that it watches, though, it
/// passes over a link that leads nowhere, and follows it once it does.
#[cfg(unix)]
fn folder_with_link_to(target: &Path) -> io::Result<PathBuf> {
    use std::{fs, os::unix::fs::symlink, time::SystemTime};

    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?).join("watched");
    fs::remove_dir_all(&folder).ok();
    fs::create_dir(&folder)?;
    symlink(target, folder.join("data"))?;
    // Or making it would count as a change.
    fs::File::open(&folder)?.set_modified(SystemTime::UNIX_EPOCH)?;
    Ok(folder)
}

#[cfg(not(unix))]
fn folder_with_link_to(_: &Path) -> io::Result<PathBuf> {
    Err(io::ErrorKind::Unsupported.into())
}
