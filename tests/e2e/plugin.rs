//! The program as kubectl and a shell see it. These tests need no control plane.

use std::{os::unix::fs::symlink, process::Command};

use crate::harness::{command::run, tools};

#[test]
fn kubectl_runs_it_as_a_plugin() {
    let folder = tempfile::tempdir().unwrap();
    symlink(tools::guard(), folder.path().join("kubectl-awx_guard")).unwrap();
    let plugin = |args: &[&str]| {
        run(tools::command("kubectl").env("PATH", folder.path()).arg("awx-guard").args(args), "")
    };
    assert!(plugin(&["completions", "--help"]).ok().contains("Usage: kubectl awx-guard completions"));
    let version = format!("awx-guard {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(plugin(&["--version"]).ok(), version);
    assert_eq!(plugin(&["completions", "no-such-shell"]).status, 2);
}

#[test]
fn bash_completes_a_command() {
    let script = r#"
        source <("$0" completions bash)
        COMP_WORDS=(awx-guard compl) COMP_CWORD=1
        function=$(complete -p awx-guard | sed 's/.*-F \([^ ]*\).*/\1/')
        $function awx-guard compl awx-guard
        echo "${COMPREPLY[@]}""#;
    assert_eq!(run(Command::new("bash").args(["-c", script]).arg(tools::guard()), "").ok(), "completions\n");
}

#[test]
fn no_color_beats_a_request_for_colour() {
    let help = |no_color| {
        run(
            Command::new(tools::guard()).arg("--help").env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color),
            "",
        )
        .ok()
    };
    assert!(help("").contains('\x1b'));
    assert!(!help("1").contains('\x1b'));
}
