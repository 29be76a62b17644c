//! Objects by namespace and name. A repository can describe several clusters, so of two the nearer file counts.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Bound,
    path::Path,
    sync::Arc,
};

use crate::model::{is_templated, masked};

/// Stands for a namespace that the files leave open.
pub const ANY_NAMESPACE: &str = "";

/// Where an object is.
#[derive(Clone, Debug)]
pub struct Home {
    /// Its own, and then those that kustomizations move it to.
    pub namespaces: Vec<String>,
    /// The file that it comes out of, and then its base's.
    pub paths: Vec<Arc<Path>>,
}

pub struct Index<T> {
    by_namespace: HashMap<String, Namespace<T>>,
}

struct Namespace<T> {
    by_name: HashMap<String, BTreeMap<Arc<Path>, Arc<T>>>,
    files: HashSet<Arc<Path>>,
    /// Then no name is known to be missing.
    has_unknown_name: bool,
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self { by_namespace: HashMap::new() }
    }
}

impl Home {
    /// The same place, for a reference into another namespace.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        let is_own = self.namespaces.iter().any(|own| masked(own) == namespace);
        Self {
            namespaces: if is_own { self.namespaces.clone() } else { vec![namespace.to_owned()] },
            ..self.clone()
        }
    }
}

impl<T> Index<T> {
    pub fn insert(&mut self, home: &Home, name: &str, object: T) {
        let (object, Some(path)) = (Arc::new(object), home.paths.first()) else { return };
        for namespace in &home.namespaces {
            let namespace = self.by_namespace.entry(namespace.clone()).or_insert_with(|| Namespace {
                by_name: HashMap::new(),
                files: HashSet::new(),
                has_unknown_name: false,
            });
            namespace.has_unknown_name |= is_templated(&masked(name));
            namespace.files.insert(Arc::clone(path));
            namespace
                .by_name
                .entry(name.to_owned())
                .or_default()
                .insert(Arc::clone(path), Arc::clone(&object));
        }
    }

    pub fn nearest(&self, home: &Home, name: &str) -> Option<&T> {
        self.nearest_with_path(home, name).map(|(_, object)| object)
    }

    pub fn nearest_with_path(&self, home: &Home, name: &str) -> Option<(&Arc<Path>, &T)> {
        let versions = self.namespaces(home).filter_map(|it| it.by_name.get(name));
        // In sorted order, the path that shares most with another is next to it.
        let neighbours = versions.flat_map(|versions| {
            home.paths.iter().flat_map(move |from| {
                let range = |start, end| versions.range::<Path, _>((start, end));
                let after = range(Bound::Included(&**from), Bound::Unbounded).next();
                let before = range(Bound::Unbounded, Bound::Excluded(&**from)).next_back();
                after.into_iter().chain(before).map(move |found| (levels_up(from, found.0), found))
            })
        });
        neighbours.min_by_key(|(levels, _)| *levels).map(|(_, (path, object))| (path, &**object))
    }

    /// Whether it has any object of that namespace, and knows all their names.
    pub fn lists(&self, home: &Home) -> bool {
        !home.namespaces.iter().any(|namespace| namespace == ANY_NAMESPACE)
            && self.namespaces(home).next().is_some()
            && self.namespaces(home).all(|it| !it.has_unknown_name)
    }

    /// Whether the very file holds an object of that namespace.
    pub fn has_beside(&self, home: &Home) -> bool {
        self.namespaces(home)
            .any(|namespace| home.paths.last().is_some_and(|path| namespace.files.contains(path)))
    }

    fn namespaces(&self, home: &Home) -> impl Iterator<Item = &Namespace<T>> {
        let names = home.namespaces.iter().map(String::as_str).chain([ANY_NAMESPACE]);
        names.filter_map(|name| self.by_namespace.get(name))
    }
}

/// How far up from one file is the folder that also holds another.
pub fn levels_up(from: &Path, to: &Path) -> usize {
    from.components().count() - from.components().zip(to.components()).take_while(|(a, b)| a == b).count()
}
