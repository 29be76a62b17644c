//! The kustomizations of a repository: how they hang together, and what comes out of them.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
    sync::Arc,
};

use super::{
    Spot,
    build::{Built, Outputs, build},
    index::{ANY_NAMESPACE, Home},
    input::File,
    kustomization::Kustomization,
};
use crate::files::{Document, FileError};

#[derive(Default)]
pub struct Overlays {
    all: Vec<Kustomization>,
    /// For each of `all`.
    outputs: Vec<Outputs>,
    by_relative_path: HashMap<Arc<Path>, Vec<usize>>,
    by_path: HashMap<Arc<Path>, usize>,
    /// For a file or a kustomization: those that list it.
    listed_by: HashMap<Arc<Path>, Vec<usize>>,
    unapplied: Vec<Arc<Document>>,
}

impl Overlays {
    /// Past a limit no patch is applied, and `errors` says so.
    pub fn build(all: Vec<Kustomization>, files: &[File], errors: &mut Vec<FileError>) -> Self {
        let mut overlays = Self::default();
        for (index, kustomization) in all.iter().enumerate() {
            overlays.by_path.insert(kustomization.spot.path.clone(), index);
            overlays.by_relative_path.entry(kustomization.spot.relative.clone()).or_default().push(index);
            for listed in kustomization.resources.iter().chain(&kustomization.components) {
                overlays.listed_by.entry(listed.clone()).or_default().push(index);
            }
        }
        match build(&all, &overlays.by_path, files) {
            Ok(built) => (overlays.outputs, overlays.unapplied) = built,
            Err(error) => errors.push(error),
        }
        Self { all, ..overlays }
    }

    /// The results of patches, each with its kustomization.
    pub fn patched(&self) -> Vec<(Spot, Built)> {
        (0..self.all.len()).flat_map(|index| self.output_of(index, true)).collect()
    }

    pub fn unpatched_at(&self, relative: &Path) -> Vec<(Spot, Built)> {
        self.by_relative_path
            .get(relative)
            .into_iter()
            .flatten()
            .flat_map(|index| self.output_of(*index, false))
            .collect()
    }

    pub fn unapplied_patches(&self) -> &[Arc<Document>] {
        &self.unapplied
    }

    pub fn generated_secrets(&self) -> Vec<(Home, String)> {
        let of = |kustomization: &Kustomization, (name, namespace): &(String, Option<String>)| {
            let path = &kustomization.spot.path;
            let mut namespaces: Vec<_> =
                namespace.iter().cloned().chain(self.namespaces_given_to(path)).collect();
            if namespaces.is_empty() {
                namespaces.push(ANY_NAMESPACE.to_owned());
            }
            (Home { namespaces, paths: vec![path.clone()] }, name.clone())
        };
        self.all.iter().flat_map(|it| it.generated_secrets.iter().map(move |secret| of(it, secret))).collect()
    }

    /// The `namespace` of every kustomization that what comes out of a file passes through.
    pub fn namespaces_given_to(&self, path: &Path) -> BTreeSet<String> {
        let parents = |path: &Path| self.listed_by.get(path).into_iter().flatten().copied();
        let mut next: Vec<_> = parents(path).chain(self.by_path.get(path).copied()).collect();
        let (mut seen, mut namespaces) = (HashSet::new(), BTreeSet::new());
        while let Some(index) = next.pop() {
            if seen.insert(index) {
                namespaces.extend(self.all[index].namespace.clone());
                next.extend(parents(&self.all[index].spot.path));
            }
        }
        namespaces
    }

    fn output_of(&self, index: usize, is_patched: bool) -> impl Iterator<Item = (Spot, Built)> {
        let outputs = self
            .outputs
            .get(index)
            .into_iter()
            .flat_map(|all| all.iter())
            .filter(move |output| output.is_patched == is_patched);
        outputs.map(move |output| (self.all[index].spot.clone(), output.built.clone()))
    }
}
