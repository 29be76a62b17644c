//! What the commands print.

use std::io::{self, Write};

use serde::Serialize;

use crate::model::{printable, printable_output};

#[derive(Clone, Copy, clap::Args)]
pub struct Headers {
    /// Print a table without its first line
    #[arg(long = "no-headers", id = "no_headers")]
    pub are_left_out: bool,
}

pub fn print_error(error: &anyhow::Error) {
    for (index, line) in format!("{error:#}").lines().enumerate() {
        anstream::eprintln!("{}{}", if index == 0 { "error: " } else { "" }, printable(line));
    }
}

pub fn print(text: &str) -> io::Result<()> {
    unless_unread(write(text))
}

pub fn print_lines(lines: &[String]) -> io::Result<()> {
    unless_unread(write_lines(lines))
}

/// Fails once nobody reads on.
pub fn write_lines(lines: &[String]) -> io::Result<()> {
    write(&String::from_iter(lines.iter().map(|line| format!("{line}\n"))))
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn unless_unread(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

fn write(text: &str) -> io::Result<()> {
    anstream::stdout().write_all(printable_output(text).as_bytes())
}

pub fn json(data: &impl Serialize) -> anyhow::Result<Vec<String>> {
    Ok(vec![serde_json::to_string_pretty(data)?])
}

pub fn yaml(data: &impl Serialize) -> anyhow::Result<Vec<String>> {
    Ok(vec![serde_saphyr::to_string(data)?.trim_end().to_owned()])
}
