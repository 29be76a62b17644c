//! Asking before something that cannot be taken back.

use std::io::{self, Write};

pub fn ask(question: &str) -> io::Result<bool> {
    write!(io::stderr(), "{question} Type yes: ")?;
    Ok(io::stdin().lines().next().transpose()?.is_some_and(|answer| answer.trim() == "yes"))
}
