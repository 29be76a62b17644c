//! Finds the programs that tests run: on `PATH`, else installed from conda-forge under `target/`.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

/// The benchmark sets this to measure another build.
pub static GUARD: OnceLock<PathBuf> = OnceLock::new();

pub fn guard() -> &'static Path {
    GUARD.get_or_init(|| env!("CARGO_BIN_EXE_awx-guard").into())
}

/// Where `program` is. The first call for one that is missing installs it.
pub fn path(program: &str) -> PathBuf {
    on_path(program).unwrap_or_else(|| install(program))
}

pub fn command(program: &str) -> Command {
    Command::new(path(program))
}

fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

fn package(program: &str) -> &str {
    match program {
        "kube-apiserver" | "kube-controller-manager" => "kubernetes-server=1.34",
        "kubectl" => "kubernetes-client=1.34",
        "helm" => "kubernetes-helm",
        "initdb" => "postgresql=15",
        "script" | "setpriv" => "util-linux",
        // The dialect that Argo CD runs.
        "lua" => "lua=5.1",
        same => same,
    }
}

fn install(program: &str) -> PathBuf {
    let package = package(program);
    let tools = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tools");
    let prefix = tools.join(package.replace('=', "-"));
    let (path, complete) = (prefix.join("bin").join(program), prefix.join("complete"));
    let advice = format!("Put `{program}` on PATH. It is in conda-forge's package `{package}`.");

    fs::create_dir_all(&tools).unwrap();
    let lock = File::create(tools.join("lock")).unwrap();
    lock.lock().unwrap();
    if !complete.exists() {
        let Some(installer) = on_path("micromamba").or_else(|| on_path("conda")) else {
            panic!("{advice} With micromamba or conda on PATH, the tests install it themselves.");
        };
        // An interrupted install leaves a folder that the installer would refuse.
        fs::remove_dir_all(&prefix).ok();
        let output = Command::new(installer)
            .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"])
            .arg("--prefix")
            .arg(&prefix)
            .arg(package)
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && path.is_file(), "{advice} Installing it failed:\n{stderr}");
        File::create(complete).unwrap();
    }
    path
}
