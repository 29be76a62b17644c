//! The kustomizations of a repository: how they hang together, and what comes out of them.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
    sync::Arc,
};

use super::{
    Spot,
    build::{Built, LeftOver, Outputs, build},
    index::{ANY_NAMESPACE, Home},
    input::File,
    kustomization::Kustomization,
};
use crate::files::FileError;

/// What is put into more is taken to be in any, which keeps the time linear.
const MAX_NAMESPACES: usize = 8;

#[derive(Default)]
pub struct Overlays {
    all: Vec<Kustomization>,
    /// For each of `all`.
    outputs: Vec<Outputs>,
    by_relative_path: HashMap<Arc<Path>, Vec<usize>>,
    by_path: HashMap<Arc<Path>, usize>,
    /// For a file or a kustomization: those that list it.
    listed_by: HashMap<Arc<Path>, Vec<usize>>,
    /// For each of `all`: its `namespace`, and those of the kustomizations around it.
    namespaces: Vec<BTreeSet<String>>,
    left_over: LeftOver,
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
            Ok(built) => (overlays.outputs, overlays.left_over) = built,
            Err(error) => errors.push(error),
        }
        Self { namespaces: hand_down_namespaces(&all, &overlays.by_path), all, ..overlays }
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

    pub fn left_over(&self) -> &LeftOver {
        &self.left_over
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
        let around = self.listed_by.get(path).into_iter().flatten().chain(self.by_path.get(path));
        let mut namespaces = BTreeSet::new();
        for namespace in around.flat_map(|index| &self.namespaces[*index]) {
            add_namespace(&mut namespaces, namespace);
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

fn hand_down_namespaces(all: &[Kustomization], by_path: &HashMap<Arc<Path>, usize>) -> Vec<BTreeSet<String>> {
    let mut namespaces = vec![BTreeSet::new(); all.len()];
    let mut next: Vec<_> =
        all.iter().enumerate().filter_map(|(index, it)| Some((index, it.namespace.as_deref()?))).collect();
    while let Some((index, namespace)) = next.pop() {
        if add_namespace(&mut namespaces[index], namespace) {
            let inner = all[index]
                .resources
                .iter()
                .chain(&all[index].components)
                .filter_map(|path| by_path.get(path));
            next.extend(inner.map(|inner| (*inner, namespace)));
        }
    }
    namespaces
}

/// Returns whether the set has grown.
fn add_namespace(namespaces: &mut BTreeSet<String>, namespace: &str) -> bool {
    !namespaces.contains(namespace)
        && namespaces
            .insert(if namespaces.len() < MAX_NAMESPACES { namespace } else { ANY_NAMESPACE }.to_owned())
}
