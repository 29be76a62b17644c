//! An approval releases what it named, and nothing else.

use super::*;

const NEWER: &str = "2.20.0";

#[test]
fn an_approval_releases_only_what_it_named() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    let site = Site::install(&plane, pinned("awx/demo", "defer"));
    a_version_covers_the_edits_that_waited_with_it(&site);
    a_version_left_in_the_annotation_releases_nothing_more(&site);
    an_undone_edit_needs_a_new_approval(&site);
    a_downgrade_needs_its_id(&site);

    tier(&plane, "windowed", json!({"rollout": {"pin": "defer"}}));
    an_edit_after_the_approval_is_not_covered(&Site::install(&plane, awx("windowed/demo", json!({}))));
}

fn a_version_covers_the_edits_that_waited_with_it(site: &Site) {
    site.edit(json!({"hostname": "a.example.org"})).ok();
    site.annotate("approve", "2.19.0").ok();
    site.knock(NEW, &["operator", "spec.hostname"]);
    site.stays_held("Approval");
    site.annotate("approve", NEW).ok();
    site.roll_when_released(NEW);
    assert_eq!(site.status("/history/0/releasedBy"), "Annotation");
}

fn a_version_left_in_the_annotation_releases_nothing_more(site: &Site) {
    let pods = site.pods();
    site.knock(NEWER, &["operator"]);
    site.stays_held("Approval");
    site.roll(NEW);
    site.edit(json!({"hostname": "b.example.org"})).ok();
    let id = site.knock(NEW, &["spec.hostname"]);
    site.stays_held("Approval");
    assert_eq!(site.pods(), pods);
    site.annotate("approve", &id).ok();
    site.roll_when_released(NEW);
}

fn an_undone_edit_needs_a_new_approval(site: &Site) {
    let (pods, edit) = (site.pods(), json!({"hostname": "c.example.org"}));
    site.edit(edit.clone()).ok();
    let id = site.await_pending(&["spec.hostname"]);
    site.cli("approve", &[]).ok();
    site.expect("/phase", "Rolling");

    // This run has read the edit, and reaches the door after it is undone.
    let stale = site.operator.at(NEW).run_until(&site.id, Step::Start);
    site.edit(json!({"hostname": "b.example.org"})).ok();
    assert_says(&stale.finish().refused_at(Step::Door), &["its next run passes"]);
    eventually("the operator to be woken", || {
        let wake = site.deployment("-task")["metadata"]["annotations"]["awx-guard.dev/wake"].to_string();
        wake.contains("generation")
    });
    site.roll(NEW);
    assert_eq!(site.pods(), pods);

    site.edit(edit).ok();
    assert_ne!(site.knock(NEW, &["spec.hostname"]), id);
    site.stays_held("Approval");
    site.cli("approve", &[]).ok();
    site.roll_when_released(NEW);
}

fn a_downgrade_needs_its_id(site: &Site) {
    site.annotate("approve", OLD).ok();
    site.plane.api.apply(&policy("everything", json!({"rollout": {"approve": "automatic"}}))).ok();
    let id = site.knock(OLD, &["operator"]);
    site.stays_held("Approval");
    assert_says(&exits(1, site.cli("approve", &["--upgrade"])), &["is a downgrade", &format!("--id {id}")]);
    site.cli("approve", &["--id", &id]).ok();
    site.roll_when_released(OLD);

    // Anything else, `automatic` does release.
    site.edit(json!({"hostname": "d.example.org"})).ok();
    site.roll_when_released(OLD);
    assert_eq!(site.status("/history/0/releasedBy"), "Policy");
    site.plane.api.delete(Kind::AwxPolicy, "everything").ok();
}

fn an_edit_after_the_approval_is_not_covered(site: &Site) {
    let windows = json!([{"schedule": "0 2 * * SAT", "duration": "1h"}]);
    site.plane.set_time("2027-01-01T12:00:00Z".parse().unwrap());
    set_rollout(site.plane, "windowed", json!({"approve": NEW, "windows": windows}));
    site.knock(NEW, &["operator"]);
    site.expect("/pending/reason", "Window");
    site.edit(json!({"hostname": "a.example.org"})).ok();
    site.await_pending(&["operator", "spec.hostname"]);
    site.expect("/pending/reason", "Approval");

    // The same holds for an approval by id.
    site.cli("approve", &["--upgrade"]).ok();
    site.expect("/pending/reason", "Window");
    site.edit(json!({"task_privileged": true})).ok();
    site.plane.set_time("2027-01-02T02:00:00Z".parse().unwrap());
    site.knock(NEW, &["operator", "spec.hostname", "spec.task_privileged"]);
    site.stays_held("Approval");

    // And for an edit between the release and the operator's run.
    site.cli("approve", &["--upgrade"]).ok();
    site.expect("/phase", "Rolling");
    site.edit(json!({"hostname": "b.example.org"})).ok();
    site.knock(NEW, &["operator", "spec.hostname", "spec.task_privileged"]);
    assert_eq!(site.status("/history/0/result"), "Superseded");
    site.stays_held("Approval");
}
