use serde_json::json;

use super::*;
use crate::{
    model::{StringMap, annotation},
    policy::{Policies, Policy},
};

/// A write under one policy, with `--default-ipv6-disabled=true`.
fn filled(defaults: Value, old: Option<Value>, object: &Value) -> Option<Filled> {
    let policy = Policy::read(&json!({"metadata": {"name": "site"}, "spec": {"defaults": defaults}}));
    let policies: Policies = [policy].into_iter().collect();
    let awx = |spec: &Value| serde_json::from_value::<Awx>(json!({"spec": spec})).unwrap();
    let (new, old) = (awx(&object["spec"]), old.as_ref().map(awx));
    let settings = Settings::new(&new, &policies, &StringMap::new());
    fill(&Write { object, old: old.as_ref(), settings: &settings, ipv6_disabled: true })
}

fn spec_after(defaults: Value, old: Option<Value>, spec: Value) -> Option<Value> {
    filled(defaults, old, &json!({"spec": spec})).map(|filled| filled.spec.into())
}

#[test]
fn a_create_gets_what_it_leaves_out_and_a_warning_that_shows_no_secret() {
    let defaults =
        json!({"hostname": "a", "image_version": "24.6.1", "extra_settings": [{"value": "hunter2"}]});
    let filled =
        filled(defaults, None, &json!({"spec": {"hostname": "mine", "image_version": null}})).unwrap();
    assert_eq!(filled.spec["hostname"], "mine");
    assert_eq!(filled.spec["extra_settings"][0]["value"], "hunter2");
    assert_eq!(
        filled.warnings,
        [
            "spec.ipv6_disabled was left out and is set to true from the guard's --default-ipv6-disabled",
            "spec.extra_settings was left out and is set from AWXPolicy site",
            r#"spec.image_version was left out and is set to "24.6.1" from AWXPolicy site"#,
        ]
    );
}

#[test]
fn ipv6_gets_the_old_value_then_the_policys_then_the_flags() {
    let ipv6 = |disabled: bool| json!({"ipv6_disabled": disabled});
    assert_eq!(spec_after(ipv6(true), Some(ipv6(false)), json!({})), Some(ipv6(false)));
    assert_eq!(spec_after(ipv6(false), Some(ipv6(true)), json!({})), Some(ipv6(true)));
    assert_eq!(spec_after(ipv6(false), None, json!({})), Some(ipv6(false)));
    assert_eq!(spec_after(json!({}), None, Value::Null), Some(ipv6(true)));
    assert_eq!(spec_after(ipv6(true), None, ipv6(false)), None);
    assert_eq!(spec_after(ipv6(true), Some(ipv6(true)), ipv6(false)), None);
}

#[test]
fn an_update_gets_back_only_what_it_dropped() {
    let defaults = || json!({"hostname": "a", "admin_email": "b"});
    let old = || Some(json!({"hostname": "mine", "replicas": 2, "image": null}));
    assert_eq!(spec_after(defaults(), old(), old().unwrap()), None);
    assert_eq!(spec_after(defaults(), old(), json!({"hostname": "mine", "replicas": 3})), None);
    assert_eq!(spec_after(defaults(), old(), json!({})), Some(json!({"hostname": "a"})));
}

#[test]
fn a_schema_default_is_the_users_unless_an_apply_leaves_it_out() {
    let manager = |operation: &str, annotations: Value, spec: Value| json!({"operation": operation, "fieldsV1": {"f:metadata": {"f:annotations": annotations}, "f:spec": spec}});
    let owns = || json!({"f:replicas": {}});
    let kubectl = |spec| manager("Update", json!({format!("f:{}", annotation::LAST_APPLIED): {}}), spec);
    let (other, applier) = (manager("Update", json!({}), owns()), |spec| manager("Apply", json!({}), spec));
    for (manifest, managers, is_filled) in [
        (None, json!([other]), false),
        (Some("not JSON"), json!([other]), false),
        (Some(r#"{"spec": {}}"#), json!([kubectl(owns())]), true),
        (Some(r#"{"spec": {"replicas": 1}}"#), json!([kubectl(owns())]), false),
        (Some(r#"{"spec": {}}"#), json!([kubectl(json!({})), other]), false),
        (None, json!([applier(json!({}))]), true),
        (None, json!([applier(owns())]), false),
        (None, json!([applier(json!({})), other]), false),
    ] {
        let metadata =
            json!({"annotations": {annotation::LAST_APPLIED: manifest}, "managedFields": managers});
        let object = json!({"metadata": metadata, "spec": {"replicas": 1, "ipv6_disabled": true}});
        for old in [None, Some(json!({"replicas": 2}))] {
            let replicas =
                filled(json!({"replicas": 3}), old, &object).map(|filled| filled.spec["replicas"].clone());
            assert_eq!(replicas, is_filled.then(|| json!(3)), "{object}");
        }
        // A running instance that has always had the schema's default keeps it.
        assert_eq!(filled(json!({"replicas": 3}), Some(json!({"replicas": 1})), &object), None);
    }
}

#[test]
fn nulls_go_except_where_they_mean_something() {
    let template = json!({"spec": {"tolerations": null}});
    let setting = json!({"setting": "A", "value": {"admins": null}});
    let spec = json!({
        "ipv6_disabled": true, "image": null, "task_pod_template": template,
        "web_resource_requirements": {"limits": {"cpu": null}},
        "extra_settings": [null, setting, {"setting": "B", "value": null}],
    });
    let expected = json!({
        "ipv6_disabled": true, "task_pod_template": template,
        "web_resource_requirements": {"limits": {}},
        "extra_settings": [setting, {"setting": "B"}],
    });
    assert_eq!(spec_after(json!({}), None, spec), Some(expected));

    let scaled =
        |replicas: i32| json!({"replicas": replicas, "security_context_settings": {"fsGroup": null}});
    assert_eq!(spec_after(json!({}), Some(scaled(1)), scaled(2)), None);
}

#[test]
fn a_spec_that_is_no_map_is_left_to_the_api_server() {
    assert_eq!(spec_after(json!({}), None, json!([1])), None);
}
