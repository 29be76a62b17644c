use serde_json::json;

use super::*;
use crate::{
    model::{Awx, Role, StringMap},
    overlay::shape::Shape,
    policy::{Policies, Policy, Settings},
};

fn merged(template: &str) -> Value {
    create(&task_pod(), &own(template)).unwrap().template["spec"].take()
}

fn merged_task(fields: &str) -> Value {
    merged(&format!("spec: {{containers: [{{name: awx-task, {fields}}}]}}"))["containers"][1].take()
}

#[test]
fn keyed_lists_keep_the_operators_order_and_append_ours_in_ours() {
    let task = merged_task("env: [{name: Z, value: z}, {name: B, value: new}, {name: C, value: c}]");
    assert_eq!(names(&task["env"]), ["B", "A", "Z", "C"]);
    assert_eq!(task["env"][0]["value"], "new");
}

#[test]
fn other_lists_are_replaced_and_maps_merge() {
    assert_eq!(merged("spec: {tolerations: [{key: mine}]}")["tolerations"], json!([{"key": "mine"}]));
    let task = merged_task("resources: {requests: {cpu: 2, memory: null}, limits: {cpu: 3}}");
    assert_eq!(task["resources"], json!({"requests": {"cpu": 2}, "limits": {"cpu": 3}}));
}

#[test]
fn directives_delete_and_replace() {
    assert_eq!(
        names(&merged("spec: {containers: [{name: redis, $patch: delete}]}")["containers"]),
        ["awx-task"]
    );
    assert_eq!(merged("spec: {tolerations: {$patch: delete}}").get("tolerations"), None);
    assert_eq!(merged_task("env: [{$patch: replace}, {name: A}]")["env"], json!([{"name": "A"}]));
    assert_eq!(merged_task("$patch: replace, image: mine"), json!({"name": "awx-task", "image": "mine"}));
    let task = merged_task("resources: {$patch: replace, limits: {cpu: 1, memory: null}}");
    assert_eq!(task["resources"], json!({"limits": {"cpu": 1}}));
}

#[test]
fn a_value_source_or_handler_displaces_the_operators() {
    let secret = json!({"secretKeyRef": {"name": "s", "key": "k"}});
    let task = merged_task(&format!("env: [{{name: A, value: a}}, {{name: B, valueFrom: {secret}}}]"));
    assert_eq!(task["env"], json!([{"name": "B", "valueFrom": secret}, {"name": "A", "value": "a"}]));
    assert_eq!(
        merged_task(&format!("env: [{{name: A, valueFrom: {secret}}}]"))["env"][1]["valueFrom"],
        secret
    );
    let probe = &merged_task("readinessProbe: {httpGet: {port: 80}}")["readinessProbe"];
    assert_eq!(*probe, json!({"httpGet": {"port": 80}, "periodSeconds": 5}));
    let volumes = &merged("spec: {volumes: [{name: projects, futureSource: {id: 1}}]}")["volumes"];
    assert_eq!(*volumes, json!([{"name": "projects", "futureSource": {"id": 1}}]));
    // A stray field is no source.
    assert!(
        merged("spec: {volumes: [{name: projects, readOnly: true}]}")["volumes"][0]["emptyDir"].is_object()
    );
}

#[test]
fn a_star_applies_to_every_container_of_its_list_before_named_entries() {
    let pod = merged(
        r#"spec: {containers: [{name: redis, workingDir: /r}, {name: side, image: s}, {name: "*", workingDir: /all}]}"#,
    );
    assert_eq!(names(&pod["containers"]), ["redis", "awx-task", "side"]);
    assert_eq!([0, 1, 2].map(|index| &pod["containers"][index]["workingDir"]), ["/r", "/all", "/all"]);
    assert_eq!(pod["initContainers"], task_pod()["spec"]["initContainers"]);
}

