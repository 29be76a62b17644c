//! The validation rules through the webhook, the controller and a cluster audit.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::{Value, json};

use crate::harness::{api::Reply, *};

#[test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
fn the_shared_cases_give_their_results_through_the_webhook() {
    let (cases, crd) = (shared("data/cases"), stock_awx_crd("2.19.1"));
    let plane = ControlPlane::bare();
    plane.install_crd(&crd);
    let _guard = Guard::running(&plane);
    let files = fs::read_dir(cases).unwrap().map(|file| file.unwrap().path());
    let files: Vec<_> = files.filter(|path| path.extension().unwrap() == "yaml").collect();
    let cases: Vec<_> = files.iter().map(|path| Case::read(path)).collect();
    let rules: BTreeSet<_> = cases.iter().filter_map(|case| case.rule.as_deref()).collect();
    assert!(!rules.is_empty());
    for case in &cases {
        let reply = case.apply(&plane);
        let said =
            format!("{} {:?}", if reply.is_ok() { String::new() } else { reply.message() }, reply.warnings);
        // A cluster always has a view of Secrets, and only some cases bring theirs.
        let is_judged = |rule: &&str| *rule != "secret-missing" || case.name.starts_with("cluster-");
        let named: Vec<_> = rules
            .iter()
            .copied()
            .filter(is_judged)
            .filter(|rule| said.contains(&format!("[{rule}]")))
            .collect();
        let (level, rule) = match case.name.as_str() {
            // The dropped field is filled in again before it is judged.
            "ipv6-reenabled" => ("ok", None),
            _ => (case.level.as_str(), case.rule.as_deref()),
        };
        assert_eq!(named, Vec::from_iter(rule), "{}: {said}", case.name);
        assert_eq!(
            (reply.code == 403, reply.is_ok()),
            (level == "deny", level != "deny"),
            "{}: {said}",
            case.name
        );
    }
}

struct Case {
    name: String,
    level: String,
    rule: Option<String>,
    objects: Vec<Value>,
}

impl Case {
    fn read(path: &Path) -> Self {
        let text = fs::read_to_string(path).unwrap();
        let header = |name| text.lines().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
        let mut objects: Vec<_> = text.split("\n---\n").map(yaml).collect();
        objects.sort_by_key(|object| object["kind"] != "Secret");
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        Self { name, level: header("# expect: ").unwrap(), rule: header("# rule: "), objects }
    }

    /// Writes its objects to a namespace of their own, and returns the last answer.
    fn apply(&self, plane: &ControlPlane) -> Reply {
        plane.create_namespace(&self.name, json!({}));
        let mut replies = Vec::from_iter(self.objects.iter().cloned().map(|mut object| {
            object["metadata"]["namespace"] = self.name.as_str().into();
            plane.api.apply(&object)
        }));
        let last = replies.pop().unwrap();
        assert!(replies.iter().all(Reply::is_ok), "{}: {replies:?}", self.name);
        last
    }
}

/// Each finding as `level rule`.
fn summary(findings: &Value) -> Vec<String> {
    let line = |finding: &Value| format!("{} {}", finding["level"], finding["rule"]).replace('"', "");
    findings.as_array().into_iter().flatten().map(line).collect()
}

fn audit(plane: &ControlPlane, flags: &[&str]) -> (i32, Vec<String>, String) {
    let output = plane.cli(&[&["audit", "-o", "json"], flags].concat());
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status, summary(&report["findings"]), output.stderr)
}

#[test]
fn stored_mistakes_are_audited_and_reported_and_only_new_ones_are_denied() {
    let plane = ControlPlane::start();
    plane.create_namespace("team", json!({"tier": "prod"}));
    let open = json!({"set_self_labels": false, "nodeport_port": 30080, "admin_password_secret": "login"});
    plane.api.apply(&secret("team/login", json!({"pass": "hunter2"}))).ok();
    plane.api.apply(&annotated(awx("team/open", open), "pin", "defer")).ok();
    plane.api.apply(&awx("awx/demo", json!({}))).ok();
    Operator::new(&plane, "2.19.1").install("awx/demo");

    // An audit needs no guard.
    let (status, found, _) = audit(&plane, &[]);
    assert_eq!(
        (status, found.join(", ").as_str()),
        (1, "deny secret-lacks-key, warn ignored-field, warn pin-without-door")
    );
    assert_eq!(audit(&plane, &["-n", "awx"]), (0, Vec::new(), String::new()));

    let mut guard = Guard::running(&plane);
    let levels = json!({"namespaceSelector": {"matchLabels": {"tier": "prod"}}, "rules": {"ignored-field": "deny", "floating-tag": "deny"}});
    plane.api.apply(&policy("levels", levels)).ok();
    eventually_eq(
        "the findings in the status",
        || summary(&plane.rollout("team/open")["findings"]),
        ["deny ignored-field", "warn pin-without-door"],
    );

    let edit = plane.api.patch(Kind::Awx, "team/open", json!({"spec": {"admin_email": "a@example.com"}}));
    assert!(edit.is_ok() && edit.warnings.concat().contains("secret-lacks-key"), "{edit:?}");
    let floating = awx("team/new", json!({"image": "awx", "image_version": "latest"}));
    assert!(plane.api.apply(&floating).refused().contains("floating-tag"));
    let waived = plane.api.apply(&annotated(floating, "waive", "floating-tag"));
    assert!(waived.is_ok() && waived.warnings.concat().contains("floating-tag"), "{waived:?}");

    // The pin keeps the policy's template off the running pods.
    plane.api.apply(&annotated(awx("awx/demo", json!({})), "pin", "defer")).ok();
    let templates = json!({"podTemplates": {"web": {"spec": {"priorityClassName": "high"}}}, "defaults": {"hostname": "awx"}});
    plane.api.apply(&policy("templates", templates)).ok();
    guard.kill();
    assert_eq!(audit(&plane, &["-n", "awx"]).1, ["warn default-missing", "warn overlay-outdated"]);

    // An account that may read only AWX resources gets what those show, and is told what it lacks.
    plane.kubectl(&["create", "role", "reader", "-n", "team", "--verb=list", "--resource=awxs"]).ok();
    plane
        .kubectl(&[
            "create",
            "rolebinding",
            "reader",
            "-n",
            "team",
            "--role=reader",
            "--serviceaccount=team:reader",
        ])
        .ok();
    let kubeconfig = plane.kubeconfig("reader", &plane.api.as_service_account("team/reader"));
    let (status, found, stderr) =
        audit(&plane, &["-n", "team", "--kubeconfig", kubeconfig.to_str().unwrap()]);
    assert_eq!(
        (status, found.join(", ").as_str()),
        (0, "warn floating-tag, warn ignored-field, warn pin-without-door")
    );
    assert!(
        stderr.contains("cannot list awxpolicies") && stderr.contains("cannot read the Secrets"),
        "{stderr}"
    );
}
