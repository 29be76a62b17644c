//! Which file uses which, and where types get their methods, read from the syntax of the sources.

use std::collections::{BTreeMap, BTreeSet};

use syn::{Expr, Item, ItemImpl, ItemUse, Token, Type, UseTree, Visibility, punctuated::Punctuated, visit};

/// The segments of a path, such as `super`, `steps` and `Drain`.
type Path = Vec<String>;

/// Files by the path of their module.
pub struct Modules(BTreeMap<Path, File>);

#[derive(Default)]
struct File {
    /// Below `src`.
    name: String,
    defined: BTreeSet<String>,
    imported: BTreeMap<String, Path>,
    globs: Vec<Path>,
    /// Every path in it, but for those that a `mod.rs` only hands on.
    used: Vec<Path>,
    /// The type of each inherent `impl`.
    implemented: Vec<Path>,
}

impl Modules {
    /// From each file's path below `src`, and its code.
    pub fn read<'a>(sources: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let read = |(name, code): (&str, &str)| {
            let mut file = File { name: name.to_owned(), ..File::default() };
            let syntax = syn::parse_file(code).unwrap_or_else(|error| panic!("{name}: {error}"));
            file.defined = syntax.items.iter().filter_map(name_of).collect();
            visit::visit_file(&mut file, &syntax);
            let module = name.trim_end_matches(".rs").trim_end_matches("/mod");
            (module.split('/').map(str::to_owned).collect(), file)
        };
        Self(sources.into_iter().map(read).collect())
    }

    /// For each file, the others that define what it uses.
    pub fn uses(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        let others = |module: &Path, file: &File| {
            let found = file.used.iter().filter_map(|path| self.find(module, path));
            found.map(|(other, _)| other).filter(|other| *other != file.name).collect()
        };
        self.0.iter().map(|(module, file)| (file.name.as_str(), others(module, file))).collect()
    }

    /// For each type, as its file and its name, the files that have an inherent `impl` of it.
    pub fn impls(&self) -> BTreeMap<(&str, String), BTreeSet<&str>> {
        let mut impls = BTreeMap::<_, BTreeSet<_>>::new();
        for (module, file) in &self.0 {
            for found in file.implemented.iter().filter_map(|path| self.find(module, path)) {
                impls.entry(found).or_default().insert(file.name.as_str());
            }
        }
        impls
    }

    /// The file that defines what a path means in `module`, and the name that it has there.
    fn find(&self, module: &[String], path: &[String]) -> Option<(&str, String)> {
        self.follow(module, path, &mut BTreeSet::new())
    }

    /// `seen` ends the search where globs import each other.
    fn follow(
        &self,
        module: &[String],
        path: &[String],
        seen: &mut BTreeSet<(Path, Path)>,
    ) -> Option<(&str, String)> {
        if !seen.insert((module.to_vec(), path.to_vec())) {
            return None;
        }
        let Some((first, rest)) = path.split_first() else {
            return Some((&self.0.get(module)?.name, String::new()));
        };
        let child = [module, &path[..1]].concat();
        // A function may have the name of the module that it is re-exported from.
        let imported = self.0.get(module).and_then(|file| file.imported.get(first));
        let is_child = self.0.contains_key(&child) && (imported.is_none() || !rest.is_empty());
        match (first.as_str(), imported) {
            ("crate", _) => self.follow(&[], rest, seen),
            ("self", _) => self.follow(module, rest, seen),
            ("super", _) => self.follow(module.split_last()?.1, rest, seen),
            _ if is_child => self.follow(&child, rest, seen),
            (_, Some(source)) if source[0] != *first || source.len() > 1 && self.0.contains_key(&child) => {
                self.follow(module, &[source, rest].concat(), seen)
            }
            _ => {
                let file = self.0.get(module)?;
                if file.defined.contains(first) {
                    return Some((&file.name, first.clone()));
                }
                let is_ours = |glob: &&Path| {
                    ["crate", "self", "super"].contains(&glob[0].as_str())
                        || self.0.contains_key(&[module, &glob[..1]].concat())
                };
                let mut globs = file.globs.iter().filter(is_ours);
                globs.find_map(|glob| self.follow(module, &[glob, path].concat(), seen))
            }
        }
    }
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

fn segments(path: &syn::Path) -> Path {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

impl File {
    fn import(&mut self, mut path: Path, tree: &UseTree, is_handed_on: bool) {
        let (source, alias) = match tree {
            UseTree::Path(next) => {
                path.push(next.ident.to_string());
                return self.import(path, &next.tree, is_handed_on);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(path.clone(), tree, is_handed_on));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if source != "self" {
            path.push(source.to_string());
        }
        self.imported.insert(alias.or(path.last().cloned()).unwrap(), path.clone());
        if !is_handed_on {
            self.used.push(path);
        }
    }
}

impl visit::Visit<'_> for File {
    fn visit_item_use(&mut self, item: &ItemUse) {
        let is_handed_on = self.name.ends_with("/mod.rs") && !matches!(item.vis, Visibility::Inherited);
        self.import(Path::new(), &item.tree, is_handed_on);
    }

    /// `pub(super)` uses nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        // A single name that no import can have brought is the file's own, or a variable.
        let names = segments(path);
        let is_known = |name: &String| self.imported.contains_key(name) || !self.globs.is_empty();
        if names.len() > 1 || names.iter().all(is_known) {
            self.used.push(names);
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
        arguments.iter().flatten().for_each(|argument| self.visit_expr(argument));
    }

    fn visit_item_impl(&mut self, item: &ItemImpl) {
        if let (None, Type::Path(implemented)) = (&item.trait_, &*item.self_ty) {
            self.implemented.push(segments(&implemented.path));
        }
        visit::visit_item_impl(self, item);
    }
}
