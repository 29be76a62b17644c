//! Kubernetes refuses the object that the text ends up in. The operator's parser is YAML 1.1: unquoted `yes`,
//! `no`, `on`, `off`, `true`, `false` and numbers are not strings, and annotations, labels, selectors and
//! variables must be.

use std::collections::HashSet;

use serde_json::Value;

use crate::{
    model::{
        Level,
        yaml::{Content, Node},
    },
    rules::{
        Mistake, Rule, Subject, quoted,
        reading::pasted::{Holds, Pasted},
    },
};

pub const RULE: Rule = Rule {
    id: "yaml-shape",
    level: Level::Deny,
    summary: "The YAML in a string field has the wrong shape or type.",
    check,
};

const REFUSED: &str = "Kubernetes will refuse the object";

#[derive(Clone, Copy)]
enum Type {
    Text,
    Number,
    Boolean,
}

fn check(subject: &Subject) -> Vec<Mistake> {
    subject.pasted().iter().flat_map(check_field).collect()
}

fn check_field(pasted: &Pasted) -> Vec<Mistake> {
    let wanted = match (&pasted.parsed, pasted.holds) {
        (Err(_) | Ok(Content::Scalar(Value::Null)), _) => return Vec::new(),
        (Ok(Content::Map(entries)), Holds::Strings) => {
            let mut seen = HashSet::new();
            let counting = entries.iter().rev().filter(|entry| seen.insert(&entry.key));
            let mut mistakes: Vec<_> = counting
                .filter_map(|entry| check_type(pasted, &entry.key, &entry.value, Type::Text))
                .collect();
            mistakes.reverse();
            return mistakes;
        }
        (_, Holds::Strings) => "lines of `key: value`",
        (Ok(Content::List(items)), _) => {
            return items.iter().flat_map(|item| check_item(pasted, item)).collect();
        }
        _ => "a list, each item starting with `- `",
    };
    vec![Mistake::new(pasted.field, format!("{REFUSED}; write {wanted}"))]
}

/// The keys that an item must have, and the types of those that are often wrong.
fn item_keys(holds: Holds) -> (&'static [&'static str], &'static [(&'static str, Type)]) {
    use Type::*;
    match holds {
        Holds::Strings => (&[], &[]),
        Holds::Tolerations => (&[], &[("key", Text), ("value", Text), ("tolerationSeconds", Number)]),
        Holds::Constraints => (&["maxSkew", "topologyKey", "whenUnsatisfiable"], &[("maxSkew", Number)]),
        Holds::Env => (&["name"], &[("name", Text), ("value", Text)]),
        Holds::Volumes => (&["name"], &[("name", Text)]),
        Holds::Mounts => {
            (&["name", "mountPath"], &[("name", Text), ("subPath", Text), ("readOnly", Boolean)])
        }
    }
}

fn check_item(pasted: &Pasted, item: &Node) -> Vec<Mistake> {
    if !matches!(item.content, Content::Map(_) | Content::Scalar(Value::Null)) {
        return vec![pasted.mistake(item, format!("{REFUSED}; write this item as lines of `key: value`"))];
    }
    let (required, typed) = item_keys(pasted.holds);
    let lacking =
        required.iter().filter(|key| matches!(item.content, Content::Map(_)) && item.get(key).is_none());
    lacking
        .map(|key| pasted.mistake(item, format!("{REFUSED}; give this item a `{key}`")))
        .chain(typed.iter().filter_map(|(key, wanted)| check_type(pasted, key, item.get(key)?, *wanted)))
        .collect()
}

fn check_type(pasted: &Pasted, key: &str, value: &Node, wanted: Type) -> Option<Mistake> {
    let fix = match (wanted, &value.content) {
        (_, Content::Scalar(Value::Null))
        | (Type::Text, Content::Scalar(Value::String(_)))
        | (Type::Number, Content::Scalar(Value::Number(_)))
        | (Type::Boolean, Content::Scalar(Value::Bool(_))) => return None,
        (Type::Text, _) => "a string; put it in quotes",
        (Type::Number, _) => "a number; write one without quotes",
        (Type::Boolean, _) => "a boolean; write true or false without quotes",
    };
    Some(pasted.mistake(value, format!("{REFUSED}, as {} is not {fix}", quoted(key))))
}
