use std::fs;

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;

const AWX: &str = "apiVersion: awx.ansible.com/v1beta1\nkind: AWX\nmetadata:\n  name: awx\nspec:\n  hostname: é\n  tolerations: |\n    - key: a\n";

fn values(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    parse("f", bytes.as_ref()).unwrap().into_iter().map(|document| document.value).collect()
}

fn error(bytes: impl AsRef<[u8]>) -> String {
    parse("f", bytes.as_ref()).and_then(Objects::from_documents).unwrap_err().to_string()
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = values(AWX);
    let utf16 =
        |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
    let windows = format!("\u{feff}{}", AWX.replace('\n', "\r\n"));
    for bytes in [
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        windows.into_bytes(),
        format!("\u{feff}---\n\u{feff}{AWX}").into_bytes(),
        format!("# a\n---\n---\n{AWX}...\n---\n# b\n").into_bytes(),
        serde_json::to_string_pretty(&clean[0]).unwrap().replace("\n  ", "\n\t").into_bytes(),
        json!({"kind": "List", "items": clean}).to_string().into_bytes(),
    ] {
        assert_eq!(values(bytes), clean);
    }
}

#[test]
fn json_values_follow_one_another() {
    let documents = parse("f", b"{\"a\": 1}{\"a\": 2}\n{\n\"a\": \"\\ud83d\\ude00\\/\"}\n").unwrap();
    let found: Vec<_> = documents.iter().map(|d| (d.value["a"].clone(), d.place("a").line)).collect();
    assert_eq!(found, [(json!(1), 1), (json!(2), 1), (json!("😀/"), 3)]);
    assert!(error("{\"a\": 1}\n{\"a\": [}\n").starts_with("f:2: "));
}

#[test]
fn the_items_of_a_typed_list_take_its_type() {
    let list = json!({"apiVersion": "v1", "kind": "SecretList", "items": [{"metadata": {"name": "a"}}]});
    assert_eq!(parse("f", list.to_string().as_bytes()).unwrap()[0].kind(), Some(Kind::Secret));
}

#[test]
fn errors_name_the_file_line_and_cause() {
    assert!(error("a: 1\nb: c: d\n").starts_with("f:2: mapping values are not allowed"));
    assert!(error(b"a: 1\r\nb: caf\xe9\r\n").starts_with("f:2: not UTF-8"));
    assert!(error(AWX.replace("name: awx", "name: [a]")).starts_with("f:4: metadata.name: invalid type"));
    assert!(error(AWX.replace("kind: AWX", "kind: Awx")).starts_with("f:2: kind: awx-operator has no such"));
    assert!(
        error(AWX.replace("/v1beta1", "")).starts_with("f:1: apiVersion: must be awx.ansible.com/v1beta1")
    );
    let policy = "apiVersion: awx-guard.dev/v1alpha1\nkind: AWXPolicy\nspec:\n  rollout:\n    pin: always\n";
    assert!(error(policy).starts_with("f:5: spec.rollout.pin: unknown variant"));
}

#[test]
fn a_field_is_found_or_the_nearest_around_it() {
    let text =
        "base: &base {x: 1}\nspec:\n  a.b/c: é # note\n  list:\n  - k: 1\n  - {k: 2, l: 3}\n  <<: *base\n";
    let document = &parse("f", text.as_bytes()).unwrap()[0];
    let found = |field| {
        let Place { line, before, key, value, is_exact, .. } = document.place(field);
        (line, format!("{before}<{key}>{value}"), is_exact)
    };
    assert_eq!(found("spec.a.b/c"), (3, "  <a.b/c>: é".into(), true));
    assert_eq!(found("spec.list[1].k"), (6, "  - {<k>: 2".into(), true));
    assert_eq!(found("spec.list[0].missing"), (5, "  - <>k: 1".into(), false));
    assert_eq!(found("spec.x"), (1, "base: &base {<x>: 1".into(), true));
    assert_eq!(found("spec.list[9]"), (4, "  <list>:".into(), false));
}

#[test]
fn objects_are_sorted_by_kind_and_secrets_compare_across_encodings() {
    let text = format!(
        "{AWX}---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, data: {{a: eA==}}, stringData: {{b: x}}}}\n\
         ---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: d}}}}\n\
         ---\n{{apiVersion: example.com/v1, kind: AWX}}\n---\n{{apiVersion: awx.ansible.com/v1beta1, kind: AWXBackup}}\n---\njust text\n"
    );
    let objects = Objects::from_documents(parse("f", text.as_bytes()).unwrap()).unwrap();
    assert_eq!(objects.awxs.iter().map(|awx| awx.key().to_string()).collect::<Vec<_>>(), ["default/awx"]);
    assert_eq!(objects.workloads[0].1["metadata"]["namespace"], "default");
    let keys = objects.secrets["default"]["s"].keys().unwrap();
    assert_eq!(keys["a"].known().unwrap(), keys["b"].known().unwrap());
}

#[cfg(unix)]
#[test]
fn a_folder_is_read_in_order_past_bad_files_and_loops() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    for name in ["b", "..data"] {
        fs::create_dir(path(name)).unwrap();
    }
    for (name, text) in
        [("c.json", "3"), ("b/x.YML", "2"), ("a.yaml", "["), ("d.txt", "4"), ("..data/c.json", "5")]
    {
        fs::write(path(name), text).unwrap();
    }
    std::os::unix::fs::symlink(folder.path(), path("b/loop")).unwrap();
    fs::File::create(path("e.yaml")).unwrap().set_len(walk::MAX_FILE_BYTES + 1).unwrap();
    let found: Vec<_> = read(&[folder.path().to_owned()])
        .map(|d| d.map_or_else(|error| error.cause, |d| d.value.to_string()))
        .collect();
    assert_eq!(found, ["unclosed bracket '['", "2", "3", "larger than 128 MiB"]);
}

/// Printable characters, and those that JSON escapes.
const TEXT: &str = r"[\PC\x00-\x1f]{0,9}|[ -~]{0,9}";

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        TEXT.prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(TEXT, inner, 0..4).prop_map(|map| map.into_iter().collect()),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_json_reads_as_json(value in any_json()) {
        let value = json!({"a": value});
        prop_assert_eq!(values(format!("{value}{value:#}")), [value.clone(), value]);
    }

    #[test]
    fn damaged_files_are_read_or_refused_with_a_line(edits in prop::collection::vec((0..AWX.len(), any::<u8>()), 1..4)) {
        let mut bytes = AWX.as_bytes().to_vec();
        for (at, byte) in edits {
            bytes[at] = byte;
        }
        match parse("f", &bytes) {
            Ok(documents) => prop_assert!(documents.iter().all(|d| d.place("spec.hostname").line >= 1)),
            Err(error) => prop_assert!(error.line.is_some()),
        }
    }
}
