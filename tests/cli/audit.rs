//! `audit` over files and stdin.

use std::{
    collections::BTreeSet,
    env, fs,
    io::Write,
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder to run in.
struct Folder(TempDir);

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Self(folder)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_awx-guard"));
        command.arg("audit").args(args).current_dir(&self.0).env_remove("CLICOLOR_FORCE");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn audit(&self, args: &[&str]) -> Run {
        self.pipe(args, "")
    }

    fn pipe(&self, args: &[&str], stdin: &str) -> Run {
        let mut child = self.command(args).spawn().unwrap();
        child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Run {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr))
    }

    /// Each finding of `-o json` as `level rule`.
    fn findings(&self) -> Vec<String> {
        let summary = |finding: &Value| format!("{} {}", finding["level"], finding["rule"]).replace('"', "");
        self.json()["findings"].as_array().unwrap().iter().map(summary).collect()
    }
}

/// Its spec starts on line 5.
fn awx(spec: &str) -> String {
    format!(
        "apiVersion: awx.ansible.com/v1beta1\nkind: AWX\nmetadata: {{name: demo}}\nspec:\n  {spec}\n---\n"
    )
}

fn secret(name: &str, data: &str) -> String {
    format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, stringData: {{{data}}}}}\n---\n")
}

#[test]
fn the_table_underlines_the_field() {
    let run = Folder::with(&[("awx.yaml", &awx("image_pull_policy: always # é"))]).audit(&["awx.yaml"]);
    let expected = "\
deny[pull-policy-case]: Kubernetes will refuse the pods; write Always
 --> awx.yaml:5:3
  |
5 |   image_pull_policy: always
  |   ^^^^^^^^^^^^^^^^^^^^^^^^^ spec.image_pull_policy of default/demo

Audited 1 AWX resource: 1 denial, 0 warnings.
";
    assert_eq!((run.status, run.stdout.as_str(), run.stderr.as_str()), (1, expected, ""));
}

#[test]
fn json_has_its_public_keys_and_a_warning_is_no_failure() {
    let run = Folder::with(&[]).pipe(&["-", "-o", "json"], &awx("nodeport_port: 30080"));
    let finding = json!({
        "rule": "ignored-field", "level": "warn", "namespace": "default", "name": "demo", "field": "spec.nodeport_port",
        "message": "the operator ignores this: it needs `service_type: NodePort`", "file": "<stdin>", "line": 5,
    });
    assert_eq!((run.status, run.json()), (0, json!({"findings": [finding]})));
}

#[test]
fn a_bad_file_is_named_and_the_others_are_audited() {
    let folder = Folder::with(&[("a.yaml", "a: 1\nb: c: d\n"), ("my apps/b.yml", &awx("image: awx"))]);
    let run = folder.audit(&[".", "gone.yaml", "-o", "sarif"]);
    assert_eq!(run.status, 2);
    let errors: Vec<_> = run.stderr.lines().collect();
    assert!(errors[0].starts_with("error: ./a.yaml:2: mapping values"), "{errors:?}");
    assert!(errors[1].starts_with("error: gone.yaml: No such file"), "{errors:?}");

    let sarif = &run.json()["runs"][0];
    assert_eq!(sarif["invocations"][0]["executionSuccessful"], false);
    let result = &sarif["results"][0];
    assert_eq!((&result["ruleId"], &result["level"]), (&json!("image-without-version"), &json!("error")));
    let place = json!({"artifactLocation": {"uri": "my%20apps/b.yml"}, "region": {"startLine": 5}});
    assert_eq!(result["locations"][0]["physicalLocation"], place);
}

#[test]
fn an_update_comes_from_old_files_or_from_a_repeated_name() {
    let (old, new) = (awx("{image: awx}"), awx("{image: awx, postgres_storage_class: fast}"));
    let folder =
        Folder::with(&[("old.yaml", &old), ("new.yaml", &new), ("both.yaml", &format!("{old}{new}"))]);
    let update = ["warn image-without-version", "deny postgres-storage-change"];
    assert_eq!(folder.audit(&["-ojson", "new.yaml", "--old", "old.yaml"]).findings(), update);
    assert_eq!(folder.audit(&["-ojson", "both.yaml"]).findings(), update);
    assert_eq!(
        folder.audit(&["-ojson", "old.yaml", "new.yaml"]).findings(),
        ["deny image-without-version"; 2]
    );
}

#[test]
fn a_key_that_moves_to_another_secret_is_compared_across_old_and_new() {
    let with_key =
        |name, key| awx(&format!("secret_key_secret: {name}")) + &secret(name, &format!("secret_key: {key}"));
    let folder = Folder::with(&[
        ("old", &with_key("a", "one")),
        ("same", &with_key("b", "one")),
        ("other", &with_key("b", "two")),
    ]);
    assert_eq!(folder.audit(&["-ojson", "same", "--old", "old"]).findings(), [""; 0]);
    assert_eq!(folder.audit(&["-ojson", "other", "--old", "old"]).findings(), ["deny secret-key-change"]);
}

