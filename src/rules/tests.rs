use std::{collections::BTreeSet, fs, path::Path};

use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{
    example::Example,
    reading::{pasted, python},
    upgrade_example::UpgradeExample,
    *,
};

/// Each finding of a write as `level rule field`.
fn judged(example: &str) -> Vec<String> {
    let findings = Example::parse(example)[0].judge(evaluate);
    findings.iter().map(|finding| format!("{} {} {}", finding.level, finding.rule, finding.field)).collect()
}

fn findings_in(spec: Value) -> Vec<Finding> {
    Example { spec: serde_json::from_value(spec).unwrap(), ..Example::default() }.judge(evaluate)
}

fn setting(value: &str) -> Value {
    json!({"extra_settings": [{"setting": "A", "value": value}]})
}

#[test]
fn every_rule_fails_and_passes_its_fixtures() {
    let mut wrong = Vec::new();
    for rule in catalogue() {
        let examples = Example::of(rule.with(()));
        assert!(examples[0].fails.is_some(), "{} needs a failing example, first", rule.id);
        assert!(
            examples.iter().any(|example| example.passes.is_some()),
            "{} needs a passing example",
            rule.id
        );
        for (index, example) in examples.iter().enumerate() {
            let findings = example.audit();
            let is_right = match (&example.fails, findings.as_slice()) {
                (Some(field), [only]) => only.rule == rule.id && only.field == *field,
                (Some(_), _) => false,
                (None, _) => findings.iter().all(|finding| finding.rule != rule.id),
            };
            if !is_right || format!("{findings:?}").to_lowercase().contains("hunter2") {
                wrong.push(format!("{}, example {}: {findings:#?}", rule.id, index + 1));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_check_of_an_upgrade_meets_its_fixtures() {
    let mut wrong = Vec::new();
    for rule in UPGRADE_RULES {
        let examples = UpgradeExample::of(rule.id);
        let is_complete =
            examples[0].fails.is_some() && examples.iter().any(|example| example.passes.is_some());
        assert!(is_complete, "{} needs a failing example, first, and a passing one", rule.id);
        for (index, example) in examples.iter().enumerate() {
            let plan = example.plan(&[]);
            if !example.is_met_by(&plan, rule.id, rule.level) || format!("{plan:?}").contains("hunter2") {
                wrong.push(format!("{}, example {}: {plan:#?}", rule.id, index + 1));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_check_has_a_policys_level_and_only_an_approval_waives_it_against_that_policy() {
    const ID: &str = "upgrade-bad-release";
    let level = |more: &str, waived: &[&str]| {
        let example: UpgradeExample = example::documents(&format!("to: 2.13.0\n{more}")).remove(0);
        let plan = example.plan(&Vec::from_iter(waived.iter().map(ToString::to_string)));
        plan.findings.iter().find(|finding| finding.rule == ID).map(|finding| finding.level)
    };
    let waiver = "annotations: {awx-guard.dev/waive: upgrade-bad-release}";
    let overruled = format!("{waiver}\npolicy: {{allowOverrides: false}}");
    assert_eq!([level(waiver, &[]), level(&overruled, &[ID])], [Some(Level::Warn); 2]);
    assert_eq!(level(&overruled, &["upgrade-unhealthy"]), Some(Level::Deny));
    assert_eq!(level("policy: {rules: {upgrade-bad-release: 'off'}}", &[]), None);
    assert_eq!(
        level("stateful_sets: []\npolicy: {rules: {upgrade-bad-release: deny}}", &[]),
        Some(Level::Deny)
    );
}

#[test]
fn every_file_of_a_rule_is_registered() {
    let ids: BTreeSet<_> = catalogue()
        .map(|rule| rule.id)
        .chain(UPGRADE_RULES.iter().map(|rule| rule.id))
        .map(str::to_owned)
        .collect();
    assert_eq!(ids.len(), catalogue().count() + UPGRADE_RULES.len());
    for folder in ["checks", "fixtures"] {
        let files =
            fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/rules").join(folder)).unwrap();
        let stems =
            files.map(|file| file.unwrap().path().file_stem().unwrap().to_string_lossy().replace('_', "-"));
        assert_eq!(stems.filter(|stem| stem != "mod").collect::<BTreeSet<_>>(), ids);
    }
}

#[test]
fn what_is_stored_is_never_denied_when_it_is_written_again() {
    for example in catalogue().flat_map(Example::of) {
        let findings = example.again().judge(evaluate);
        assert!(findings.iter().all(|finding| finding.level == Level::Warn), "{findings:?}");
    }
}

#[test]
fn an_old_finding_that_has_moved_warns_and_a_new_one_is_denied() {
    let found = judged(
        "old: {extra_settings: [{setting: A, value: word}], task_extra_env: '- {name: A, value: 1}'}\n\
         spec: {extra_settings: [{setting: B, value: word}, {setting: A, value: word}],\n  \
         task_extra_env: \"# more\\n- {name: A, value: 1}\\n- {name: B, value: 2}\"}",
    );
    assert_eq!(
        found,
        [
            "deny settings-python spec.extra_settings[0].value",
            "warn settings-python spec.extra_settings[1].value",
            "deny yaml-shape spec.task_extra_env",
            "warn yaml-shape spec.task_extra_env",
        ]
    );
}

#[test]
fn policies_set_levels_and_a_waiver_lowers_them_where_it_may() {
    let spec = "spec: {image: awx, image_pull_secret: a, nodeport_port: 1}";
    let levels = "rules: {image-without-version: warn, deprecated-field: 'off', ignored-field: deny}";
    let waiver = "annotations: {awx-guard.dev/waive: 'other, ignored-field'}";
    let found = |level| {
        [
            "warn image-without-version spec.image".to_owned(),
            format!("{level} ignored-field spec.nodeport_port"),
        ]
    };
    assert_eq!(judged(&format!("{spec}\npolicy: {{{levels}}}")), found("deny"));
    assert_eq!(judged(&format!("{spec}\n{waiver}\npolicy: {{{levels}}}")), found("warn"));
    assert_eq!(
        judged(&format!("{spec}\n{waiver}\npolicy: {{{levels}, allowOverrides: false}}")),
        found("deny")
    );
}

#[test]
fn nothing_lowers_a_broken_pod_template_or_policy() {
    let template = "spec: {web_pod_template: {spec: {hostNetwork: 1}}}";
    for lowered in
        ["annotations: {awx-guard.dev/waive: pod-template}", "policy: {rules: {pod-template: 'off'}}"]
    {
        let found = judged(&format!("{template}\n{lowered}"));
        assert_eq!(found, ["deny pod-template spec.web_pod_template.spec.hostNetwork"]);
    }
    assert_eq!(
        judged("AWXPolicy: {rules: {policy-invalid: warn, a: warn}}"),
        ["deny policy-invalid spec.rules.a"]
    );
}

#[test]
fn a_stored_mistake_of_a_policy_hides_no_new_one() {
    let [stored, new] = ["a", "b"].map(|schedule| format!("{{schedule: {schedule}, duration: 1h}}"));
    let found = judged(&format!(
        "old: {{priority: high, rollout: {{windows: [{stored}]}}}}\n\
         AWXPolicy: {{priority: high, rollout: {{windows: [{stored}, {new}], pin: always}}}}"
    ));
    let denied: Vec<_> =
        found.iter().filter_map(|finding| finding.strip_prefix("deny policy-invalid ")).collect();
    assert_eq!((found.len(), denied), (4, vec!["spec.rollout.pin", "spec.rollout.windows[1].schedule"]));
}

#[test]
fn a_stored_mistake_in_a_policys_defaults_may_move() {
    let mounts = |above| {
        format!(
            r#"{{defaults: {{task_extra_volume_mounts: "{above}- {{name: a, mountPath: /var/run/redis}}"}}}}"#
        )
    };
    let found = judged(&format!("old: {}\nAWXPolicy: {}", mounts(""), mounts(r"# a\n")));
    assert_eq!(found, ["warn policy-invalid spec.defaults.task_extra_volume_mounts"]);
}

#[test]
fn a_write_cannot_pass_for_a_variable() {
    let found = judged("spec: {web_pod_template: {spec: {containers: '${A}'}}}");
    assert_eq!(found, ["deny pod-template spec.web_pod_template.spec.containers"]);
}

#[test]
fn a_setting_that_leaves_its_block_is_still_read_as_python() {
    let rules: Vec<_> =
        findings_in(setting("{\n  'a': false\n}")).into_iter().map(|finding| finding.rule).collect();
    assert_eq!(rules, ["settings-python", "settings-multiline"]);
}

#[test]
fn only_an_instance_that_has_run_is_told_to_keep_its_storage() {
    for change in ["postgres_storage_class", "projects_storage_class"] {
        let specs = format!(
            "old: {{projects_persistence: true, {change}: a}}\nspec: {{projects_persistence: true, {change}: b}}"
        );
        let message =
            |status: &str| Example::parse(&format!("{specs}\n{status}"))[0].judge(evaluate).remove(0).message;
        let (first, later) = (message(""), message("status: {version: 24.6.1}"));
        assert!(first.contains("create it again") && !first.contains("keep"), "{first}");
        assert!(later.contains("keep the old value") && !later.contains("delete"), "{later}");
    }
}

/// Every value of every example, at any depth, and the name.
#[test]
fn a_variable_in_place_of_any_value_brings_no_new_denial() {
    fn pointers(value: &Value, at: &str) -> Vec<String> {
        let fields =
            value.as_object().into_iter().flatten().map(|(key, value)| (key.replace('/', "~1"), value));
        let items =
            value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
        let below = fields.chain(items).flat_map(|(step, value)| pointers(value, &format!("{at}/{step}")));
        // What is empty counts as unset, and a variable as set.
        below.chain((!at.is_empty() && subject::is_set(value)).then(|| at.to_owned())).collect()
    }
    let mut wrong = Vec::new();
    // A variable hides which Secret or instance is meant, and what a setting imports for those after it.
    let is_self_contained = |example: &Example| {
        example.secrets.is_none() && example.restore.is_none() && !example.spec.contains_key("extra_settings")
    };
    for mut example in
        catalogue().flat_map(Example::of).filter(is_self_contained).filter(|it| it.deployments.is_empty())
    {
        let rules = |example: &Example| {
            let denials = example.audit().into_iter().filter(|finding| finding.level == Level::Deny);
            BTreeSet::from_iter(denials.map(|finding| finding.rule))
        };
        let (before, spec) = (rules(&example), Value::Object(example.spec.clone()));
        for pointer in pointers(&spec, "").into_iter().map(Some).chain([None]) {
            let mut changed = spec.clone();
            match &pointer {
                Some(pointer) => *changed.pointer_mut(pointer).unwrap() = "${VALUE}".into(),
                None => example.name = Some("${NAME}".to_owned()),
            }
            example.spec = serde_json::from_value(changed).unwrap();
            let new = &rules(&example) - &before;
            wrong.extend(new.iter().map(|rule| format!("{rule} with {pointer:?} of {spec}")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_missing_default_is_left_to_audits() {
    assert_eq!(judged("policy: {defaults: {ipv6_disabled: true}}"), [""; 0]);
}

#[test]
fn a_label_that_brings_a_pin_to_an_instance_without_a_door_is_denied() {
    let awx = |labels| {
        serde_json::from_value(json!({"metadata": {"labels": labels}, "spec": {"set_self_labels": false}}))
    };
    let (old, new): (Awx, Awx) = (awx(json!({})).unwrap(), awx(json!({"tier": "prod"})).unwrap());
    let policy =
        json!({"spec": {"selector": {"matchLabels": {"tier": "prod"}}, "rollout": {"pin": "defer"}}});
    let policies = [crate::policy::Policy::read(&policy)].into_iter().collect();
    let settings = Settings::new(&new, &policies, &Default::default());
    let level =
        |old| evaluate(&Input { settings: &settings, old: Some(old), secrets: None, schema: None })[0].level;
    assert_eq!([level(&old), level(&new)], [Level::Deny, Level::Warn]);
}

#[test]
fn only_valid_names_are_looked_up() {
    let spec = json!({"image_pull_secrets": ["../../nodes", "a?b", "{{ a }}", "registry"]});
    let awx = serde_json::from_value(json!({"metadata": {"name": "awx"}, "spec": spec})).unwrap();
    let named: Vec<_> =
        secrets_wanted(&awx, None).into_iter().filter(|name| !name.starts_with("awx-")).collect();
    assert_eq!(named, ["registry"]);
}

/// A test's thread has the same 2 MiB of stack as the webhook's.
#[test]
fn input_past_a_limit_is_refused_and_input_at_it_is_read() {
    let refusal = |spec| findings_in(spec).remove(0).message;
    for (opening, closing) in
        [("(", ")"), ("[0, ", "]"), ("-", ""), ("1+", ""), ("", ".a"), ("", "()"), ("lambda a, b: ", "")]
    {
        let nested = |depth: usize| setting(&format!("{}os{}", opening.repeat(depth), closing.repeat(depth)));
        assert_eq!(findings_in(nested(python::MAX_DEPTH / 2 - 1)), [], "{opening}{closing}");
        assert!(refusal(nested(10_000)).contains("nested more than 200"), "{opening}{closing}");
    }
    assert_eq!(findings_in(setting(&format!("[{}]", "{'a': -1}, ".repeat(5_000)))), []);
    assert!(refusal(setting(&" ".repeat(python::MAX_BYTES))).contains("larger than 256 KiB"));
    assert!(refusal(json!({"tolerations": "[".repeat(10_000)})).contains("nested more than 100"));
    assert!(
        refusal(json!({"tolerations": " ".repeat(pasted::MAX_BYTES + 1)})).contains("larger than 256 KiB")
    );
    let bomb: String = (0..20).map(|n| format!("- &a{} [*a{n}, *a{n}]\n", n + 1)).collect();
    assert!(
        refusal(json!({"tolerations": format!("- &a0 x\n{bomb}")})).contains("aliases expand to over 64 KiB")
    );
}

#[test]
fn a_rule_reports_only_so_much() {
    assert_eq!(findings_in(json!({"web_extra_env": "- word\n".repeat(500)})).len(), MAX_FINDINGS_PER_RULE);
}

const PYTHON: &str = r#"(lambda |yield |await |not |if |else |for |in |f'|f"|t'|'''|\n|\n    |:=|\*|[-+.,:;=!#\\'"()\[\]{}a1é])"#;
const YAML: &str = r#"(- |: |\n|\r|  |\t|---|&a |\*a|<<: |name|\|\n|[\[\]{},#'"é1]|\PC){0,20}"#;

/// The fields and values of every fixture, to be mixed up.
fn fixture_parts() -> (Vec<String>, Vec<Value>) {
    catalogue().flat_map(Example::of).flat_map(|example| example.spec).unzip()
}

fn any_spec() -> impl Strategy<Value = crate::model::Object> {
    let (fields, values) = fixture_parts();
    let value =
        prop_oneof![select(values), YAML.prop_map(Value::from), Just(json!([null, 1, "a", [], {"key": {}}]))];
    prop::collection::vec((select(fields), value), 0..25).prop_map(|entries| entries.into_iter().collect())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_update_is_judged_and_is_not_denied_once_it_is_stored(old in any_spec(), spec in any_spec(), name in "\\PC{0,45}") {
        let update = Example { name: Some(name), old: Some(old), spec, ..Example::default() };
        prop_assert!(update.audit().iter().all(|finding| !finding.message.contains(char::is_control)));
        prop_assert!(update.again().judge(evaluate).iter().all(|finding| finding.level == Level::Warn));
    }

    #[test]
    fn no_repeated_python_overflows_the_stack(parts in prop::collection::vec(PYTHON, 1..5), times in select(vec![1, 60, 190, 5_000])) {
        let findings = findings_in(setting(&parts.concat().repeat(times)));
        prop_assert!(findings.iter().all(|finding| finding.rule.starts_with("settings-")));
    }
}
