//! The pods of jobs and backups.

use super::{random::Random, *};
use crate::model::ImageMirror;

fn mirrored(templates: Vec<Layer>) -> Layers {
    let mirror = ImageMirror { from: "quay.io".into(), to: "m.test".into() };
    Layers { templates, mirrors: [&mirror].into_iter().collect() }
}

#[test]
fn a_template_cannot_take_away_what_receptor_needs() {
    for (template, field) in [
        ("metadata: {labels: {ansible-awx-job-id: null}}", "metadata.labels.ansible-awx-job-id"),
        ("metadata: {namespace: other}", "metadata.namespace"),
        ("spec: {priorityClassName: a, priority: 1}", "spec.priority"),
        ("spec: {restartPolicy: OnFailure}", "spec.restartPolicy"),
        ("spec: {containers: [{name: worker, $patch: delete}]}", "spec.containers[worker]"),
        ("spec: {containers: [{$patch: replace}, {name: a, image: a}]}", "spec.containers[worker]"),
        ("spec: {containers: [{name: '*', stdinOnce: false}]}", "spec.containers[worker].stdinOnce"),
        ("spec: {containers: [{name: worker, tty: true}]}", "spec.containers[worker].tty"),
    ] {
        let fields = Vec::from_iter(validate(&yaml(template), Role::Job, "t").into_iter().map(|it| it.field));
        assert_eq!(fields, [format!("t.{field}")]);
    }
    assert_eq!(
        validate(&yaml("spec: {containers: [{name: worker, stdin: true, tty: false}]}"), Role::Job, "t"),
        []
    );
}

#[test]
fn only_the_template_that_does_not_fit_is_left_out() {
    let layers = mirrored(vec![
        Layer::Policy(yaml("spec: {containers: [{name: worker, resources: {limits: {cpu: 1m}}}]}")),
        Layer::Instance(yaml("spec: {initContainers: [{name: setup, image: 'quay.io/a:1'}]}")),
    ]);
    let (pod, errors) = BarePod::Job.shape(&BarePod::Job.stock(), &layers);
    assert_eq!(
        errors[0].to_string(),
        "spec.containers[worker].resources.requests.cpu: must not be above its limit"
    );
    assert_eq!(pod["spec"]["containers"][0]["resources"]["limits"], Value::Null);
    assert_eq!(pod["spec"]["containers"][0]["image"], "m.test/ansible/awx-ee:latest");
    assert_eq!(pod["spec"]["initContainers"][0]["image"], "m.test/a:1");
}

#[test]
fn a_token_that_the_api_server_has_mounted_goes_with_the_setting() {
    let base = yaml(
        "spec: {volumes: [{name: kube-api-access-x, projected: {}}],
          containers: [{name: b-db-management, image: a, volumeMounts: [{name: kube-api-access-x, mountPath: /t}]}]}",
    );
    let template =
        "spec: {automountServiceAccountToken: false, containers: [{name: db-management, tty: true}]}";
    let pod = BarePod::Backup.render(&base, &own(template)).unwrap().pod;
    assert!(!pod.to_string().contains("kube-api-access"), "{pod}");
    assert_eq!(pod["spec"]["containers"][0]["tty"], true);
}

#[test]
fn a_backups_volume_goes_by_its_usual_name() {
    let base =
        BarePod::Backup.stock().to_string().replace(r#""name":"backups""#, r#""name":"nightly-backup""#);
    let template =
        "spec: {containers: [{name: upload, image: a, volumeMounts: [{name: backups, mountPath: /a}]}]}";
    let pod = BarePod::Backup.render(&yaml(&base), &own(template)).unwrap().pod;
    assert_eq!(names(&pod["spec"]["containers"][1]["volumeMounts"]), ["nightly-backup"]);
}

#[test]
fn whatever_the_templates_a_job_can_run_and_a_second_call_changes_nothing() {
    let (stock, mut fitting) = (BarePod::Job.stock(), 0);
    for seed in 0..200 {
        let layers = mirrored(vec![Layer::Instance(Random::new(seed).patch(&["worker"]))]);
        let (pod, errors) = BarePod::Job.shape(&stock, &layers);
        let worker =
            pod["spec"]["containers"].as_array().unwrap().iter().find(|it| it["name"] == "worker").unwrap();
        assert_eq!(worker["image"], "m.test/ansible/awx-ee:latest", "seed {seed}");
        for field in ["args", "stdin", "stdinOnce"] {
            assert_eq!(worker[field], stock["spec"]["containers"][0][field], "seed {seed}");
        }
        assert_eq!(BarePod::Job.shape(&pod, &layers).0, pod, "seed {seed}");
        fitting += usize::from(errors.is_empty());
    }
    assert!((20..200).contains(&fitting), "{fitting} templates fit");
}
