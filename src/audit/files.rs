//! Audits manifests, as the cluster that they describe.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::Context;

use super::progress;
use crate::{
    files::{self, Document, FileError, Kind, Objects},
    model::{Awx, InstanceKey, Secret, Secrets, operator},
    policy::Settings,
    report::{Location, Report, Row},
    rules::{self, Input},
    schema::Schema,
};

/// The AWX resources of some paths, and what stands around them.
struct Manifests {
    instances: Vec<(Awx, Document)>,
    context: Objects,
}

pub fn read_schema(path: &Path) -> anyhow::Result<Schema> {
    let crd = Objects::load(&[path.to_owned()])?.crd;
    let schema = crd.as_ref().and_then(Schema::from_crd);
    schema.with_context(|| format!("{}: holds no CRD {} with a schema", path.display(), operator::CRD_NAME))
}

/// With no `old` paths, a name that repeats in a file is an update, and its first document is what was stored.
pub fn audit_files(paths: &[PathBuf], old: &[PathBuf], schema: Option<&Schema>) -> Report {
    let mut report = Report::default();
    let (before, after) =
        (Manifests::read(old, &mut report.errors), Manifests::read(paths, &mut report.errors));
    let writes = if old.is_empty() { after.in_sequence() } else { after.paired_with(&before) };
    report.instances = writes.len();
    let policies = after.context.policies.clone().under(schema);
    for Write { awx, document, old } in progress("Auditing", Some(writes.len())).wrap_iter(writes.into_iter())
    {
        let settings =
            Settings::new(awx, &policies, &after.context.namespace_labels(&awx.metadata.namespace));
        let secrets = after.secrets(awx, old, &before);
        let findings =
            rules::audit_manifest(&Input { settings: &settings, old, secrets: secrets.as_ref(), schema });
        report.rows.extend(findings.into_iter().map(|finding| Row {
            instance: awx.key(),
            location: Some(Location::of(document, &finding.field)),
            finding,
        }));
    }
    report
}

struct Write<'a> {
    awx: &'a Awx,
    document: &'a Document,
    old: Option<&'a Awx>,
}

impl Manifests {
    fn read(paths: &[PathBuf], errors: &mut Vec<FileError>) -> Self {
        let _progress = progress("Reading", None);
        let (mut instances, mut others) = (Vec::new(), Vec::new());
        for document in files::read(paths) {
            let kept = document.and_then(|document| {
                match document.kind() {
                    Some(Kind::Awx) => instances.push((document.awx()?, document)),
                    Some(Kind::Policy | Kind::Namespace | Kind::Secret) => others.push(document),
                    _ => document.check_spelling()?,
                }
                Ok(())
            });
            errors.extend(kept.err());
        }
        let (context, unusable) = Objects::from_usable(others);
        errors.extend(unusable);
        Self { instances, context }
    }

    fn paired_with<'a>(&'a self, before: &'a Self) -> Vec<Write<'a>> {
        let stored: HashMap<InstanceKey, &Awx> =
            before.instances.iter().map(|(awx, _)| (awx.key(), awx)).collect();
        self.instances
            .iter()
            .map(|(awx, document)| Write { awx, document, old: stored.get(&awx.key()).copied() })
            .collect()
    }

    fn in_sequence(&self) -> Vec<Write<'_>> {
        let mut writes = Vec::new();
        for file in self.instances.chunk_by(|(_, a), (_, b)| a.is_beside(b)) {
            let (mut latest, mut counts) = (HashMap::new(), HashMap::<_, usize>::new());
            for (awx, _) in file.iter().filter(|(awx, _)| !awx.metadata.name.is_empty()) {
                *counts.entry(awx.key()).or_default() += 1;
            }
            for (awx, document) in file {
                let repeats = counts.get(&awx.key()) > Some(&1);
                let old = latest.insert(awx.key(), awx).filter(|_| repeats);
                if old.is_some() || !repeats {
                    writes.push(Write { awx, document, old });
                }
            }
        }
        writes
    }

    /// Input that holds any Secret of a namespace is taken to hold them all. A Secret that only the old object
    /// names may have left with it.
    fn secrets(&self, awx: &Awx, old: Option<&Awx>, before: &Self) -> Option<Secrets> {
        let namespace = &awx.metadata.namespace;
        let (present, past) = (self.context.secrets.get(namespace)?, before.context.secrets.get(namespace));
        let still_used = rules::secrets_wanted(awx, None);
        let keys = |name: &String| {
            present
                .get(name)
                .or_else(|| past?.get(name).filter(|_| !still_used.contains(name)))
                .cloned()
                .unwrap_or(Secret::Missing)
        };
        Some(rules::secrets_wanted(awx, old).into_iter().map(|name| (name.clone(), keys(&name))).collect())
    }
}
