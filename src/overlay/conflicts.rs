//! Where an overlay would make a write of the operator's invalid, if the guard did not see that write.
//!
//! Such a write puts the operator's values back and leaves what the overlay added. Where the two exclude each
//! other, as `value` and `valueFrom` do, the API server refuses it, and the operator deletes its StatefulSet.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    directive::replaces_list,
    merge,
    overlaid::Overlaid,
    pod,
    record::{Layer, Layers, MAX_BYTES, Record},
    render::render,
    shape::Shape,
};

/// The variables of the Postgres container that come from a Secret, and those that do not, since operator 0.19.
const FROM_SECRET: [&str; 7] = [
    "POSTGRESQL_DATABASE",
    "POSTGRESQL_USER",
    "POSTGRESQL_PASSWORD",
    "POSTGRES_DB",
    "POSTGRES_USER",
    "POSTGRES_PASSWORD",
    "PGPASSWORD_OLD",
];
const LITERAL: [&str; 3] = ["PGDATA", "POSTGRES_INITDB_ARGS", "POSTGRES_HOST_AUTH_METHOD"];

/// A place in a pod template.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Conflict(String);

impl Conflict {
    /// Those of a workload as it is.
    pub fn in_workload(workload: Overlaid) -> BTreeSet<Self> {
        let base = || render("", workload, None, &Layers::default()).ok().map(|base| base.template);
        let operators = workload.declared().or_else(base);
        operators.map(|operators| Self::between(&operators, workload.template)).unwrap_or_default()
    }

    /// Those that a workload's record shows without its pod template.
    pub fn in_record(record: Option<&str>) -> BTreeSet<Self> {
        let undo = Record::read(record).and_then(|record| record.undo);
        undo.iter().flat_map(|undo| undo.displaced(Shape::Template, "")).map(Self).collect()
    }

    /// Those of partial templates in the Postgres pod that every operator makes, for when no workload is at hand.
    /// `volumes` and `resources` are what the AWX's own fields put into that pod.
    pub fn in_stock_postgres<'a>(
        templates: impl IntoIterator<Item = &'a Value>,
        volumes: &[Value],
        resources: Option<&Value>,
    ) -> BTreeSet<Self> {
        let layers = Layers::from(Vec::from_iter(
            templates.into_iter().filter_map(postgres_part).map(Layer::Instance),
        ));
        if layers.is_empty() {
            return BTreeSet::new();
        }
        let source = json!({"secretKeyRef": {"name": "postgres-configuration", "key": "any"}});
        let env: Vec<_> = (FROM_SECRET.iter().map(|name| json!({"name": name, "valueFrom": source})))
            .chain(LITERAL.iter().map(|name| json!({"name": name, "value": "any"})))
            .collect();
        let container = json!({"name": "postgres", "image": "any", "env": env, "resources": resources});
        let stock = json!({"spec": {"containers": [container], "volumes": volumes}});
        let mut merged = stock.clone();
        merge::apply(&mut merged, &layers, "");
        Self::between(&stock, &merged)
    }

    /// What it leads to and what to do, as said of a Postgres pod template.
    pub fn explain(&self) -> String {
        format!(
            "{} conflicts with what the operator sets there. While the guard is down, in warn mode or removed, \
             the operator's write would be invalid and it would delete the StatefulSet; keep the kind of value \
             that the operator uses, or choose another name",
            self.0
        )
    }

    fn between(operators: &Value, overlaid: &Value) -> BTreeSet<Self> {
        let errors = |template: &Value| pod::check_result(operators, template).err().unwrap_or_default();
        let (written, own) = (put_back(Shape::Template, overlaid.clone(), operators), errors(overlaid));
        let added = errors(&written).into_iter().filter(|error| !own.contains(error));
        added.map(|error| Self(error.field)).collect()
    }
}

/// Leaves out the other containers, each of which would get a copy of what `*` sets. `None` if it is never merged.
fn postgres_part(template: &Value) -> Option<Value> {
    let mut part = Some(template).filter(|template| template.to_string().len() <= MAX_BYTES)?.clone();
    let pod = part.get_mut("spec")?.as_object_mut()?;
    pod.remove("initContainers");
    if let Some(Value::Array(containers)) = pod.get_mut("containers") {
        containers
            .retain(|entry| entry["name"] == "postgres" || entry["name"] == "*" || replaces_list(entry));
    }
    Some(part)
}

/// The operator's three-way merge, when it declares what it did before.
fn put_back(shape: Shape, stored: Value, declared: &Value) -> Value {
    match (stored, declared, shape) {
        (stored, Value::Null, _) => stored,
        (Value::Object(mut fields), Value::Object(declared), _) => {
            // The API server's default for a volume that has lost its source.
            if shape == Shape::Volume && !fields.values().any(Value::is_object) {
                fields.insert("emptyDir".to_owned(), json!({}));
            }
            for (name, declared) in declared {
                let value = put_back(shape.field(name), fields.remove(name).unwrap_or_default(), declared);
                fields.insert(name.clone(), value);
            }
            fields.into()
        }
        (Value::Array(stored), Value::Array(entries), Shape::Keyed(list)) => {
            let (ids, mut declared) = (list.ids(&stored), list.index(Some(declared)));
            let mut merged: Vec<_> = (ids.iter().zip(stored))
                .map(|(id, entry)| put_back(list.entry, entry, declared.remove(id).unwrap_or(&Value::Null)))
                .collect();
            merged.extend(list.ids(entries).iter().filter_map(|id| declared.remove(id)).cloned());
            merged.into()
        }
        _ => declared.clone(),
    }
}
