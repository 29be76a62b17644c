//! One line per event, on stderr.

use std::{
    io::{self, Write, stderr},
    panic::PanicHookInfo,
};

use anstream::{AutoStream, ColorChoice};
use clap::{Args, ValueEnum};
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::model::printable_output;

#[derive(Args)]
pub struct LogArgs {
    /// How log lines are written
    #[arg(long, env = "AWX_GUARD_LOG_FORMAT", value_name = "FORMAT", default_value = "json")]
    log_format: LogFormat,
    /// The least severe log lines to write
    #[arg(long, env = "AWX_GUARD_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LogLevel,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

impl LogArgs {
    /// Sends this process's log events and panics to stderr. Only the first call has an effect.
    pub fn init(&self) {
        let level = match self.log_level {
            LogLevel::Error => Level::ERROR,
            LogLevel::Warn => Level::WARN,
            LogLevel::Info => Level::INFO,
            LogLevel::Debug => Level::DEBUG,
        };
        // Libraries stay silent: the Kubernetes client logs whole objects, Secrets too, when one does not parse.
        let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
        let lines =
            fmt::layer().with_writer(|| PrintableStderr).with_target(false).log_internal_errors(false);
        let lines = match self.log_format {
            LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
            LogFormat::Text => lines.with_ansi(AutoStream::choice(&stderr()) != ColorChoice::Never).boxed(),
        };
        if tracing_subscriber::registry().with(lines).with(ours).try_init().is_ok() {
            std::panic::set_hook(Box::new(log_panic));
        }
    }
}

/// An error from another program can quote a user's text. Each write is one whole event.
struct PrintableStderr;

impl Write for PrintableStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        stderr().write_all(printable_output(&String::from_utf8_lossy(event)).as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        stderr().flush()
    }
}

/// A formatted panic message can quote a request, so only a constant one is logged.
fn log_panic(panic: &PanicHookInfo) {
    let location = panic.location().map(ToString::to_string);
    let cause = panic.payload().downcast_ref::<&'static str>();
    tracing::error!(location, cause, "panic: this is a bug in awx-guard");
}
