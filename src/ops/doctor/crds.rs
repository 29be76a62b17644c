//! Whether the guard's own CRDs are as new as this program, and the AWX CRD has the guard's fields.

use super::report::Verdict;
use crate::{
    admission::Mode,
    cluster::{self, Cluster, Kind, own_crds},
    model::operator,
    schema,
};

pub async fn check(cluster: &Cluster, mode: Mode) -> cluster::Result<Verdict> {
    for wanted in own_crds::wanted() {
        let name = wanted["metadata"]["name"].as_str().unwrap_or_default();
        let Some(served) = cluster.api(Kind::Crd, None).get(name).await? else {
            return Ok(Verdict::fault(format!("{name} is not installed"), own_crds::MEND));
        };
        if let Some(field) = own_crds::missing_fields(&wanted, &served).first() {
            return Ok(Verdict::fault(
                format!("{name} is older than this program: it lacks {field}"),
                own_crds::MEND,
            ));
        }
    }
    let name = operator::CRD_NAME;
    Ok(match cluster.awx_crd().await? {
        None => Verdict::warning(format!("{name} is not installed"), "install awx-operator"),
        Some(crd) if mode == Mode::Enforce && !schema::is_extended(&crd) => Verdict::fault(
            format!("{name} lacks the guard's fields, so settings such as upgrade_backup are dropped"),
            "the leader adds them through the mutating webhook, so mend those two",
        ),
        Some(_) => Verdict::fine("they are current"),
    })
}
