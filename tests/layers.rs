//! Imports point down, or sideways without a cycle, and the lower layers stay pure.

// Helpers outside a `#[test]` function fail a test by panicking too.
#![allow(clippy::unwrap_used)]

#[path = "support/modules.rs"]
mod modules;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use modules::Modules;

/// Bottom up.
const LAYERS: [&[&str]; 6] = [
    &["model"],
    &["policy", "rollout", "overlay", "defaults", "schema", "rules", "upgrade"],
    &["admission"],
    &["cluster", "files", "awx_api", "pki", "report", "telemetry"],
    &["server", "controller", "audit", "ops"],
    &["cli"],
];
/// The modules whose files, at any depth, are held to an order among themselves too.
const ORDERED: &[&str] = &["controller", "overlay", "rollout"];
const PURE_LAYERS: usize = 3;
const IMPURE: &[&str] = &[
    "async ",
    "tokio",
    "reqwest",
    "tracing",
    "Client",
    "::now(",
    "Instant",
    "fs::",
    "io::",
    "env::",
    "process::",
    "thread::",
    "println!",
];

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// Each module's files with their code: no comments, and no tests.
fn sources() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let entries = walkdir::WalkDir::new(&root).min_depth(2).into_iter().map(Result::unwrap);
    let mut files: Vec<_> = entries
        .filter(|entry| entry.path().extension().is_some_and(|extension| extension == "rs"))
        .map(|entry| {
            let path = entry.path().strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
            (path.split('/').next().unwrap().to_owned(), path, fs::read_to_string(entry.path()).unwrap())
        })
        .collect();
    let test_modules: Vec<_> = files.iter().flat_map(|(_, path, text)| test_modules(path, text)).collect();
    files.retain(|(_, path, _)| !test_modules.iter().any(|prefix| path.starts_with(prefix)));
    for (_, _, text) in &mut files {
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        *text = code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
    }
    files
}

/// The starts of the paths of the modules that a file declares for tests only.
fn test_modules(path: &str, text: &str) -> Vec<String> {
    let folder = path.trim_end_matches(".rs").trim_end_matches("/mod");
    let names =
        text.split("#[cfg(test)]\nmod ").skip(1).filter_map(|rest| rest.lines().next()?.strip_suffix(';'));
    names.flat_map(|name| [format!("{folder}/{name}.rs"), format!("{folder}/{name}/")]).collect()
}

/// The top-level modules that paths starting with `crate::` name.
fn imports(code: &str) -> BTreeSet<String> {
    let word =
        |text: &str| text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    let mut found = BTreeSet::new();
    for rest in code.split("crate::").skip(1) {
        found.insert(word(rest));
        let mut depth = 0;
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, '{' | ',') => drop(found.insert(word(&rest[at + 1..]))),
                _ => {}
            }
        }
    }
    found.remove("");
    found
}

#[test]
fn imports_are_found_in_every_form() {
    let code = "use crate::{a::{B, c}, d,\n e::F};\nfn f() { crate::g::h(i, j) }";
    assert_eq!(Vec::from_iter(imports(code)), ["a", "d", "e", "g"]);
}

#[test]
fn imports_point_down_or_sideways_without_a_cycle() {
    let mut uses = BTreeMap::<String, BTreeSet<String>>::new();
    for (module, path, code) in sources() {
        let layer = layer_of(&module).unwrap_or_else(|| panic!("{module} is in no layer"));
        let climbs_out =
            "super::".repeat(path.matches('/').count() + usize::from(!path.ends_with("/mod.rs")));
        assert!(!code.contains(&climbs_out), "{path} leaves its module through super");
        for import in imports(&code).into_iter().filter(|import| *import != module) {
            assert!(
                layer_of(&import).is_some_and(|other| other <= layer),
                "{path} imports {import} from above"
            );
            uses.entry(module.clone()).or_default().insert(import);
        }
    }
    assert!(uses["cli"].contains("server"), "no imports were found");
    let left = in_circles(uses);
    assert!(left.is_empty(), "there is a cycle among {:?}", left.keys());
}

/// What is left of a graph without the nodes that lead to no circle, or that no circle leads to.
fn in_circles<T: Ord + Clone>(mut uses: BTreeMap<T, BTreeSet<T>>) -> BTreeMap<T, BTreeSet<T>> {
    loop {
        let before = uses.clone();
        uses.retain(|node, used| {
            used.retain(|other| before.contains_key(other));
            !used.is_empty() && before.values().any(|used| used.contains(node))
        });
        if uses == before {
            return uses;
        }
    }
}

fn all_modules() -> Modules {
    Modules::read(sources().iter().map(|(_, path, code)| (path.as_str(), code.as_str())))
}

fn is_ordered(path: &str) -> bool {
    ORDERED.iter().any(|module| path.split('/').next() == Some(module))
}

#[test]
fn a_name_is_traced_to_the_file_that_defines_it() {
    let modules = Modules::read([
        ("a/mod.rs", "pub use self::{state::State, run::run, steps::*};"),
        ("a/state.rs", "pub struct State; impl State { fn f() { assert!(crate::a::Drain::g()) } }"),
        ("a/run.rs", "use super::steps::{self}; pub(super) fn run(state: u8) { steps::Drain::g() }"),
        ("a/steps/mod.rs", "pub use drain::Step as Drain;"),
        ("a/steps/drain.rs", "use super::super::State; pub struct Step; impl Step {} impl State {}"),
        ("b/mod.rs", "use crate::a::run; impl Clone for crate::a::State {}"),
    ]);
    let uses = modules.uses();
    assert_eq!(uses["a/mod.rs"], [].into());
    assert_eq!(uses["a/run.rs"], ["a/steps/drain.rs", "a/steps/mod.rs"].into());
    assert_eq!(uses["b/mod.rs"], ["a/run.rs", "a/state.rs"].into());
    assert_eq!(Vec::from_iter(in_circles(uses).into_keys()), ["a/state.rs", "a/steps/drain.rs"]);
    assert_eq!(modules.impls()[&("a/state.rs", "State".into())], ["a/state.rs", "a/steps/drain.rs"].into());
}

#[test]
fn the_files_of_a_module_use_each_other_without_a_circle() {
    let modules = all_modules();
    let mut uses = modules.uses();
    uses.retain(|path, _| is_ordered(path));
    for module in ORDERED {
        let is_inside = |path: &&str| path.starts_with(&format!("{module}/"));
        assert!(uses.values().flatten().any(is_inside), "no imports were found in {module}");
    }
    let left = in_circles(uses);
    assert!(left.is_empty(), "these files use each other in a circle: {left:#?}");
}

#[test]
fn a_type_has_its_methods_in_one_file() {
    let modules = all_modules();
    let mut impls = modules.impls();
    impls.retain(|_, files| files.iter().any(|path| is_ordered(path)));
    assert!(!impls.is_empty(), "no impl was found");
    impls.retain(|_, files| files.len() > 1);
    assert!(impls.is_empty(), "these types have methods in several files: {impls:#?}");
}

#[test]
fn decisions_have_no_async_no_io_and_no_clock() {
    let pure: Vec<_> =
        sources().into_iter().filter(|(module, ..)| layer_of(module) < Some(PURE_LAYERS)).collect();
    assert!(pure.len() > 20, "the sources were not found");
    for (_, path, code) in pure {
        for word in IMPURE {
            assert!(!code.contains(word), "{path} uses {word}");
        }
    }
}
