//! `audit`: the rules over files, or over a cluster.

use std::{
    io::{self, BufWriter},
    path::{Path, PathBuf},
};

use anstream::AutoStream;
use anyhow::{Context, bail};

use super::{Outcome, connection::Connection};
use crate::{
    audit,
    model::{Level, printable},
    report::Format,
};

#[derive(clap::Args)]
#[command(mut_arg("namespace", |arg| arg.help("Only this namespace")))]
pub struct Args {
    /// Files, folders, or - for stdin [default: every namespace of the cluster]
    #[arg(value_name = "PATH", conflicts_with_all = ["namespace", "all_namespaces", "context", "kubeconfig"])]
    paths: Vec<PathBuf>,

    /// The manifests as they were, to judge the others as updates of them
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "paths")]
    old: Vec<PathBuf>,

    /// The AWX CRD, to deny unknown fields and wrong types [default: the cluster's, when that is audited]
    #[arg(long, value_name = "FILE")]
    crd: Option<PathBuf>,

    /// The output format
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "table")]
    output: Format,

    /// Every namespace, which is also the default
    #[arg(short = 'A', long, conflicts_with = "namespace", help_heading = "Cluster")]
    all_namespaces: bool,

    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> anyhow::Result<Outcome> {
    if args.paths.iter().chain(&args.old).chain(&args.crd).filter(|path| *path == Path::new("-")).count() > 1
    {
        bail!("stdin can be read only once: give - for one path");
    }
    let schema = args.crd.as_deref().map(audit::read_schema).transpose()?;
    let report = if args.paths.is_empty() {
        let cluster =
            args.connection.connect().await.context("no path was given, so the cluster is audited")?;
        audit::audit_cluster(&cluster, args.connection.namespace.as_deref(), schema).await?
    } else {
        audit::audit_files(&args.paths, &args.old, schema.as_ref())
    };

    let buffered: Box<dyn io::Write> = Box::new(BufWriter::new(io::stdout()));
    let mut stdout = AutoStream::new(buffered, AutoStream::choice(&io::stdout()));
    if let Err(error) = report.write(args.output, &mut stdout)
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        return Err(error).context("cannot write the report");
    }
    for gap in &report.gaps {
        anstream::eprintln!("warning: some rules were skipped: {}", printable(gap));
    }
    if !report.errors.is_empty() {
        let errors: Vec<_> =
            report.errors.iter().map(|error| printable(&error.to_string()).into_owned()).collect();
        bail!(errors.join("\nerror: "));
    }
    Ok(if report.count(Level::Deny) > 0 { Outcome::Denied } else { Outcome::Fine })
}
