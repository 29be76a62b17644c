//! What becomes of an overlay when others write to the workload.

use serde_json::json;

use super::{cluster::Workload, *};

const REDIS_IMAGE: &str = "spec: {containers: [{name: redis, image: 'redis:8'}]}";

fn overlaid(template: &str) -> (Workload, Layers) {
    (Workload::new(&task_pod()).with(&own(template)), own(template))
}

fn task_pod_with(edit: impl FnOnce(&mut Value)) -> Value {
    let mut pod = task_pod();
    edit(&mut pod["spec"]);
    pod
}

#[test]
fn what_the_operator_now_declares_is_what_a_removal_restores() {
    let env = "spec: {containers: [{name: awx-task, env: [{name: C, value: c}]}]}";
    let add_variable = |pod: &mut Value| {
        pod["containers"][1]["env"].as_array_mut().unwrap().push(json!({"name": "C", "value": "c"}));
    };
    for (template, declared) in [
        (REDIS_IMAGE, task_pod_with(|pod| pod["containers"][0]["image"] = "redis:7.4".into())),
        // In these three, the operator's write looks just like an empty patch.
        (REDIS_IMAGE, task_pod_with(|pod| pod["containers"][0]["image"] = "redis:8".into())),
        (env, task_pod_with(add_variable)),
        ("spec: {tolerations: null}", task_pod_with(|pod| pod["tolerations"] = Value::Null)),
    ] {
        let (before, layers) = overlaid(template);
        let stored = before.admit(&before.applied(&declared), &layers).unwrap();
        assert_eq!(stored.template, before.template, "{template}");
        assert_eq!(stored.with(&Layers::default()), Workload::new(&declared), "{template}");
    }
}

#[test]
fn a_new_value_under_an_override_leaves_the_stored_template_as_it_is() {
    let (stored, layers) = overlaid("spec: {containers: [{name: redis, image: a}, {name: side, image: b}]}");
    let declared = task_pod_with(|pod| pod["containers"][0]["image"] = "redis:7.4".into());
    let answer = stored.mutate(&stored.applied(&declared), &layers).unwrap();
    assert_eq!(answer.template, stored.template);
    assert_ne!(answer.record, stored.record);
}

#[test]
fn a_persons_edit_stays_unless_it_is_to_the_overlay() {
    let (stored, layers) =
        overlaid("spec: {containers: [{name: redis, readinessProbe: {exec: {}}}, {name: side, image: a}]}");
    let edit = |pod: &mut Value| pod["spec"]["containers"][1]["image"] = "awx:2".into();
    let write = stored.edited(edit).edited(|pod| {
        pod["spec"]["containers"][0]["readinessProbe"]["initialDelaySeconds"] = 3.into();
        pod["spec"]["containers"][2]["image"] = "b".into();
    });
    let after = stored.admit(&write, &layers).unwrap();
    assert_eq!(after.template, stored.edited(edit).template);
    assert_eq!(after.with(&Layers::default()), Workload::new(&task_pod()).edited(edit));
}

#[test]
fn recorded_layers_carry_the_overlay_onto_a_new_base() {
    let (stored, layers) = overlaid(REDIS_IMAGE);
    assert!(is_current(stored.record.as_deref(), &layers));
    assert!(!is_current(stored.record.as_deref(), &Layers::default()) && !is_current(None, &layers));
    let declared = task_pod_with(|pod| pod["containers"][1]["image"] = "awx:2".into());
    let after = stored.admit(&stored.applied(&declared), &Layers::recorded(stored.record.as_deref()));
    assert_eq!(after, Ok(Workload::new(&declared).with(&layers)));
}

#[test]
fn an_overlay_comes_back_after_a_write_that_the_webhook_missed() {
    let upgraded = task_pod_with(|pod| pod["containers"][0]["image"] = "redis:7.4".into());
    for (template, declared) in [
        (REDIS_IMAGE, task_pod()),
        (REDIS_IMAGE, upgraded),
        ("spec: {tolerations: null}", task_pod()),
        ("spec: {containers: [{name: redis, $patch: delete}]}", task_pod()),
    ] {
        let (stored, layers) = overlaid(template);
        let missed = stored.applied(&declared);
        assert_ne!(missed.template, stored.template);
        assert_eq!(missed.with(&layers).template, stored.template, "{template}");
    }
}

#[test]
fn what_the_api_server_makes_of_a_value_is_not_taken_for_a_missed_write() {
    let declared = task_pod_with(|pod| pod["containers"][1]["resources"]["requests"]["cpu"] = "1".into());
    let layers = own("spec: {dnsPolicy: '', restartPolicy: null, securityContext: null, containers: \
        [{name: awx-task, resources: {requests: {cpu: 1000m}}}]}");
    let stored = Workload::new(&declared).with(&layers);
    assert_eq!(stored.mutate(&stored.applied(&declared), &layers), Ok(stored));
}

#[test]
fn either_name_of_the_service_account_is_stable_and_reversible() {
    for field in ["serviceAccountName: mine", "serviceAccount: mine", "serviceAccountName: null"] {
        let (stored, layers) = overlaid(&format!("spec: {{{field}}}"));
        assert_ne!(stored.template["spec"]["serviceAccountName"], "awx");
        stored.assert_survives(&task_pod(), &layers, field);
        assert_eq!(stored.with(&Layers::default()), Workload::new(&task_pod()), "{field}");
    }
}

#[test]
fn a_restored_or_rolled_back_workload_brings_its_own_record() {
    let (backup, layers) = overlaid("spec: {containers: [{name: side, image: a}]}");
    let plain = Workload::new(&task_pod());
    assert_eq!(render("awx", backup.view(), None, &layers).unwrap().template, backup.template);
    assert_eq!(render("awx", backup.view(), None, &Layers::default()).unwrap().template, plain.template);
    let (newer, layers) = overlaid(REDIS_IMAGE);
    assert_eq!(newer.admit(&backup, &layers), Ok(newer));
}

#[test]
fn a_record_that_is_dropped_or_damaged_blocks_nothing() {
    let (stored, layers) = overlaid(REDIS_IMAGE);
    for record in [None, Some("{"), Some("null"), Some(r#"{"v":99,"layers":[{"instance":{}}]}"#)] {
        let mut damaged = stored.clone();
        damaged.record = record.map(str::to_owned);
        assert_eq!(stored.admit(&damaged, &layers).as_ref(), Ok(&stored));
        assert!(Layers::recorded(record).is_empty());
        assert_eq!(damaged.with(&layers).template, stored.template);
    }
}

/// Records are stored. Add to this one; never change it.
#[test]
fn a_record_of_the_first_release_is_written_and_read() {
    const RECORD: &str = include_str!("record-v1.json");
    let layers = Layers::recorded(Some(RECORD));
    let mut stored = Workload::new(&task_pod()).with(&layers);
    assert_eq!(stored.record.as_deref(), Some(RECORD.trim_end()));
    stored.record = Some(RECORD.to_owned());
    assert_eq!(stored.with(&Layers::default()), Workload::new(&task_pod()));
}
