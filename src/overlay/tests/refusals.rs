use serde_json::json;

use super::*;

fn only(errors: Vec<FieldError>) -> String {
    assert_eq!(errors.len(), 1, "{errors:?}");
    let error = errors[0].to_string();
    assert!(!error.contains("hunter2"), "{error}");
    error
}

fn in_redis(fields: &str) -> String {
    format!("spec: {{containers: [{{name: redis, {fields}}}]}}")
}

#[test]
fn a_partial_template_is_refused_with_its_path_and_without_its_values() {
    for (template, expected) in [
        ("hunter2", "t: must be a map"),
        ("$patch: replace", "t: cannot be removed or replaced"),
        ("spec: {containers: {name: hunter2}}", "t.spec.containers: must be a list"),
        ("spec: {containers: null}", "t.spec.containers: cannot be removed"),
        ("spec: {containers: [{image: a, name: Big}]}", "t.spec.containers[0].name: must be at most 63"),
        ("spec: {volumes: [{emptyDir: {}}]}", "t.spec.volumes[0].name: is required"),
        (
            "spec: {volumes: [{name: a, emptyDir: {}, secret: {}}]}",
            "t.spec.volumes[0]: cannot have more than one",
        ),
        ("spec: {volumes: [null]}", "t.spec.volumes[0]: is empty"),
        ("spec: {tolerations: [{key: a, $patch: delete}]}", "t.spec.tolerations[0]: cannot be deleted"),
        ("spec: {$patch: hunter2}", "t.spec.$patch: must be delete or replace"),
        ("spec: {$retainKeys: []}", "t.spec.$retainKeys: is not supported"),
        ("spec: {hostNetwork: hunter2}", "t.spec.hostNetwork: must be true or false"),
        ("spec: {hostAliases: [{ip: hunter2}]}", "t.spec.hostAliases[0].ip: must be an IP address"),
        ("spec: {ephemeralContainers: [{name: a}]}", "t.spec.ephemeralContainers: is not allowed"),
        ("metadata: {labels: {a: hunter2 x}}", "t.metadata.labels.a: must be at most 63"),
        ("metadata: {labels: {a/b/c: d}}", "t.metadata.labels.a/b/c: is not a valid key"),
        (
            "metadata: {annotations: {scrape: true}}",
            "t.metadata.annotations.scrape: must be a string: put it in",
        ),
        ("metadata: {labels: null}", "t.metadata.labels: cannot be removed"),
        ("metadata: {annotations: {$patch: replace}}", "t.metadata.annotations: cannot be removed"),
        (
            "metadata: {annotations: {checksum-config: a}}",
            "t.metadata.annotations.checksum-config: cannot be",
        ),
        (
            "metadata: {labels: {app.kubernetes.io/name: null}}",
            "t.metadata.labels.app.kubernetes.io/name: cannot",
        ),
        (
            "metadata: {labels: {app.kubernetes.io/operator-version: a}}",
            "t.metadata.labels.app.kubernetes.io/op",
        ),
    ] {
        let error = only(validate(&yaml(template), Role::Task, "t"));
        assert!(error.starts_with(expected), "{template}: {error}");
    }
    for (fields, expected) in [
        ("env: [{name: A, value: 1}]", "env[0].value: must be a string"),
        ("env: [{name: A=hunter2}]", "env[0].name: must not be empty or hold '='"),
        ("env: [{name: A, value: hunter2, valueFrom: {fieldRef: {}}}]", "env[0]: cannot have both"),
        ("ports: [{containerPort: 70000}]", "ports[0].containerPort: must be between"),
        ("ports: [{containerPort: '80'}]", "ports[0].containerPort: must be a 32-bit whole number"),
        ("ports: [{containerPort: 80, protocol: tcp}]", "ports[0].protocol: must be TCP"),
        ("ports: [{containerPort: 80, name: prometheus-metrics}]", "ports[0].name: must be at most 15"),
        ("resources: {limits: {memory: 2GB}}", "resources.limits.memory: must be a quantity"),
        ("resources: {limits: {cpu: -1}}", "resources: cannot hold a negative"),
        (
            "volumeMounts: [{mountPath: /a, subPath: ../hunter2}]",
            "volumeMounts[0].subPath: must be a relative",
        ),
        ("livenessProbe: {exec: {}, grpc: {port: 1}}", "livenessProbe: cannot have more than one handler"),
        ("imagePullPolicy: always", "imagePullPolicy: must be Always"),
    ] {
        let error = only(validate(&yaml(&in_redis(fields)), Role::Task, "t"));
        assert!(error.starts_with(&format!("t.spec.containers[0].{expected}")), "{fields}: {error}");
    }
}