#[test]
fn policies_come_first_and_only_they_have_aliases() {
    let template =
        |name: &str, dir: &str| json!({"spec": {"containers": [{"name": name, "workingDir": dir}]}});
    let policy = |name: &str, priority: i32| {
        let spec = json!({"priority": priority, "podTemplates": {"task": template("task", name), "web": {}}});
        Policy::read(&json!({"metadata": {"name": name}, "spec": spec}))
    };
    let policies: Policies = [policy("strong", 2), policy("weak", 1)].into_iter().collect();
    let layers = |own: Value, role| {
        let awx: Awx = serde_json::from_value(json!({"spec": {"task_pod_template": own}})).unwrap();
        Layers::of(&Settings::new(&awx, &policies, &StringMap::new()), role)
    };

    let rendered = create(&task_pod(), &layers(template("task", "own"), Role::Task)).unwrap();
    assert_eq!(rendered.template["spec"]["containers"][1]["workingDir"], "strong");
    let sentence = "skipped spec.containers[task]: it matches no container and has no image; the pod has redis, awx-task";
    assert_eq!(rendered.skipped, [sentence]);
    assert_eq!(skipped(rendered.record.as_deref()), [sentence]);

    let rendered = create(&task_pod(), &layers(template("awx-task", "own"), Role::Task)).unwrap();
    assert_eq!(rendered.template["spec"]["containers"][1]["workingDir"], "own");
    assert!(layers(Value::Null, Role::Web).is_empty());
}

#[test]
fn ports_differ_by_protocol() {
    let task = merged_task(
        "ports: [{containerPort: 8052, protocol: UDP}, {containerPort: 8052, protocol: TCP, name: a}]",
    );
    let expected =
        yaml("[{containerPort: 8052, protocol: TCP, name: a}, {containerPort: 8052, protocol: UDP}]");
    assert_eq!(task["ports"], expected);
}

#[test]
fn a_variable_that_is_there_twice_is_changed_twice_and_restored() {
    let mut pod = task_pod();
    pod["spec"]["containers"][0]["env"] = yaml("[{name: A, value: one}, {name: B}, {name: A, value: two}]");
    let plain = cluster::Workload::new(&pod);
    for (entry, expected) in [
        ("value: new", "[{name: A, value: new}, {name: B}, {name: A, value: new}]"),
        ("$patch: delete", "[{name: B}]"),
    ] {
        let stored = plain
            .with(&own(&format!("spec: {{containers: [{{name: redis, env: [{{name: A, {entry}}}]}}]}}")));
        assert_eq!(stored.template["spec"]["containers"][0]["env"], yaml(expected));
        assert_eq!(stored.with(&Layers::default()), plain);
    }
}

#[test]
fn fields_newer_than_this_build_survive_with_a_warning() {
    let template = "spec: {future: {list: [1]}, contianers: []}";
    assert_eq!(merged(template)["future"], json!({"list": [1]}));
    let warnings: Vec<_> = unknown_fields(&yaml(template), "t").iter().map(ToString::to_string).collect();
    let unknown = "is unknown, so the API server may drop it";
    assert_eq!(
        warnings,
        [
            format!("t.spec.contianers: {unknown}; did you mean containers?"),
            format!("t.spec.future: {unknown}")
        ]
    );
}

#[test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
fn merge_keys_are_those_of_kubernetes() {
    let table = shared("data/pod-template-merge-keys.tsv");
    let table = std::fs::read_to_string(table).unwrap();
    assert!(table.lines().count() > 100);
    for row in table.lines().skip(1) {
        let [path, strategy, key, all_keys] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let shape = path.split('.').fold(Shape::Template, |parent, field| {
            match (parent.field(field.trim_end_matches("[]")), field.ends_with("[]")) {
                (Shape::Keyed(list), true) => list.entry,
                (shape, _) => shape,
            }
        });
        match shape {
            Shape::Keyed(list) => {
                assert_eq!((list.key, list.qualifier.is_some()), (key, all_keys.contains(',')), "{path}");
            }
            Shape::Set => assert_eq!((strategy, key), ("merge", "-"), "{path}"),
            _ => assert_eq!(strategy, "replace", "{path}"),
        }
    }
}
