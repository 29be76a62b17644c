//! Runs `audit` in a folder of files.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Output, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

/// A folder to run in.
pub struct Folder(TempDir);

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_awx-guard"));
        command.arg("audit").args(args).current_dir(&self.0).env_remove("CLICOLOR_FORCE");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn audit(&self, args: &[&str]) -> Run {
        self.pipe(args, "")
    }

    pub fn pipe(&self, args: &[&str], stdin: &str) -> Run {
        let mut child = self.command(args).spawn().unwrap();
        child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
        Run::of(child.wait_with_output().unwrap())
    }
}

impl Run {
    pub fn of(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr))
    }

    /// Each finding of `-o json` as `level rule`.
    pub fn findings(&self) -> Vec<String> {
        let summary = |finding: &Value| format!("{} {}", finding["level"], finding["rule"]).replace('"', "");
        self.json()["findings"].as_array().unwrap().iter().map(summary).collect()
    }

    /// Each finding of `-o json` as `file:line level rule`, sorted.
    pub fn places(&self) -> Vec<String> {
        let json = self.json();
        let place =
            |(it, summary): (&Value, _)| format!("{}:{} {summary}", it["file"].as_str().unwrap(), it["line"]);
        let mut places: Vec<_> =
            json["findings"].as_array().unwrap().iter().zip(self.findings()).map(place).collect();
        places.sort();
        places
    }
}

/// Its spec starts on line 5.
pub fn awx(spec: &str) -> String {
    format!(
        "apiVersion: awx.ansible.com/v1beta1\nkind: AWX\nmetadata: {{name: demo}}\nspec:\n  {spec}\n---\n"
    )
}

pub fn secret(name: &str, data: &str) -> String {
    format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, stringData: {{{data}}}}}\n---\n")
}
