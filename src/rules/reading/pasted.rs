//! String fields that hold YAML. The operator indents the text and pastes it into a manifest, so it is parsed here
//! in surroundings of the same form.

use crate::{
    model::yaml::{Cause, Content, Dialect, Node, Reader},
    rules::{Mistake, Subject},
};

pub const MAX_BYTES: usize = 256 << 10;
pub const POSTGRES_MOUNTS: &str = "postgres_extra_volume_mounts";

/// What a field's YAML should describe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    Strings,
    Tolerations,
    Constraints,
    Env,
    Volumes,
    Mounts,
}

/// Whether the text stands among entries of the operator's own, and so must be in block style from column 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Company {
    Alone,
    Joined,
}

pub struct Pasted {
    pub field: &'static str,
    pub holds: Holds,
    pub company: Company,
    /// The user's own entries.
    pub parsed: Result<Content, Failure>,
    /// Where each of the user's lines starts in the manifest.
    line_starts: Vec<usize>,
}

pub enum Failure {
    TooLarge,
    At { line: usize, cause: Cause },
}

pub fn read(subject: &Subject) -> Vec<Pasted> {
    let read = |&(field, holds, company): &(&'static str, Holds, Company)| {
        let has_own_entries = field == "ingress_annotations" && subject.is("ingress_controller", "contour");
        let company = if has_own_entries { Company::Joined } else { company };
        Some(Pasted::new(field, holds, company, &subject.text(field)?))
    };
    FIELDS.iter().filter_map(read).collect()
}

pub const FIELDS: &[(&str, Holds, Company)] = {
    use {Company::*, Holds::*};
    &[
        ("annotations", Strings, Joined),
        ("web_annotations", Strings, Joined),
        ("task_annotations", Strings, Joined),
        ("service_labels", Strings, Joined),
        ("service_annotations", Strings, Alone),
        ("ingress_annotations", Strings, Alone),
        ("service_account_annotations", Strings, Alone),
        ("node_selector", Strings, Alone),
        ("web_node_selector", Strings, Alone),
        ("task_node_selector", Strings, Alone),
        ("postgres_selector", Strings, Alone),
        ("tolerations", Tolerations, Alone),
        ("web_tolerations", Tolerations, Alone),
        ("task_tolerations", Tolerations, Alone),
        ("postgres_tolerations", Tolerations, Alone),
        ("topology_spread_constraints", Constraints, Alone),
        ("web_topology_spread_constraints", Constraints, Alone),
        ("task_topology_spread_constraints", Constraints, Alone),
        ("web_extra_env", Env, Joined),
        ("task_extra_env", Env, Joined),
        ("rsyslog_extra_env", Env, Joined),
        ("ee_extra_env", Env, Alone),
        ("extra_volumes", Volumes, Joined),
        ("postgres_extra_volumes", Volumes, Alone),
        ("web_extra_volume_mounts", Mounts, Joined),
        ("task_extra_volume_mounts", Mounts, Joined),
        ("ee_extra_volume_mounts", Mounts, Joined),
        ("rsyslog_extra_volume_mounts", Mounts, Joined),
        ("init_container_extra_volume_mounts", Mounts, Joined),
        (POSTGRES_MOUNTS, Mounts, Joined),
    ]
};

impl Pasted {
    fn new(field: &'static str, holds: Holds, company: Company, text: &str) -> Self {
        let mut pasted =
            Self { field, holds, company, parsed: Err(Failure::TooLarge), line_starts: Vec::new() };
        if text.len() <= MAX_BYTES {
            let manifest = pasted.paste(text);
            pasted.parsed = match Reader::new(&manifest, Dialect::Ansible).all() {
                Ok(documents) => Ok(pasted.users_part(&documents)),
                Err(error) => Err(Failure::At { line: pasted.line_at(error.offset), cause: error.cause }),
            };
        }
        pasted
    }

    fn paste(&mut self, text: &str) -> String {
        let mut manifest = String::from(match (self.company, self.holds) {
            (Company::Alone, _) => "field:\n",
            (Company::Joined, Holds::Strings) => "field:\n  own: 'entry'\n",
            (Company::Joined, _) => "field:\n  - own: 'entry'\n",
        });
        if self.field == POSTGRES_MOUNTS {
            // The operator's template indents this first line twice.
            manifest.push_str("            ");
        }
        for line in text.lines().flat_map(|line| line.split('\r')) {
            self.line_starts.push(manifest.len());
            manifest.extend(["  ", line, "\n"]);
        }
        manifest + "next: 'field'\n"
    }

    fn users_part(&self, documents: &[Node]) -> Content {
        match (documents.first().and_then(|root| root.get("field")).map(|node| &node.content), self.company) {
            (Some(Content::List(items)), Company::Joined) => {
                Content::List(items.iter().skip(1).cloned().collect())
            }
            (Some(content), _) => content.clone(),
            (None, _) => Content::Scalar(serde_json::Value::Null),
        }
    }

    fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset).max(1)
    }

    /// The items of a list. Anything else has none.
    pub fn items(&self) -> &[Node] {
        if let Ok(Content::List(items)) = &self.parsed { items } else { &[] }
    }

    /// The items of a list that have a name.
    pub fn named(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.items().iter().filter_map(|item| Some((item.get("name")?.as_str()?, item)))
    }

    pub fn mistake(&self, node: &Node, message: impl Into<String>) -> Mistake {
        Mistake::new(self.field, message).on_line(self.line_at(node.span.start))
    }
}

impl Subject<'_> {
    pub fn pasted_with(&self, holds: Holds) -> impl Iterator<Item = &Pasted> {
        self.pasted().iter().filter(move |pasted| pasted.holds == holds)
    }
}
