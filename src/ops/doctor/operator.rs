//! Which account is taken for the operator. The runs of one that is not are not held.

use serde_json::Value;
use wildmatch::WildMatch;

use super::report::{Report, Verdict};
use crate::{
    admission::Recognition,
    cluster::Cluster,
    model::operator,
    ops::installation::{DEPLOYMENT, Guard},
};

const SUBJECT: &str = "operator";

pub async fn check(cluster: &Cluster, guard: &Guard, report: &mut Report) {
    let listed = Vec::from_iter(guard.flag("operator-user").into_iter().map(WildMatch::new));
    let found = cluster.api(DEPLOYMENT, None).search(operator::CONTROLLER_LABEL).await;
    match found.map(|all| Vec::from_iter(all.iter().filter_map(account))) {
        Err(error) => report.add(SUBJECT, Err(error)),
        Ok(accounts) if accounts.is_empty() => {
            let message = format!(
                "no Deployment with {} has the container {}",
                operator::CONTROLLER_LABEL,
                operator::CONTAINER
            );
            report.add(SUBJECT, Ok(Verdict::unknown(message)));
        }
        Ok(accounts) => accounts.iter().for_each(|user| report.add(SUBJECT, Ok(judge(user, &listed)))),
    }
}

fn account(deployment: &Value) -> Option<String> {
    operator::manager(deployment)?;
    let name = deployment["spec"]["template"]["spec"]["serviceAccountName"].as_str().unwrap_or("default");
    Some(format!("system:serviceaccount:{}:{name}", deployment["metadata"]["namespace"].as_str()?))
}

fn judge(user: &str, listed: &[WildMatch]) -> Verdict {
    let fix = format!("add {user} to the chart's operatorUsers, or to --operator-user");
    match Recognition::of(user, listed) {
        Recognition::Listed => Verdict::fine(format!("{user}, which --operator-user names")),
        Recognition::Stock => Verdict::fine(format!("{user}, by its name")),
        Recognition::Likely => {
            Verdict::warning(format!("{user} is taken for it only if its writes look so"), fix)
        }
        Recognition::None => {
            Verdict::fault(format!("{user} is not taken for it, so its runs can apply held edits"), fix)
        }
    }
}
