//! The parts of a plan in words, for `plan`, `status` and `approve`.

use std::collections::BTreeMap;

use crate::model::{OperatorVersion, Plan, Release, UpgradeFinding, Versions, version_number};

pub const UNKNOWN: &str = "unknown";

/// For `status` and `approve`, which show the operator's versions themselves.
pub fn short(plan: &Plan) -> Vec<String> {
    let versions =
        versions(plan).into_iter().skip(1).map(|(name, from, to)| format!("{name} {}", change(from, to)));
    let lines = [Vec::from_iter(versions).join(", "), downtime(plan).to_owned()].into_iter();
    lines.chain(data(plan)).chain(plan.findings.iter().flat_map(finding)).collect()
}

/// AWX's and the database's versions, for a rollout whose plan is gone.
pub fn brought(from: &Versions, to: &Versions) -> String {
    let [old, new] = [from, to].map(|versions| versions.postgres.map(|major| major.to_string()));
    let postgres = old.map(|old| format!(", Postgres {}", change(Some(old), new))).unwrap_or_default();
    format!("AWX {}{postgres}", change(from.awx.clone(), to.awx.clone()))
}

/// Each with its name. An external database has no line.
pub fn versions(plan: &Plan) -> Vec<(&'static str, Option<String>, Option<String>)> {
    let cells = |Versions { operator, awx, postgres }: &Versions| {
        [
            operator.as_ref().map(OperatorVersion::to_string),
            awx.clone(),
            postgres.map(|major| major.to_string()),
        ]
    };
    let rows = ["operator", "AWX", "Postgres"].into_iter().zip(cells(&plan.from)).zip(cells(&plan.to));
    let is_external = plan.copies_database == Some(false) && plan.from.postgres.is_none();
    rows.map(|((name, from), to)| (name, from, to)).take(if is_external { 2 } else { 3 }).collect()
}

pub fn change(from: Option<String>, to: Option<String>) -> String {
    let [from, to] = [from, to].map(|side| side.unwrap_or_else(|| UNKNOWN.to_owned()));
    if from == to { from } else { format!("{from} -> {to}") }
}

pub fn downtime(plan: &Plan) -> &'static str {
    match plan.stops_awx {
        Some(true) => "AWX is down until its new pods are ready, and running jobs end.",
        Some(false) => "AWX is not scaled to zero, but its pods are replaced, and running jobs end.",
        None => "It is unknown whether AWX goes down: it does if the operator runs its database.",
    }
}

/// What happens to the database.
pub fn data(plan: &Plan) -> Vec<String> {
    let Plan { from, to, .. } = plan;
    let release = to.operator.as_ref().and_then(Release::of);
    let is_downgrade =
        to.operator.as_ref().zip(from.operator.as_ref()).is_some_and(|(to, from)| to.is_older_than(from));
    let mut lines = Vec::new();
    match (plan.copies_database, from.postgres, release) {
        (Some(true), Some(old), Some(new)) => {
            lines.push(format!("The database is copied from Postgres {old} to {} onto a new volume.", new.postgres_major));
            let deletes = "This operator then deletes the old volume, unless postgres_keep_pvc_after_upgrade is false.";
            lines.extend((new.number <= (2, 13, 0)).then(|| deletes.to_owned()));
        }
        (_, Some(old), Some(new)) if new.postgres_major < old && is_downgrade => lines.push(format!(
            "The database is not moved back: it stays on Postgres {old}, and a Postgres {} starts beside it, unused.",
            new.postgres_major
        )),
        (None, ..) => lines.push("It is unknown whether the database is copied to a new Postgres.".to_owned()),
        _ => {}
    }
    let [old, new] = [from, to].map(|versions| versions.awx.as_deref().unwrap_or(UNKNOWN));
    lines.push(match version_number(old).zip(version_number(new)).map(|(old, new)| new.cmp(&old)) {
        Some(order) if order.is_lt() => format!(
            "The database keeps the schema of AWX {old}, on which {new} may fail. Only a restore from a backup takes it back."
        ),
        Some(order) if order.is_eq() => "The database's schema stays as it is.".to_owned(),
        None if is_downgrade => "The database keeps its newer schema, on which an older AWX may fail.".to_owned(),
        None => "If AWX's version changes, it migrates the database's schema. Only a restore from a backup undoes that.".to_owned(),
        Some(_) => "AWX migrates the database's schema. Only a restore from a backup undoes that.".to_owned(),
    });
    lines
}

pub fn finding(UpgradeFinding { rule, level, field, message, fix }: &UpgradeFinding) -> [String; 3] {
    [format!("{level} {rule}"), format!("  {field}: {message}"), format!("  Fix: {fix}")]
}

pub fn not_run(plan: &Plan) -> Vec<String> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    plan.not_run
        .iter()
        .for_each(|check| by_reason.entry(&check.reason).or_default().push(check.rule.as_str()));
    by_reason.into_iter().map(|(reason, ids)| format!("{}: {reason}", ids.join(", "))).collect()
}
