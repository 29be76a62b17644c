//! `completions`: a script that teaches a shell the commands and flags.

use std::io::{self, Write};

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Cli, Outcome};

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<Outcome> {
        // The generators panic on a closed stdout.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "awx-guard", &mut script);
        match io::stdout().write_all(&script) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(Outcome::Fine),
        }
    }
}
