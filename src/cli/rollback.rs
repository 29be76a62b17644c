//! `awx-guard rollback`

use super::{
    Outcome,
    connection::{Connection, DryRunFlag},
    instances::{self, conclude},
    question::ask,
    reason::Reason,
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

    #[command(flatten)]
    trial: DryRunFlag,

    /// Do not ask
    #[arg(long)]
    yes: bool,

    #[command(flatten)]
    why: Reason,

    /// Show progress until the rollback has ended
    #[arg(long)]
    wait: bool,

    /// How long to wait, such as 30m [default: no limit]
    #[arg(long, requires = "wait", value_name = "DURATION")]
    timeout: Option<Duration>,

    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> anyhow::Result<Outcome> {
    args.trial.check_no_wait(args.wait)?;
    let cluster = args.connection.connect().await?.with_dry_run(args.trial.dry_run);
    let namespace = Some(cluster.default_namespace().to_owned());
    let found =
        Selection { namespace, names: vec![args.name], ..Selection::default() }.find(&cluster).await?;
    let confirm = |question: &str| Ok(args.yes || ask(question)?);
    let request = Request { reason: args.why.reason, confirm: &confirm };
    let roll_back = async {
        let mut followed = Vec::new();
        for target in Target::read_all(&cluster, found).await? {
            followed.extend(rollback(&cluster, &target, &request).await?.filter(|_| args.wait));
        }
        follow(&cluster, followed, args.timeout.unwrap_or_default()).await
    };
    conclude(roll_back.await)
}
