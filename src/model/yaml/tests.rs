use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;

fn read(text: &str, dialect: Dialect) -> Result<Value, Cause> {
    Reader::new(text, dialect).all().map(|documents| documents[0].to_value()).map_err(|error| error.cause)
}

#[test]
fn unquoted_scalars_follow_the_dialect() {
    for (text, kubernetes, ansible) in [
        ("yes", json!(true), json!(true)),
        ("Off", json!(false), json!(false)),
        ("oFF", json!("oFF"), json!("oFF")),
        ("y", json!(true), json!("y")),
        ("0644", json!(420), json!(420)),
        ("0o644", json!(420), json!("0o644")),
        ("089", json!(89), json!("089")),
        ("-0x1F", json!(-31), json!(-31)),
        ("1_000", json!(1000), json!(1000)),
        ("1e3", json!(1000), json!("1e3")),
        ("1.0", json!(1), json!(1.0)),
        ("24.6", json!(24.6), json!(24.6)),
        ("24.6.1", json!("24.6.1"), json!("24.6.1")),
        ("22:30", json!("22:30"), json!(1350)),
        ("80:80", json!("80:80"), json!("80:80")),
        ("2024-01-02", json!("2024-01-02"), json!("2024-01-02")),
        ("-inf", json!("-inf"), json!("-inf")),
        ("'yes'", json!("yes"), json!("yes")),
        ("!!str 1", json!("1"), json!("1")),
        ("!!int '1'", json!(1), json!(1)),
        ("", json!(null), json!(null)),
    ] {
        let text = format!("key: {text}");
        assert_eq!(read(&text, Dialect::Kubernetes), Ok(json!({"key": kubernetes})), "{text}");
        assert_eq!(read(&text, Dialect::Ansible), Ok(json!({"key": ansible})), "{text}");
    }
}

#[test]
fn merge_keys_follow_the_dialect() {
    let text =
        "- &a {k: a, l: a, m: a}\n- &b {k: b, o: b}\n- {l: above, <<: [*a, *b], m: below, '<<': quoted}";
    let merged = |l| json!({"k": "a", "l": l, "m": "below", "o": "b", "<<": "quoted"});
    assert_eq!(read(text, Dialect::Kubernetes).unwrap()[2], merged("a"));
    assert_eq!(read(text, Dialect::Ansible).unwrap()[2], merged("above"));
}

#[test]
fn limits_refuse_bombs() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(read(&nested(MAX_DEPTH), Dialect::Ansible).is_ok());
    for text in [nested(MAX_DEPTH + 1), nested(100_000), "- ".repeat(100_000)] {
        assert_eq!(read(&text, Dialect::Ansible), Err(Cause::TooDeep));
    }
    let chain = |width| {
        let level = |n: usize| format!("- &a{} [{}]\n", n + 1, format!("*a{n},").repeat(width));
        format!("- &a0 x\n{}", (0..200).map(level).collect::<String>())
    };
    assert_eq!(read(&chain(1), Dialect::Kubernetes), Err(Cause::TooDeep));
    assert_eq!(read(&chain(9), Dialect::Kubernetes), Err(Cause::TooManyAliases(Dialect::Kubernetes)));
    assert!(matches!(read("&a [*a]", Dialect::Kubernetes), Err(Cause::Syntax(_))));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn any_text_is_read_or_refused_at_a_place_inside_it(
        text in r#"(- |: |\n|\r|  |\t|---|\.\.\.|&a |\*a|<<: |!!int |\? |[|>][-+2]?|[\[\]{},'"\\#%é0.xe_+]|\PC){0,30}"#,
    ) {
        for dialect in [Dialect::Kubernetes, Dialect::Ansible] {
            match Reader::new(&text, dialect).all() {
                Ok(nodes) => prop_assert!(nodes.iter().all(|node| text.is_char_boundary(node.span.start))),
                Err(error) => prop_assert!(text.is_char_boundary(error.offset)),
            }
        }
    }
}
