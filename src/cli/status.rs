//! `awx-guard status`

use jiff::Timestamp;

use super::{
    Outcome,
    instances::{Instances, TYPE_PREFIX},
};
use crate::{
    model::printable,
    ops::{
        Target,
        explain::explain,
        health::Health,
        overview::{self, Layout},
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// The format [default: an explanation of each instance that is named or alone, else a table]
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,

    #[command(flatten)]
    instances: Instances,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Wide,
    Json,
    Yaml,
    Name,
}

pub async fn run(Args { output, instances }: Args) -> anyhow::Result<Outcome> {
    let (cluster, found) = instances.find().await?;
    let data = || match &found[..] {
        [one] if !instances.names.is_empty() => overview::object(one),
        all => overview::list(all),
    };
    let is_singled_out = !instances.names.is_empty() || found.len() == 1 && !instances.is_a_search();
    let is_explained = output.is_none() && is_singled_out && !found.is_empty();
    let health = Health::check(&cluster, &found).await;
    // An explanation has a line for it. Any other output keeps its shape.
    if let Some(warning) = health.warning().filter(|_| !is_explained) {
        anstream::eprintln!("Warning: {}", printable(&warning));
    }
    let lines = match output {
        Some(Format::Json) => vec![serde_json::to_string_pretty(&data())?],
        Some(Format::Yaml) => vec![serde_saphyr::to_string(&data())?.trim_end().to_owned()],
        Some(Format::Name) => {
            found.iter().map(|one| format!("{TYPE_PREFIX}{}", one.awx.metadata.name)).collect()
        }
        _ if found.is_empty() => {
            anstream::eprintln!("{}", printable(&instances.none_found(&cluster)));
            Vec::new()
        }
        None if is_explained => {
            let mut pages = Vec::new();
            for target in Target::read_all(&cluster, found).await? {
                pages.push(explain(&cluster, &target, &health).await);
            }
            pages.join(&String::new())
        }
        None | Some(Format::Table | Format::Wide) => {
            let layout =
                Layout { with_namespace: instances.all_namespaces, wide: output == Some(Format::Wide) };
            overview::table(&found, layout, Timestamp::now())
        }
    };
    super::print(&lines.iter().map(|line| format!("{line}\n")).collect::<String>())?;
    Ok(Outcome::Fine)
}