#[test]
fn policies_namespaces_and_secrets_count_from_any_file() {
    let policy = "apiVersion: awx-guard.dev/v1alpha1\nkind: AWXPolicy\nmetadata: {name: p}\nspec:\n  \
        namespaceSelector: {matchLabels: {tier: prod}}\n  defaults: {no_log: false}\n  rules: {secret-missing: deny}\n";
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {tier: prod}}}";
    let files = [
        ("a", awx("ldap_password_secret: ldap")),
        ("p", policy.into()),
        ("n", namespace.into()),
        ("s", secret("other", "")),
    ];
    let folder = Folder::with(&files.each_ref().map(|(name, text)| (*name, text.as_str())));
    assert_eq!(folder.audit(&["-ojson", "a", "p"]).findings(), [""; 0]);
    assert_eq!(folder.audit(&["-ojson", "a", "p", "s"]).findings(), ["warn secret-missing"]);
    assert_eq!(
        folder.audit(&["-ojson", "a", "p", "s", "n"]).findings(),
        ["deny secret-missing", "warn default-missing"]
    );
}

#[test]
fn an_unknown_field_is_denied_only_under_a_crd() {
    let folder =
        Folder::with(&[("a", &awx("hostnmae: a")), ("crd", include_str!("../e2e/harness/awx-crd.yaml"))]);
    assert_eq!(folder.audit(&["-ojson", "a"]).findings(), ["warn schema"]);
    let run = folder.audit(&["-ojson", "a", "--crd", "crd"]);
    assert_eq!(run.findings(), ["deny schema"]);
    assert!(run.stdout.contains("the nearest is hostname"));
    let run = folder.audit(&["a", "--crd", "a"]);
    assert!(run.status == 2 && run.stderr.contains("a: holds no CRD awxs.awx.ansible.com"), "{}", run.stderr);
}

#[test]
fn no_output_holds_a_secret_or_a_control_character() {
    let spec = json!({
        "extra_settings": [{"setting": "PASSWORD", "value": "hunter2"}], "web_extra_env": "- A=hunter2",
        "admin_password": "hunter2", "admin_password_secret": "hunter2", "image": "awx", "\u{1b}[2J": 1,
        "ingress_type": "ingress", "hostname": "https://admin:hunter2@awx.example.com",
    });
    let object = json!({"apiVersion": "awx.ansible.com/v1beta1", "kind": "AWX", "metadata": {"name": "\u{1b}[2J"}, "spec": spec});
    let folder = Folder::with(&[
        ("a.json", &object.to_string()),
        ("b.json", &format!("{object:#}")),
        ("s.yaml", &secret("s", "a: hunter2")),
    ]);
    for format in ["table", "json", "sarif"] {
        let Run { status, stdout, .. } = folder.audit(&[".", "-o", format]);
        assert!(status == 1 && !stdout.contains("hunter2") && !stdout.contains('\u{1b}'), "{stdout}");
    }
}

#[test]
fn a_closed_stdout_keeps_the_exit_status() {
    let mut child =
        Folder::with(&[]).command(&["-"]).current_dir(env!("CARGO_TARGET_TMPDIR")).spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(awx("image: awx").as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}

#[test]
fn flags_that_contradict_each_other_are_refused() {
    for (args, cause) in [
        (&["-", "--old", "-"][..], "only once"),
        (&["-", "-n", "awx"], "cannot be used with"),
        (&["--old", "a"], "required"),
    ] {
        let run = Folder::with(&[]).audit(args);
        assert!(run.status == 2 && run.stderr.contains(cause), "{}", run.stderr);
    }
}

#[test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
fn the_shared_cases_and_real_resources_give_their_expected_results() {
    let data = crate::shared::shared("data");
    let files = ["cases", "real-crs"].iter().flat_map(|name| fs::read_dir(data.join(name)).unwrap());
    let files: Vec<_> =
        files.map(|file| file.unwrap().path()).filter(|path| path.extension().unwrap() == "yaml").collect();
    assert!(!files.is_empty());
    let folder = Folder::with(&[]);
    for file in files {
        let text = fs::read_to_string(&file).unwrap();
        let header = |name| text.lines().find_map(|line| line.strip_prefix(name));
        let level = header("# expect: ").unwrap();
        let expected: BTreeSet<_> =
            header("# rule: ").map(|rule| format!("{level} {rule}")).into_iter().collect();
        let run = folder.audit(&["-ojson", file.to_str().unwrap()]);
        assert_eq!(BTreeSet::from_iter(run.findings()), expected, "{}", file.display());
        assert_eq!(run.status, i32::from(level == "deny"), "{}", file.display());
    }
}

/// A field of the wrong type is reported by its path, so the two reports match only if names and types do.
#[test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
fn the_built_in_fields_are_those_of_the_real_crd() {
    let crd = crate::shared::shared("data/crds/awx-2.19.1.yaml");
    let parsed: Value = serde_saphyr::from_str(&fs::read_to_string(&crd).unwrap()).unwrap();
    let fields =
        &parsed["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
    let mut input = String::new();
    for (name, _) in fields.as_object().unwrap().iter().filter(|(_, schema)| schema["enum"].is_null()) {
        for (index, value) in ["a", "1", "true", "[a]", "[{}]", "{}"].iter().enumerate() {
            input += &awx(&format!("{name}: {value}")).replace("demo", &format!("{name}-{index}"));
        }
    }
    let folder = Folder::with(&[("all.yaml", &input)]);
    let reported = |args: &[&str]| -> Vec<_> {
        let findings = folder.audit(args).json()["findings"].as_array().unwrap().clone();
        findings
            .iter()
            .filter(|f| f["rule"] == "schema")
            .map(|f| (f["name"].clone(), f["field"].clone()))
            .collect()
    };
    let built_in = reported(&["-ojson", "all.yaml"]);
    assert!(!built_in.is_empty());
    assert_eq!(built_in, reported(&["-ojson", "all.yaml", "--crd", crd.to_str().unwrap()]));
}
