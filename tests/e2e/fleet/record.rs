//! Who has approved or cancelled a rollout is on the record, and stays there.

use super::*;

/// Runs kubectl as a user who may do anything.
fn as_editor(site: &Site, user: &str, line: &str) {
    site.kubectl(&format!("--as {user} --as-group system:masters {line}")).ok();
}

fn history(site: &Site) -> Value {
    site.cli("history", &["-o", "json"]).json()["rollouts"].take()
}

#[test]
fn nobody_can_sign_for_another_whether_the_guard_is_up_or_down() {
    let plane = ControlPlane::start();
    let mut guard = guarded(&plane);
    let site = Site::install(&plane, pinned("awx/demo", "defer"));
    let id = "r0123456789a";
    for user in ["alice", "mallory"] {
        site.grant("awx-guard-approver", user);
    }
    let write = |user: &str, spec: Value| {
        site.kubectl(&format!("--as {user} patch awxrollout @ --type merge -p {}", json!({"spec": spec})))
    };
    for part in ["approval", "cancellation"] {
        let by = || site.request()[part]["by"].take();
        write("alice", json!({part: {"id": id, "by": "bob"}})).ok();
        assert_eq!(by(), "alice");
        for claim in [json!("mallory"), json!("bob"), Value::Null] {
            write("mallory", json!({part: {"by": claim}})).ok();
            assert_eq!(by(), "alice");
        }
        write("mallory", json!({part: {"reason": "as-alice-says"}})).ok();
        assert_eq!(by(), "mallory");
    }

    // Neither a new object nor one that is being deleted gets round the webhook.
    let metadata = json!({"name": "other", "namespace": "awx", "finalizers": ["example.org/keep"]});
    let forged = json!({"approval": {"id": id, "by": "bob"}});
    let other = json!({"apiVersion": "awx-guard.dev/v1alpha1", "kind": "AWXRollout", "metadata": metadata, "spec": forged});
    assert_eq!(plane.api.create(&other).ok()["spec"]["approval"]["by"], "admin");
    plane.api.delete(Kind::AwxRollout, "awx/other").ok();
    let patched = plane.api.patch(Kind::AwxRollout, "awx/other", json!({"spec": forged})).ok();
    assert_eq!(patched["spec"]["approval"]["by"], "admin");

    site.knock(NEW, &["operator"]);
    guard.kill();
    let down = "failed calling webhook";
    assert_says(&exits(2, site.cli("approve", &["--upgrade"])), &[down]);
    assert_says(&write("alice", json!({"cancellation": {"by": "bob"}})).failed(), &[down]);
    assert_says(
        &write("alice", json!({"cancellation": {"reason": "in-the-name-of-mallory"}})).failed(),
        &[down],
    );
    site.cli("cancel", &["--reason", "not today"]).ok();
    let cancellation = json!({"id": site.status("/pending/id"), "reason": "not today", "withdrawn": []});
    assert_eq!(site.request(), json!({"cancellation": cancellation}));
}

#[test]
fn the_history_says_who_and_why_and_outlives_the_awxrollout() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    let site = Site::install(&plane, pinned("awx/demo", "defer"));
    assert_says(&exits(0, site.cli("history", &[])), &["found no rollout"]);
    by_command(&site);
    by_annotation(&site);
    by_policy(&site);

    let all = plane.cli(&["history", "-A", "-o", "json"]).json()["rollouts"].take();
    assert_eq!((&all, all.as_array().unwrap().len()), (&history(&site), 4));
    assert_eq!(yaml(&site.cli("history", &["-o", "yaml"]).ok())["rollouts"], all);
    let table = plane.cli(&["history", "-A"]).ok();
    assert_says(
        &table,
        &["NAMESPACE", "Completed   alice", "--now,--no-drain", "CHG-7", "Cancelled", "erin"],
    );
    let page = site.cli("history", &[]).ok();
    assert_says(
        &page,
        &["by alice with --now --no-drain (CHG-7)", "AWX 24.5.0 -> 24.6.1", "✓ Apply", "by bob (too early)"],
    );

    let copy = || yaml(site.awx()["metadata"]["annotations"]["awx-guard.dev/running"].as_str().unwrap());
    eventually("the copy to have the last", || copy()["history"][0]["id"] == all[0]["id"]);
    let uid = plane.api.get(Kind::AwxRollout, &site.id)["metadata"]["uid"].take();
    plane.api.delete(Kind::AwxRollout, &site.id).ok();
    site.expect("/history/0/restored", true);
    assert_ne!(plane.api.get(Kind::AwxRollout, &site.id)["metadata"]["uid"], uid);
    let mut expected = all;
    for entry in expected.as_array_mut().unwrap() {
        entry["restored"] = true.into();
        let passed =
            entry["steps"].as_array_mut().unwrap().iter_mut().filter(|step| step["state"] == "Passed");
        passed.for_each(|step| step["message"] = "".into());
    }
    assert_eq!(history(&site), expected);
}

