//! `audit`: the rules over files, or over a cluster.

use std::{
    io::{self, BufWriter},
    path::{Path, PathBuf},
};

use anstream::AutoStream;
use anyhow::{Context, bail};
use clap::ArgGroup;
use kube::core::Selector;

use super::{Outcome, connection::Connection, output::unless_unread};
use crate::{
    audit::{self, Scope},
    model::{Level, parse_selector, printable},
    report::Format,
};

const CLUSTER_FLAGS: [&str; 5] = ["namespace", "all_namespaces", "context", "kubeconfig", "as_user"];

#[derive(clap::Args)]
#[command(mut_arg("namespace", |arg| arg.help("Only this namespace")))]
#[command(group = ArgGroup::new("files").args(["paths", "filename"]).multiple(true).conflicts_with_all(CLUSTER_FLAGS))]
pub struct Args {
    /// Files, folders, or - for stdin [default: every namespace of the cluster]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The same as PATH
    #[arg(short, long, value_name = "PATH", value_delimiter = ',')]
    filename: Vec<PathBuf>,

    /// Folders are always read at any depth
    #[arg(short = 'R', long = "recursive", hide = true)]
    _recursive: bool,

    /// Only objects with these labels, such as tier=prod
    #[arg(short = 'l', long, value_parser = parse_selector)]
    selector: Option<Selector>,

    /// Only this AWXPolicy, and what it selects
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,

    /// Fail on warnings too
    #[arg(long)]
    strict: bool,

    /// The manifests as they were, to judge the others as updates of them
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "files")]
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
    let paths = [args.paths, args.filename].concat();
    if paths.iter().chain(&args.old).chain(&args.crd).filter(|path| *path == Path::new("-")).count() > 1 {
        bail!("stdin can be read only once: give - for one path");
    }
    let schema = args.crd.as_deref().map(audit::read_schema).transpose()?;
    let scope = Scope { labels: args.selector.unwrap_or_default(), policy: args.policy };
    let report = if paths.is_empty() {
        let cluster =
            args.connection.connect().await.context("no path was given, so the cluster is audited")?;
        audit::audit_cluster(&cluster, args.connection.namespace.as_deref(), schema, &scope).await?
    } else {
        audit::audit_files(&paths, &args.old, schema.as_ref(), &scope)?
    };

    let buffered: Box<dyn io::Write> = Box::new(BufWriter::new(io::stdout()));
    let mut stdout = AutoStream::new(buffered, AutoStream::choice(&io::stdout()));
    unless_unread(report.write(args.output, &mut stdout)).context("cannot write the report")?;
    for gap in &report.gaps {
        anstream::eprintln!("warning: some rules were skipped: {}", printable(gap));
    }
    if !report.errors.is_empty() {
        let errors: Vec<_> =
            report.errors.iter().map(|error| printable(&error.to_string()).into_owned()).collect();
        bail!(errors.join("\nerror: "));
    }
    let fails = report.count(Level::Deny) > 0 || args.strict && report.count(Level::Warn) > 0;
    Ok(if fails { Outcome::Denied } else { Outcome::Fine })
}
