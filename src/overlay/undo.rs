//! What an overlay changed in a pod template, and how to change it back after others have written to it.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    path::{join, shown},
    quantity::Quantity,
    shape::{Keyed, Shape, items},
};
use crate::model::Object;

/// The changes at and below one place in a pod template. Part of the stored record.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Undo {
    Added,
    Replaced(Replaced),
    Fields(BTreeMap<String, Undo>),
    Entries(Entries),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Replaced {
    was: Value,
    /// Absent where the overlay removed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    now: Option<Value>,
    /// The operator declared it. Otherwise it was a default, or someone else's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    declared: bool,
    /// Where a removed list entry stood.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    at: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entries {
    by: BTreeMap<String, Undo>,
    /// The base's order, where the overlay changed it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    order: Vec<String>,
}

/// What tells the overlay's values from a writer's, at one place in a pod template.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    /// The overlaid value as the API server stored it. A write that differs from it has set its own.
    stored: Option<&'a Value>,
    declared: Option<&'a Value>,
    /// Whether `declared` being absent means that the operator declares nothing here.
    knows_declared: bool,
}

impl<'a> Evidence<'a> {
    pub fn new(stored: &'a Value, declared: Option<&'a Value>) -> Self {
        Self { stored: Some(stored), declared, knows_declared: declared.is_some() }
    }

    fn field(self, name: &str) -> Self {
        let get = |parent: Option<&'a Value>| parent?.get(name).filter(|value| !value.is_null());
        Self { stored: get(self.stored), declared: get(self.declared), ..self }
    }

    fn entries(self, list: &Keyed) -> impl Fn(&str) -> Self + use<'a> {
        let (stored, declared) = (list.index(self.stored), list.index(self.declared));
        move |id| Self { stored: stored.get(id).copied(), declared: declared.get(id).copied(), ..self }
    }

    fn declares(self, shape: Shape, value: &Value) -> bool {
        self.declared.is_some_and(|declared| {
            declared == value || shape == Shape::Amount && Quantity::of(declared) == Quantity::of(value)
        })
    }

    fn is_undeclared(self) -> bool {
        self.knows_declared && self.declared.is_none()
    }
}

impl Undo {
    /// `None` if the overlay changed nothing.
    pub fn between(base: &Value, overlaid: &Value, declared: Option<&Value>) -> Option<Self> {
        Self::diff(Shape::Template, Some(base), Evidence::new(overlaid, declared))
    }

    /// The base of `template`: the overlay's values are taken off, and the writer's own stay.
    pub fn take_off(&self, template: Value, evidence: Evidence) -> Value {
        self.revert(Shape::Template, Some(template), evidence).unwrap_or_default()
    }

    /// Whether the stored template is back at the operator's values. In doubt it is not: a false alarm
    /// would rewrite the workload on every run.
    pub fn is_lost(&self, evidence: Evidence) -> bool {
        self.is_lost_at(Shape::Template, evidence)
    }

    /// The places where the overlay took away one of several fields that exclude each other, and set another.
    pub fn displaced(&self, shape: Shape, path: &str) -> Vec<String> {
        match (self, shape) {
            (Self::Fields(fields), _) => {
                let is_removed = |(name, undo): (&String, &Self)| matches!(undo, Self::Replaced(Replaced { was, now: None, .. }) if shape.is_exclusive(name, was));
                let is_added = |(name, undo): (&String, &Self)| {
                    matches!(undo, Self::Added) && shape.is_exclusive(name, &Object::new().into())
                };
                let here =
                    (fields.iter().any(is_removed) && fields.iter().any(is_added)).then(|| path.to_owned());
                let below = fields
                    .iter()
                    .flat_map(|(name, undo)| undo.displaced(shape.field(name), &join(path, name)));
                here.into_iter().chain(below).collect()
            }
            (Self::Entries(entries), Shape::Keyed(list)) => (entries.by.iter())
                .flat_map(|(id, undo)| undo.displaced(list.entry, &format!("{path}[{}]", shown(id))))
                .collect(),
            _ => Vec::new(),
        }
    }

    fn diff(shape: Shape, base: Option<&Value>, evidence: Evidence) -> Option<Self> {
        let base = base.filter(|value| !value.is_null());
        if base == evidence.stored {
            return None;
        }
        Some(match (base, evidence.stored, shape) {
            (None, ..) => Self::Added,
            (Some(Value::Object(base)), Some(Value::Object(overlaid)), _) => {
                let names = base.keys().chain(overlaid.keys().filter(|name| !base.contains_key(*name)));
                let diff = |name| Self::diff(shape.field(name), base.get(name), evidence.field(name));
                Self::Fields(names.filter_map(|name| Some((name.clone(), diff(name.as_str())?))).collect())
            }
            (Some(Value::Array(base)), None | Some(Value::Array(_)), Shape::Keyed(list)) => {
                Self::Entries(Entries::diff(list, base, evidence))
            }
            (Some(was), now, _) => Self::Replaced(Replaced {
                was: was.clone(),
                now: now.cloned(),
                declared: evidence.declared.is_some(),
                at: None,
            }),
        })
    }

