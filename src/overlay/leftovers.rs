//! Removes what an earlier overlay has left in a write of the operator's.
//!
//! The operator reads a workload, and then sends its lists whole, with no resource version. If the overlay
//! changes in between, the write brings back the earlier one, which no record knows and so would stay for ever.

use serde_json::Value;

use super::{
    overlaid::Overlaid,
    shape::{Keyed, Shape, items},
};

/// The lists in which the operator sends back what it has read.
const SENT_BACK: [&str; 4] = ["containers", "initContainers", "volumes", "imagePullSecrets"];

/// The write's template, with the stored values wherever the operator has never declared any.
pub fn removed(write: Overlaid, stored: Overlaid) -> Option<Value> {
    let (declared, declared_before) = (write.declared()?, stored.declared()?);
    let known = Known([Some(stored.template), Some(&declared), Some(&declared_before)]).field("spec");
    let mut template = write.template.clone();
    let pod = template.get_mut("spec")?.as_object_mut()?;
    for name in SENT_BACK {
        let list = pod.remove(name).and_then(|list| settle(Shape::Pod.field(name), list, known.field(name)));
        pod.extend(list.map(|list| (name.to_owned(), list)));
    }
    Some(template)
}

/// What is stored, declared now and declared before, at one place.
#[derive(Clone, Copy)]
struct Known<'a>([Option<&'a Value>; 3]);

impl<'a> Known<'a> {
    fn stored(self) -> Option<&'a Value> {
        self.0[0]
    }

    fn field(self, name: &str) -> Self {
        Self(self.0.map(|parent| parent?.get(name)))
    }

    fn entries(self, list: &Keyed) -> impl Fn(&str) -> Self + use<'a> {
        let lists = self.0.map(|entries| list.index(entries));
        move |id| Self(lists.each_ref().map(|entries| entries.get(id).copied()))
    }
}

fn settle(shape: Shape, written: Value, known: Known) -> Option<Value> {
    match (known.0, written, shape) {
        ([stored, None, None], ..) => stored.cloned(),
        // The current overlay removes it, so no stored value tells what the earlier one has put into it.
        ([None, Some(declared), Some(_)], ..) => Some(declared.clone()),
        ([Some(_), ..], Value::Object(fields), _) => {
            let settled = |(name, value): (String, Value)| {
                let value = settle(shape.field(&name), value, known.field(&name))?;
                Some((name, value))
            };
            Some(fields.into_iter().filter_map(settled).collect())
        }
        ([Some(_), declared, _], Value::Array(entries), Shape::Keyed(list)) => {
            let (entry, ids) = (known.entries(list), list.ids(&entries));
            let settled = ids.iter().zip(entries).filter_map(|(id, value)| {
                // The operator knows ports by number alone, and folds its own into one of another protocol.
                let is_folded =
                    |own: &&Value| own[list.key] == value[list.key] && !ids.contains(&list.id(own));
                match items(declared).iter().find(is_folded) {
                    Some(own) => Some(entry(&list.id(own)).stored().unwrap_or(own).clone()),
                    None => settle(list.entry, value, entry(id)),
                }
            });
            Some(settled.collect())
        }
        (_, written, _) => Some(written),
    }
}