fn by_command(site: &Site) {
    let id = site.knock(NEW, &["operator"]);
    site.grant("awx-guard-approver", "alice");
    assert_says(&exits(2, site.cli("approve", &["--reason", &"x".repeat(501)])), &["the limit is 500"]);
    site.cli("approve", &["--upgrade", "--as", "alice", "--reason", "CHG-6"]).ok();
    site.await_event(&["RolloutStarted", "approved by alice (CHG-6)"]);
    assert_eq!(history(site)[0]["result"], "Rolling");
    site.cli("cancel", &["--as", "bob", "--as-group", "system:masters", "--reason", "too early"]).ok();
    site.await_event(&["RolloutCancelled", "by bob (too early)"]);
    site.stays_held("Approval");
    assert_says(&site.cli("status", &[]).ok(), &["Cancelled:  by bob (too early)"]);

    let said =
        site.cli("approve", &["--upgrade", "--now", "--no-drain", "--as", "alice", "--reason", "CHG-7"]).ok();
    assert_says(&said, &["on the record as approved by alice"]);
    site.expect("/phase", "Rolling");
    site.cli("approve", &["--id", &id, "--no-verify"]).ok();
    site.await_event(&["RolloutApproved", "by admin with --no-verify"]);
    site.roll(NEW);
    let all = history(site);
    let at = site.plane.now();
    let approvals = json!([
        {"by": "alice", "at": at, "via": "Cli", "flags": ["--now", "--no-drain"], "reason": "CHG-7"},
        {"by": "admin", "at": at, "via": "Cli", "flags": ["--no-verify"]},
    ]);
    assert_eq!(all[0]["approvals"], approvals);
    assert_eq!(
        [&all[0]["from"]["awx"], &all[0]["to"]["awx"], &all[0]["to"]["operator"]],
        ["24.5.0", "24.6.1", NEW]
    );
    assert_eq!(
        [&all[1]["result"], &all[1]["approvals"][0]["by"], &all[1]["cancellation"]["by"]],
        ["Cancelled", "alice", "bob"]
    );
}

fn by_annotation(site: &Site) {
    site.edit(json!({"hostname": "a.example.org"})).ok();
    let id = site.await_pending(&["spec.hostname"]);
    as_editor(
        site,
        "carol",
        &format!("annotate awx @ awx-guard.dev/approve={id} awx-guard.dev/approved=forged"),
    );
    let credit = || site.awx()["metadata"]["annotations"]["awx-guard.dev/approved"].take();
    for forgery in ["awx-guard.dev/approved=forged", "awx-guard.dev/approved-"] {
        as_editor(site, "mallory", &format!("annotate awx @ --overwrite {forgery}"));
        assert_eq!(credit(), format!("{id} by carol"));
    }
    site.roll_when_released(NEW);
    site.await_event(&["RolloutStarted", "approved by carol in the annotation"]);
    assert_eq!(
        history(site)[0]["approvals"],
        json!([{"by": "carol", "at": site.plane.now(), "via": "Annotation"}])
    );
    as_editor(
        site,
        "mallory",
        &format!("annotate awx @ --overwrite awx-guard.dev/approve=2.19.1+{}", "a".repeat(300)),
    );
    assert!(credit().as_str().is_some_and(|credit| credit.len() < 40 && credit.ends_with(" by mallory")));
    as_editor(site, "mallory", "annotate awx @ awx-guard.dev/approve-");
    assert_eq!(credit(), Value::Null);
}

fn by_policy(site: &Site) {
    // One that is being deleted still applies.
    let mut all = policy("all", json!({}));
    all["metadata"]["finalizers"] = json!(["example.org/keep"]);
    site.plane.api.apply(&all).ok();
    site.plane.api.delete(Kind::AwxPolicy, "all").ok();
    let patch =
        |user, patch: Value| as_editor(site, user, &format!("patch awxpolicy all --type merge -p {patch}"));
    patch("erin", json!({"spec": {"rollout": {"approve": "automatic"}}}));
    patch("mallory", annotated(json!({"spec": {"priority": 1}}), "approved", "forged"));
    site.edit(json!({"hostname": "b.example.org"})).ok();
    site.roll_when_released(NEW);
    assert_eq!(
        history(site)[0]["approvals"],
        json!([{"by": "erin", "at": site.plane.now(), "via": "Policy", "policy": "all"}])
    );
    site.plane.api.patch(Kind::AwxPolicy, "all", json!({"metadata": {"finalizers": null}})).ok();
}
