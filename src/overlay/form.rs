//! Checks the form of a partial pod template: its types, directives and reserved keys. It errs on the side of allowing.

use serde_json::Value;

use super::{
    directive::{DIRECTIVE, removes, replaces_list},
    path::{join, shown},
    pod,
    record::{Layers, MAX_BYTES},
    shape::Shape,
    types::{self, Type},
};
use crate::model::{FieldError, Object, Role, holds_variable};

/// Twice as deep as any field of a pod, and shallow enough for the record to be read back.
const MAX_DEPTH: usize = 32;
const MAX_FINDINGS: usize = 20;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Variables {
    #[default]
    FilledIn,
    /// As in a file, where they can stand for any value.
    Masked,
}

/// What keeps a partial template from being merged into any pod. `path` is where it stands in its AWX or policy.
pub(super) fn errors_in(template: &Value, role: Role, path: &str, variables: Variables) -> Vec<FieldError> {
    if template.to_string().len() > MAX_BYTES {
        return vec![FieldError::new(path, format!("is larger than {} KiB", MAX_BYTES / 1024))];
    }
    let mut errors = Walk::over(template, path, variables).errors;
    if !template.is_null() {
        errors.extend(identity_errors(template, role, path));
    }
    errors
}

pub fn validate_layers(layers: &Layers) -> Result<(), Vec<FieldError>> {
    // What is reserved in the database's pod alone shows in the result.
    let errors =
        layers.templates().flat_map(|template| errors_in(template, Role::Task, "", Variables::FilledIn));
    let errors = Vec::from_iter(errors.chain(layers.mirrors.errors()));
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// Fields that are likely typos. They only warrant a warning, as a newer Kubernetes may have them.
pub fn unknown_fields(template: &Value, path: &str) -> Vec<FieldError> {
    Walk::over(template, path, Variables::FilledIn).unknown
}

#[derive(Default)]
struct Walk {
    errors: Vec<FieldError>,
    unknown: Vec<FieldError>,
    depth: usize,
    variables: Variables,
}

impl Walk {
    fn over(template: &Value, path: &str, variables: Variables) -> Self {
        let mut walk = Self { variables, ..Self::default() };
        walk.value(Shape::Template, &types::TEMPLATE, template, path);
        walk
    }

    fn is_variable(&self, value: &Value) -> bool {
        self.variables == Variables::Masked && value.as_str().is_some_and(holds_variable)
    }

    fn refuse(&mut self, path: impl Into<String>, message: impl Into<String>) {
        if self.errors.len() < MAX_FINDINGS {
            self.errors.push(FieldError::new(path, message));
        }
    }

    fn value(&mut self, shape: Shape, expected: &Type, value: &Value, path: &str) {
        if removes(value) || self.is_variable(value) {
            return;
        }
        if let Some(expected) = expected.mismatch(value) {
            return self.refuse(path, format!("must be {expected}"));
        }
        if self.depth == MAX_DEPTH {
            return self.refuse(path, format!("is nested deeper than {MAX_DEPTH} levels"));
        }
        self.depth += 1;
        match value {
            Value::Object(fields) => self.object(shape, expected, fields, path),
            Value::Array(entries) => self.list(shape, expected.entry(), entries, path),
            _ => {}
        }
        self.depth -= 1;
    }

    fn object(&mut self, shape: Shape, expected: &Type, fields: &Object, path: &str) {
        for (name, value) in fields {
            let path = join(path, name);
            if name == DIRECTIVE {
                if value != "replace" && value != "merge" && !self.is_variable(value) {
                    self.refuse(path, "must be delete or replace");
                }
            } else if name.starts_with('$') {
                self.refuse(path, "is not supported: the only directive is $patch");
            } else {
                self.note_if_unknown(expected, name, &path);
                self.value(shape.field(name), expected.field(name), value, &path);
            }
        }
        for (field, message) in pod::mistakes(shape, fields) {
            if !field.as_ref().and_then(|field| fields.get(field)).is_some_and(|it| self.is_variable(it)) {
                self.refuse(field.map_or_else(|| path.to_owned(), |field| join(path, &field)), message);
            }
        }
    }

    fn list(&mut self, shape: Shape, expected: &Type, entries: &[Value], path: &str) {
        for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| !replaces_list(entry)) {
            let path = format!("{path}[{index}]");
            match shape {
                _ if entry.is_null() => self.refuse(path, "is empty"),
                // It may be the entry that replaces the list, which has no key.
                _ if self.is_variable(&entry[DIRECTIVE]) => {}
                Shape::Keyed(list) if entry.is_object() && removes(&entry[list.key]) => {
                    self.refuse(join(&path, list.key), "is required: entries of this list are matched by it");
                }
                Shape::Keyed(list) => self.value(list.entry, expected, entry, &path),
                _ if removes(entry) => {
                    self.refuse(path, "cannot be deleted: this list is replaced as a whole")
                }
                _ => self.value(Shape::Plain, expected, entry, &path),
            }
        }
    }

    fn note_if_unknown(&mut self, parent: &Type, name: &str, path: &str) {
        let Type::Struct(known) = parent else { return };
        if known.contains_key(name) || self.unknown.len() == MAX_FINDINGS {
            return;
        }
        let name = shown(name);
        let nearest = known.keys().map(|known| (strsim::damerau_levenshtein(known, &name), known)).min();
        let hint = match nearest {
            Some((..=2, nearest)) => format!("; did you mean {nearest}?"),
            _ if known.contains_key("spec") => "; a pod template has metadata and spec".to_owned(),
            _ => String::new(),
        };
        self.unknown.push(FieldError::new(path, format!("is unknown, so the API server may drop it{hint}")));
    }
}

/// Selectors, and the guard itself, recognise a pod template by labels and annotations of the operator's.
fn identity_errors(template: &Value, role: Role, path: &str) -> Vec<FieldError> {
    let drops = |patch: &Value| removes(patch) || patch[DIRECTIVE] == "replace";
    let mut errors = Vec::new();
    for (pointer, field) in [
        ("", path.to_owned()),
        ("/metadata", join(path, "metadata")),
        ("/metadata/labels", join(path, "metadata.labels")),
        ("/metadata/annotations", join(path, "metadata.annotations")),
    ] {
        if template.pointer(pointer).is_some_and(drops) {
            let message = "cannot be removed or replaced as a whole: the pod is recognised by what it holds";
            errors.push(FieldError::new(field, message));
        }
    }
    // A job's pod is AWX's, and has none of them.
    for (map, key, reason) in
        pod::reserved_keys(template, role == Role::Postgres).into_iter().filter(|_| role != Role::Job)
    {
        errors.push(FieldError::new(join(&join(path, map), key), reason));
    }
    errors
}
