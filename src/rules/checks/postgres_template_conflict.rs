//! A write of the operator's that the guard does not see puts the operator's values back, and leaves what a pod
//! template added. Where a template has displaced a variable's `value` or `valueFrom`, a volume's source or a probe's
//! handler, the write holds both and is invalid. The operator then scales AWX to zero and deletes the StatefulSet.
//! Lowering this rule lets the AWX be stored, but no StatefulSet is given a new conflict.

use crate::{
    model::{Level, Role},
    overlay::{Conflict, Layers},
    rules::{Mistake, Rule, Subject, subject::Occasion},
};

pub const RULE: Rule = Rule {
    id: "postgres-template-conflict",
    level: Level::Deny,
    summary: "A Postgres pod template makes the operator's write invalid when the guard is away.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    let (settings, field) = (subject.settings, Role::Postgres.template_field());
    let workloads = if let Occasion::Stored(workloads) = subject.occasion { workloads } else { &[] };
    let mut databases = workloads.iter().filter(|workload| workload.role == Role::Postgres).peekable();
    if !workloads.is_empty() && databases.peek().is_none() {
        return Vec::new();
    }
    let layers = Layers::of(settings, Role::Postgres);
    let pasted =
        subject.pasted().iter().filter(|p| !layers.is_empty() && p.field == "postgres_extra_volumes");
    let volumes: Vec<_> = pasted.flat_map(|pasted| pasted.items()).map(|node| node.to_value()).collect();
    let resources = subject.get("postgres_resource_requirements");
    let wanted = Conflict::in_stock_postgres(layers.templates(), &volumes, resources);

    // What a stored policy brings is not for this instance's owner to mend, and neither is a past overlay.
    let is_default = |own: &_| settings.defaults().get(field).is_some_and(|default| default.value == *own);
    let own =
        Conflict::in_stock_postgres(subject.get(field).filter(|own| !is_default(own)), &volumes, resources);
    let carried = databases.flat_map(|workload| Conflict::in_record(workload.overlay.as_deref()));
    let mut all = wanted.clone();
    all.extend(carried);
    let mistake = |conflict: &Conflict| {
        Mistake::new(field, conflict.explain()).mild_if(!own.contains(conflict) || !wanted.contains(conflict))
    };
    all.iter().map(mistake).collect()
}
