//! An audit's findings, for people and for programs.

mod json;
mod location;
mod sarif;
mod table;

use std::io::{self, Write};

pub use location::Location;

use crate::{
    files::FileError,
    model::{Finding, InstanceKey, Level},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Sarif,
}

#[derive(Debug, Default)]
pub struct Report {
    /// How many AWX resources were judged.
    pub instances: usize,
    pub rows: Vec<Row>,
    /// Files that could not be audited.
    pub errors: Vec<FileError>,
    /// What the account may not read, so that some rules did not run.
    pub gaps: Vec<String>,
}

#[derive(Debug)]
pub struct Row {
    pub instance: InstanceKey,
    pub finding: Finding,
    /// `None` for an instance in a cluster.
    pub location: Option<Location>,
}

impl Report {
    pub fn count(&self, level: Level) -> usize {
        self.rows.iter().filter(|row| row.finding.level == level).count()
    }

    pub fn write(&self, format: Format, out: &mut impl Write) -> io::Result<()> {
        match format {
            Format::Table => table::write(self, out)?,
            Format::Json => write_json(&json::document(self), out)?,
            Format::Sarif => write_json(&sarif::log(self), out)?,
        }
        out.flush()
    }
}

fn write_json(value: &impl serde::Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}
