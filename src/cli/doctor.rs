//! `awx-guard doctor`

use super::{
    Outcome,
    connection::Connection,
    output::{json, print_lines},
};
use crate::ops::doctor::examine;

#[derive(clap::Args)]
#[command(mut_arg("namespace", |arg| arg.help("Only the instances in this namespace [default: all]")))]
pub struct Args {
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub async fn run(Args { output, connection }: Args) -> anyhow::Result<Outcome> {
    let report = examine(&connection.connect().await?, connection.namespace.clone()).await?;
    print_lines(&match output {
        Format::Text => report.lines(),
        Format::Json => json(&report)?,
    })?;
    Ok(if report.has_fault() { Outcome::Denied } else { Outcome::Fine })
}
