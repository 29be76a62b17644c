use serde_json::{Value, json};

use super::*;

fn errors(defaults: Value, schema: Option<&Schema>) -> Vec<String> {
    check_defaults(defaults.as_object().unwrap(), schema).iter().map(ToString::to_string).collect()
}

fn schema(spec: Value) -> Schema {
    let version = json!({"name": "v1beta1", "schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}});
    Schema::from_crd(&json!({"spec": {"versions": [version]}})).unwrap()
}

#[test]
fn an_unknown_field_gets_the_nearest_real_one() {
    for (written, meant) in [
        ("ipv6_disable", "ipv6_disabled"),
        ("serviceType", "service_type"),
        ("tower_hostname", "hostname"),
        ("task_pod_templates", "task_pod_template"),
    ] {
        let found = errors(json!({written: 1}), None);
        assert!(
            found[0].starts_with(&format!("spec.defaults.{written}: awx-operator 2.19.1 has no")),
            "{found:?}"
        );
        assert!(found[0].ends_with(&format!("the nearest is {meant}")), "{found:?}");
    }
}

#[test]
fn a_crd_decides_names_types_and_choices() {
    let schema = schema(json!({"type": "object", "properties": {
        "mode": {"type": "string", "enum": ["a", "b"]},
        "ports": {"type": "array", "items": {"type": "object", "properties": {"port": {"type": "integer"}}}},
        "labels": {"type": "object", "additionalProperties": {"type": "string"}},
        "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        "size": {"x-kubernetes-int-or-string": true},
    }}));
    let good = json!({"mode": "a", "ports": [{"port": 1}], "labels": {"a": "b"}, "free": {"x": [1]}, "size": 1,
        "upgrade_drain_timeout": 60, "web_pod_template": {"spec": {}}, "ipv6_disabled": null});
    assert_eq!(errors(good, Some(&schema)), [""; 0]);
    let bad = json!({"mode": "hunter2", "ports": [{}, {"port": 1.5}], "labels": {"a": true}, "replicas": 1});
    let found = errors(bad, Some(&schema));
    let fields: Vec<_> = found.iter().map(|error| error.split_once(':').unwrap().0).collect();
    assert_eq!(
        fields,
        ["labels.a", "mode", "ports[1].port", "replicas"].map(|f| format!("spec.defaults.{f}"))
    );
    assert!(found[1].contains("one of a, b") && !found[1].contains("hunter2"));
}

#[test]
fn a_crd_that_keeps_unknown_fields_allows_them() {
    let schema = schema(json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}));
    assert_eq!(errors(json!({"anything": 1}), Some(&schema)), [""; 0]);
    assert_eq!(Schema::from_crd(&json!({"spec": 1})), None);
}

#[test]
fn a_field_at_the_wrong_level_is_told_so_and_a_strange_one_gets_no_hint() {
    let hint = |spec| errors(spec, None).remove(0).split_once("dropped").unwrap().1.to_owned();
    let shallow = "; it is one level too shallow: indent it under";
    assert_eq!(
        hint(json!({"web_resource_requirements": null, "ee_resource_requirements": {}, "limits": {}})),
        format!("{shallow} web_resource_requirements")
    );
    assert_eq!(
        hint(json!({"extra_settings": [{"setting": "A"}], "value": 1})),
        format!("{shallow} extra_settings")
    );
    for deep in [
        json!({"postgres_storage_requirements": {"postgres_storage_class": "fast"}}),
        json!({"task_resource_requirements": {"requests": {"limits": {}}}}),
        json!({"ingress_hosts": [{"hostname": "a", "ingress_class_name": "b"}]}),
        json!({"spec": {}}),
    ] {
        assert_eq!(hint(deep), "; it is indented too deep: move it out");
    }
    for strange in ["requests", "resources", "timezone", "postgres_host", "ldap"] {
        assert_eq!(hint(json!({strange: 1})), "", "{strange}");
    }
    assert_eq!(hint(json!({"imgae": 1})), "; the nearest is image");
}
