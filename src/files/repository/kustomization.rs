//! What a kustomization says, as far as it bears on an AWX.

use std::{fs, path::Path, sync::Arc};

use kube::core::SelectorExt;
use regex_lite::Regex;
use serde_json::Value;

use super::{Spot, text::Text};
use crate::{
    files::{Document, FileError},
    model::{StringMap, parse_selector, yaml::Node},
};

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
pub const PATCH_FIELDS: [&str; 3] = ["patchesStrategicMerge", "patches", "patchesJson6902"];

pub struct Kustomization {
    /// For messages.
    pub file: String,
    pub spot: Spot,
    pub namespace: Option<String>,
    /// Files and other kustomizations.
    pub resources: Vec<Arc<Path>>,
    pub components: Vec<Arc<Path>>,
    /// In the order in which they are applied.
    pub patches: Vec<Patch>,
    /// The name and the namespace of each.
    pub generated_secrets: Vec<(String, Option<String>)>,
}

pub struct Patch {
    pub body: Body,
    pub target: Option<Target>,
}

pub enum Body {
    File(Arc<Path>),
    Inline(Vec<Arc<Document>>),
}

/// Which objects a patch is for.
pub struct Target {
    written: Value,
    /// The fields that are regular expressions, each with the part of an object that it must match.
    patterns: Vec<(Part, Option<Regex>)>,
}

type Part = fn(&Document) -> &str;

pub fn is_named_so(path: &Path) -> bool {
    NAMES.iter().any(|name| path.ends_with(name))
}

/// Flux has a resource of the same kind, which is often kept under the same name.
pub fn is_one(document: &Document) -> bool {
    document.value["apiVersion"]
        .as_str()
        .is_none_or(|version| version.starts_with("kustomize.config.k8s.io/"))
}

impl Kustomization {
    /// What is remote or does not exist is left out.
    pub fn read(document: &Document, spot: &Spot, errors: &mut Vec<FileError>) -> Self {
        let list = |field| document.root.get(field).map_or(&[][..], |list| list.items());
        let file = |name: &str| resolve(&spot.path.with_file_name(name));
        let files = |field| list(field).iter().filter_map(|name| file(name.as_str()?));
        let mut inline = |text: &Node| {
            let names_awx = Text::of(text.as_str()?.as_bytes()).names_awx;
            let documents =
                document.inside(text).map_err(|error| errors.extend(names_awx.then_some(error))).ok()?;
            Some(Body::Inline(documents.into_iter().map(Arc::new).collect()))
        };
        let patches = PATCH_FIELDS.into_iter().flat_map(list).filter_map(|item| {
            let body = match item.get("path").unwrap_or(item).as_str().and_then(file) {
                Some(path) => Body::File(path),
                None => inline(item.get("patch").unwrap_or(item))?,
            };
            Some(Patch { body, target: item.get("target").map(|target| Target::new(target.to_value())) })
        });
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let generators = document.value["secretGenerator"].as_array().into_iter().flatten();
        Self {
            file: document.place("").file.to_owned(),
            spot: spot.clone(),
            namespace: text(&document.value["namespace"]),
            resources: files("resources").chain(files("bases")).collect(),
            components: files("components").collect(),
            patches: patches.collect(),
            generated_secrets: generators
                .filter_map(|it| Some((text(&it["name"])?, text(&it["namespace"]))))
                .collect(),
        }
    }

    pub fn patch_files(&self) -> impl Iterator<Item = Arc<Path>> {
        self.patches
            .iter()
            .filter_map(|patch| if let Body::File(path) = &patch.body { Some(path.clone()) } else { None })
    }
}

/// A folder stands for its kustomization.
fn resolve(path: &Path) -> Option<Arc<Path>> {
    let inside = path.is_dir().then(|| NAMES.iter().map(|name| path.join(name)).find(|file| file.is_file()));
    Some(fs::canonicalize(inside.flatten().as_deref().unwrap_or(path)).ok()?.into())
}

impl Target {
    fn new(written: Value) -> Self {
        let parts: [(&str, Part); 3] = [
            ("group", |document| text(&document.value["apiVersion"]).split('/').next().unwrap_or_default()),
            ("kind", |document| text(&document.value["kind"])),
            ("name", Document::name),
        ];
        let patterns = parts.into_iter().filter(|(field, _)| !text(&written[field]).is_empty());
        let patterns = patterns
            .map(|(field, part)| (part, Regex::new(&format!("^(?:{})$", text(&written[field]))).ok()));
        Self { patterns: patterns.collect(), written }
    }

    /// Unless it is a pattern.
    pub fn name(&self) -> Option<&str> {
        let is_plain = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        self.written["name"].as_str().filter(|name| !name.is_empty()).filter(is_plain)
    }

    pub fn namespace(&self) -> Option<&str> {
        self.written["namespace"].as_str()
    }

    /// By all but its namespace.
    pub fn selects(&self, document: &Document) -> bool {
        let has = |selector: &str, map: &str| {
            let entries: StringMap =
                serde_json::from_value(document.value["metadata"][map].clone()).unwrap_or_default();
            parse_selector(text(&self.written[selector])).is_ok_and(|selector| selector.matches(&entries))
        };
        self.patterns
            .iter()
            .all(|(part, pattern)| pattern.as_ref().is_some_and(|it| it.is_match(part(document))))
            && has("labelSelector", "labels")
            && has("annotationSelector", "annotations")
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