    fn revert(&self, shape: Shape, current: Option<Value>, evidence: Evidence) -> Option<Value> {
        // The API server drops a map or list that the overlay emptied.
        let was_emptied = current.is_none() && evidence.stored.is_none();
        match (self, current, shape) {
            (Self::Added, current, _) => writers_part(shape, current?, evidence),
            (Self::Replaced(replaced), current, _) => replaced.revert(shape, current, evidence),
            (Self::Fields(fields), Some(Value::Object(object)), _) => {
                Some(revert_fields(fields, shape, object, evidence).into())
            }
            (Self::Fields(fields), None, _) if was_emptied => {
                let object = revert_fields(fields, shape, Object::new(), evidence);
                (!object.is_empty()).then(|| object.into())
            }
            (Self::Entries(entries), Some(Value::Array(current)), Shape::Keyed(list)) => {
                entries.revert(list, current, evidence)
            }
            (Self::Entries(entries), None, Shape::Keyed(list)) if was_emptied => {
                entries.revert(list, Vec::new(), evidence)
            }
            (_, current, _) => current,
        }
    }

    fn is_lost_at(&self, shape: Shape, evidence: Evidence) -> bool {
        let Some(stored) = evidence.stored else { return false };
        match (self, shape) {
            (Self::Replaced(Replaced { was, now: Some(now), .. }), _) => {
                contradicts(now, stored)
                    && (stored == was || !evidence.knows_declared || evidence.declares(shape, stored))
            }
            // A removed scalar or empty map may be back as a default.
            (Self::Replaced(Replaced { was, now: None, .. }), _) => {
                stored == was && (was.is_array() || was.as_object().is_some_and(|fields| !fields.is_empty()))
            }
            (Self::Fields(fields), _) => {
                fields.iter().any(|(name, undo)| undo.is_lost_at(shape.field(name), evidence.field(name)))
            }
            (Self::Entries(entries), Shape::Keyed(list)) => {
                let entry = evidence.entries(list);
                entries.by.iter().any(|(id, undo)| match undo {
                    Self::Added => entry(id).stored.is_none(),
                    _ => undo.is_lost_at(list.entry, entry(id)),
                })
            }
            _ => false,
        }
    }
}

impl Replaced {
    fn revert(&self, shape: Shape, current: Option<Value>, evidence: Evidence) -> Option<Value> {
        let is_the_writers = current.as_ref() != evidence.stored;
        if is_the_writers || current.as_ref().is_some_and(|value| evidence.declares(shape, value)) {
            return current;
        }
        let is_zeroed = evidence.declared.is_some_and(is_zero) && !is_zero(&self.was);
        let is_dropped = self.declared && (evidence.is_undeclared() || is_zeroed);
        (!is_dropped).then(|| self.was.clone())
    }
}

impl Entries {
    fn diff(list: &Keyed, base: &[Value], evidence: Evidence) -> Self {
        let (base_ids, overlaid_ids) = (list.ids(base), list.ids(items(evidence.stored)));
        let entry = evidence.entries(list);
        let mut by: BTreeMap<_, _> = overlaid_ids.iter().map(|id| (id.clone(), Undo::Added)).collect();
        for (index, (id, value)) in base_ids.iter().zip(base).enumerate() {
            match Undo::diff(list.entry, Some(value), entry(id)) {
                Some(Undo::Replaced(removed)) => {
                    by.insert(id.clone(), Undo::Replaced(Replaced { at: Some(index), ..removed }))
                }
                Some(undo) => by.insert(id.clone(), undo),
                None => by.remove(id),
            };
        }
        let is_kept = |id: &&String| !matches!(by.get(*id), Some(Undo::Added | Undo::Replaced(_)));
        let is_in_order = base_ids.iter().filter(is_kept).eq(overlaid_ids.iter().filter(is_kept));
        Self { by, order: if is_in_order { Vec::new() } else { base_ids } }
    }

