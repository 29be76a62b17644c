//! `awx-guard rollback`

use std::io::{self, Write};

use super::{
    Outcome,
    connection::Connection,
    instances::{self, conclude},
};
use crate::{
    model::Duration,
    ops::{
        Selection, Target,
        follow::follow,
        rollback::{Request, rollback},
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// The AWX resource
    #[arg(value_parser = instances::name)]
    name: String,

    /// Say what would be lost, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Do not ask
    #[arg(long)]
    yes: bool,

    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// Show progress until the rollback has ended
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,

    /// How long to wait, such as 30m [default: no limit]
    #[arg(long, requires = "wait", value_name = "DURATION")]
    timeout: Option<Duration>,

    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> anyhow::Result<Outcome> {
    let cluster = args.connection.connect().await?;
    let namespace = Some(cluster.default_namespace().to_owned());
    let found =
        Selection { namespace, names: vec![args.name], ..Selection::default() }.find(&cluster).await?;
    let confirm = |question: &str| Ok(args.yes || ask(question)?);
    let request = Request { reason: args.reason, dry_run: args.dry_run, confirm: &confirm };
    let roll_back = async {
        let mut followed = Vec::new();
        for target in Target::read_all(&cluster, found).await? {
            followed.extend(rollback(&cluster, &target, &request).await?.filter(|_| args.wait));
        }
        follow(&cluster, followed, args.timeout.unwrap_or_default()).await
    };
    conclude(roll_back.await)
}

fn ask(question: &str) -> io::Result<bool> {
    write!(io::stderr(), "{question} Type yes: ")?;
    Ok(io::stdin().lines().next().transpose()?.is_some_and(|answer| answer.trim() == "yes"))
}
