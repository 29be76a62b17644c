//! Imports point down, or sideways without a cycle, and the lower layers stay pure.

// Helpers outside a `#[test]` function fail a test by panicking too.
#![allow(clippy::unwrap_used)]

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

/// Bottom up.
const LAYERS: [&[&str]; 6] = [
    &["model"],
    &["policy", "rollout", "overlay", "defaults", "schema", "rules"],
    &["admission"],
    &["cluster", "files", "awx_api", "pki", "report", "telemetry"],
    &["server", "controller", "audit", "ops"],
    &["cli"],
];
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
    while let Some(free) = uses.keys().find(|m| uses[*m].iter().all(|used| !uses.contains_key(used))).cloned()
    {
        uses.remove(&free);
    }
    assert!(uses.is_empty(), "there is a cycle among {:?}", uses.keys());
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