    fn revert(&self, list: &Keyed, mut current: Vec<Value>, evidence: Evidence) -> Option<Value> {
        if list.qualifier.is_some() {
            self.restore_twins(list, &mut current, items(evidence.stored));
        }
        let (ids, entry) = (list.ids(&current), evidence.entries(list));
        let is_operators_order =
            || evidence.declared.is_some() && ids.starts_with(&list.ids(items(evidence.declared)));
        let is_reordered =
            !self.order.is_empty() && ids == list.ids(items(evidence.stored)) && !is_operators_order();
        let mut removed: Vec<_> = (self.by.iter().filter(|(id, _)| !ids.contains(id)))
            .filter_map(|(id, undo)| match undo {
                Undo::Replaced(removed) => {
                    Some((removed.at?, id.clone(), removed.revert(list.entry, None, entry(id))?))
                }
                _ => None,
            })
            .collect();
        let mut base: Vec<_> = (ids.into_iter().zip(current))
            .filter_map(|(id, value)| match self.by.get(&id) {
                Some(Undo::Added) => entry(&id).declared.map(|_| (id, value)),
                Some(undo @ Undo::Fields(_)) => {
                    Some((id.clone(), undo.revert(list.entry, Some(value), entry(&id))?))
                }
                _ => Some((id, value)),
            })
            .collect();
        removed.sort_by_key(|(at, ..)| *at);
        for (at, id, value) in removed {
            base.insert(at.min(base.len()), (id, value));
        }
        if is_reordered {
            let ranks: HashMap<_, _> = self.order.iter().zip(0..).collect();
            base.sort_by_key(|(id, _)| ranks.get(id).copied().unwrap_or(usize::MAX));
        }
        (!base.is_empty()).then(|| base.into_iter().map(|(_, value)| value).collect())
    }

    /// The operator knows ports by number alone, so its write folds its TCP port into our UDP one.
    fn restore_twins(&self, list: &Keyed, current: &mut [Value], stored: &[Value]) {
        let is_added = |entry: &Value| matches!(self.by.get(&list.id(entry)), Some(Undo::Added));
        let ids = list.ids(current);
        for lost in stored.iter().filter(|entry| !is_added(entry) && !ids.contains(&list.id(entry))) {
            if let Some(twin) =
                current.iter_mut().find(|ours| is_added(ours) && ours[list.key] == lost[list.key])
            {
                lost.clone_into(twin);
            }
        }
    }
}

fn revert_fields(
    fields: &BTreeMap<String, Undo>,
    shape: Shape,
    mut object: Object,
    evidence: Evidence,
) -> Object {
    for (name, undo) in fields {
        if let Some(value) = undo.revert(shape.field(name), object.remove(name), evidence.field(name)) {
            object.insert(name.clone(), value);
        }
    }
    object
}

/// What others have put into a value that the overlay added.
fn writers_part(shape: Shape, current: Value, evidence: Evidence) -> Option<Value> {
    if evidence.stored.is_none() || evidence.declares(shape, &current) {
        return Some(current);
    }
    // A label stands on its own. A probe's period does not, and would be left as an invalid probe.
    let is_collection =
        matches!(shape, Shape::Metadata | Shape::Labels | Shape::Annotations | Shape::Keyed(_));
    if evidence.is_undeclared() && !is_collection {
        return None;
    }
    match (current, shape) {
        (Value::Object(fields), _) => {
            let part = |(name, value): (String, Value)| {
                let value = writers_part(shape.field(&name), value, evidence.field(&name))?;
                Some((name, value))
            };
            let fields: Object = fields.into_iter().filter_map(part).collect();
            (!fields.is_empty()).then(|| fields.into())
        }
        (Value::Array(entries), Shape::Keyed(list)) => {
            let entry = evidence.entries(list);
            let is_the_writers = |id: &str| entry(id).stored.is_none() || entry(id).declared.is_some();
            let entries = list.ids(&entries).into_iter().zip(entries);
            let kept: Vec<_> = entries.filter(|(id, _)| is_the_writers(id)).map(|(_, value)| value).collect();
            (!kept.is_empty()).then(|| kept.into())
        }
        (other, _) => Some(other).filter(|value| evidence.stored != Some(value)),
    }
}

/// Whether the API server may store a value as nothing at all.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_zero),
        Value::Array(entries) => entries.is_empty(),
        _ => value.is_null() || value == false || value == "" || value == 0,
    }
}

/// Whether `stored` cannot be what the API server made of `ours`.
fn contradicts(ours: &Value, stored: &Value) -> bool {
    match (ours, stored) {
        (Value::Object(ours), Value::Object(stored)) => {
            ours.iter().any(|(name, ours)| stored.get(name).is_some_and(|stored| contradicts(ours, stored)))
        }
        (Value::Array(ours), Value::Array(stored)) => {
            ours.len() != stored.len()
                || ours.iter().zip(stored).any(|(ours, stored)| contradicts(ours, stored))
        }
        _ if ours == stored || ours == "" || ours == 0 => false,
        _ => Quantity::of(ours).is_none_or(|ours| Quantity::of(stored) != Some(ours)),
    }
}
