//! Programs that run in the background and never outlive the test.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread,
};

use super::eventually;

pub struct Process {
    child: Child,
    /// Kills the child when its stdin closes, which happens even if this process is killed.
    watchdog: Child,
    log: PathBuf,
    lines_on_failure: usize,
}

impl Process {
    /// Appends its output to `log`, whose last lines are shown if the test fails.
    pub fn spawn(command: &mut Command, log: &Path, lines_on_failure: usize) -> Self {
        let file = File::options().create(true).append(true).open(log).unwrap();
        let child =
            command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        let watchdog = Command::new("sh")
            .args(["-c", r#"trap '' HUP INT TERM; read -r _; kill -KILL "$0""#, &child.id().to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { child, watchdog, log: log.to_owned(), lines_on_failure }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal, named as in `TERM` or `STOP`.
    pub fn signal(&self, name: &str) {
        let kill =
            Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &self.id().to_string()]).status();
        assert!(kill.unwrap().success(), "could not send {name}");
        // Its other threads run on until the one that gets the signal is scheduled.
        if name == "STOP" {
            eventually("every thread to stop", || self.is_stopped());
        }
    }

    fn is_stopped(&self) -> bool {
        let mut threads = fs::read_dir(format!("/proc/{}/task", self.id())).unwrap();
        threads.all(|thread| {
            let status = fs::read_to_string(thread.unwrap().path().join("status"));
            status.is_ok_and(|status| status.contains("State:\tT"))
        })
    }

    /// How it ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().unwrap()?;
        // Its id is free for another process now.
        end(&mut self.watchdog);
        Some(status)
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process to end", || self.exit_status())
    }

    pub fn output(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// A command that polls prints only the states that it happens to see. So a test keeps a state until then.
    #[track_caller]
    pub fn await_output(&self, text: &str) {
        eventually(&format!("the output {text:?}"), || self.output().contains(text));
    }

    pub fn kill(&mut self) {
        end(&mut self.watchdog);
        end(&mut self.child);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let log = self.output();
            let lines: Vec<_> = log.lines().collect();
            let tail = &lines[lines.len().saturating_sub(self.lines_on_failure)..];
            eprintln!("--- the end of {}\n{}", self.log.display(), tail.join("\n"));
        }
    }
}

fn end(child: &mut Child) {
    child.kill().ok();
    child.wait().ok();
}