#[test]
fn an_invalid_result_is_refused() {
    let in_task = |fields: &str| in_redis(fields).replace("redis", "awx-task");
    for (template, expected) in [
        (
            in_redis("volumeMounts: [{mountPath: /a, name: none}]"),
            "containers[redis].volumeMounts[/a].name: names no",
        ),
        (in_redis("volumeMounts: [{mountPath: /a}]"), "containers[redis].volumeMounts[/a].name: is required"),
        (in_redis("image: null"), "containers[redis].image: is required"),
        (in_redis("livenessProbe: {periodSeconds: 1}"), "containers[redis].livenessProbe: needs a handler"),
        (
            in_redis("livenessProbe: {httpGet: {path: /}}"),
            "containers[redis].livenessProbe.httpGet.port: is req",
        ),
        (
            in_task("resources: {limits: {memory: 64Mi}}"),
            "containers[awx-task].resources.requests.memory: must not",
        ),
        (
            in_task("env: [{name: A, valueFrom: {fieldRef: null}}]"),
            "containers[awx-task].env[A].valueFrom: needs",
        ),
        (
            "spec: {volumes: [{name: projects, $patch: delete}]}".into(),
            "containers[awx-task].volumeMounts[/projects]",
        ),
        ("spec: {containers: [{name: '*', $patch: delete}]}".into(), "containers: must hold at least one"),
        (
            "spec: {containers: [{name: init, image: a}]}".into(),
            "initContainers[init].name: is also the name",
        ),
        (
            "spec: {initContainers: [{name: init, lifecycle: {}}]}".into(),
            "initContainers[init].lifecycle: needs",
        ),
        ("spec: {restartPolicy: Never}".into(), "restartPolicy: must be Always"),
        ("spec: {activeDeadlineSeconds: 5}".into(), "activeDeadlineSeconds: is allowed only in a Job"),
        ("spec: {hostNetwork: 1}".into(), "hostNetwork: must be true or false"),
    ] {
        let error = only(create(&task_pod(), &own(&template)).unwrap_err());
        assert!(error.starts_with(&format!("spec.{expected}")), "{template}: {error}");
    }
}

#[test]
fn a_hardening_template_is_refused_on_a_privileged_container() {
    let mut pod = task_pod();
    pod["spec"]["containers"][1]["securityContext"] = json!({"privileged": true});
    let layers = own("spec: {containers: [{name: '*', securityContext: {allowPrivilegeEscalation: false}}]}");
    assert!(
        only(create(&pod, &layers).unwrap_err()).starts_with("spec.containers[awx-task].securityContext.")
    );
}

#[test]
fn the_instance_label_selects_only_database_pods() {
    let template = "metadata: {labels: {app.kubernetes.io/instance: mine}}";
    assert_eq!(validate(&yaml(template), Role::Task, "spec.task_pod_template"), []);
    only(validate(&yaml(template), Role::Postgres, "spec.postgres_pod_template"));
    let mut pod = task_pod();
    assert!(create(&pod, &own(template)).is_ok());
    pod["metadata"]["labels"] =
        yaml("{app.kubernetes.io/component: database, app.kubernetes.io/instance: a}");
    only(create(&pod, &own(template)).unwrap_err());
}

#[test]
fn claims_and_the_operators_own_mistakes_are_not_held_against_a_template() {
    let mut pod = task_pod();
    pod["spec"]["volumes"] = Value::Null;
    pod["spec"]["containers"][0]["imagePullPolicy"] = "Sometimes".into();
    let sidecar =
        "spec: {containers: [{name: backup, image: a, volumeMounts: [{name: projects, mountPath: /p}]}]}";
    assert!(create(&pod, &own(sidecar)).is_ok());
}

#[test]
fn what_could_not_be_recorded_is_refused() {
    let deep = (0..100).fold(json!(1), |inner, _| json!({"a": inner}));
    assert!(only(validate(&deep, Role::Task, "t")).ends_with("is nested deeper than 32 levels"));
    let large = |kib: usize| json!({"metadata": {"annotations": {"a": "x".repeat(kib * 1024)}}});
    assert_eq!(only(validate(&large(128), Role::Task, "t")), "t: is larger than 128 KiB");
    let layers = Layers::from(vec![Layer::Policy(large(70)), Layer::Instance(large(70))]);
    assert!(only(create(&task_pod(), &layers).unwrap_err()).ends_with("exceed 128 KiB"));
}

#[test]
fn a_key_cannot_forge_a_line() {
    let error = only(validate(&json!({"metadata": {"labels": {"a\n\u{1b}[2J": "b"}}}), Role::Task, "t"));
    assert!(error.starts_with(r"t.metadata.labels.a\n\u{1b}[2J: "), "{error}");
}
