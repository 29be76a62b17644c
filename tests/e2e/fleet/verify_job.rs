//! `verifyJobTemplate`: checked before the upgrade, and launched at most once after it.

use jiff::SignedDuration;

use super::{
    verify::{Waves, await_step},
    *,
};
use crate::fake_awx::{ADMIN_ID, FakeAwx, Fault};

const TEMPLATE: &str = "smoke test";

#[test]
fn a_template_that_cannot_run_holds_the_upgrade_and_one_that_can_must_succeed() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    plane.api.apply(&policy("all", json!({"rollout": {"verifyJobTemplate": TEMPLATE}}))).ok();
    let site = Site::install(&plane, awx("awx/demo", json!({"hostname": "awx.example.test"})));
    let api = FakeAwx::behind_service(&plane, &site.id);
    assert_says(
        &site.cli("status", &[]).ok(),
        &["an upgrade would not start", "\"smoke test\" does not exist"],
    );

    // It has no pin, and waits all the same.
    let is_held_for = |cause: &str| {
        site.await_event(&["VerifyBlocked", cause]);
        assert_eq!([site.status("/phase"), site.status("/pending/waitsFor")], ["Held", "Checks"]);
        site.run(NEW).refused_at(Step::Door);
    };
    site.knock(NEW, &["operator"]);
    is_held_for("does not exist");
    for cause in ["asks for input", "is ambiguous"] {
        api.world().add_template(TEMPLATE).asks_for_input = true;
        is_held_for(cause);
    }
    api.world().fault = Some(Fault::BackendDown);
    api.world().templates.clear();
    api.world().add_template(TEMPLATE);
    plane.advance_time(SignedDuration::from_hours(24));
    is_held_for("502");
    api.world().fault = None;
    site.expect("/phase", "Rolling");
    assert_eq!(api.world().jobs.len(), 0);
    site.operator.at(NEW).install(&site.id);

    // The time in AWX's queue does not count, and the time that it runs does.
    let job = eventually("the launch", || api.world().jobs.first().map(|job| job.id));
    let link = format!("http://awx.example.test/api/v2/jobs/{job}/");
    await_step(&site, "Verify", "Running", &[&link, "is pending"]);
    plane.advance_time(SignedDuration::from_hours(5));
    consistently("no stall", || site.status("/phase") == "Rolling");
    api.world().schedule();
    await_step(&site, "Verify", "Running", &[&link, "is running"]);
    plane.advance_time(SignedDuration::from_mins(30));
    await_step(&site, "Verify", "Failed", &[&link, "is running"]);
    api.world().finish_job();
    site.await_current(NEW);
    await_step(&site, "Verify", "Passed", &[&link]);
    assert_eq!(api.world().jobs.len(), 1);
}

#[test]
fn a_launch_that_is_cut_off_is_never_repeated_and_a_job_that_fails_holds_the_next_wave() {
    let plane = ControlPlane::start();
    let mut guard = guarded(&plane);
    let waves = Waves::new(&plane);
    let (site, api) = (&waves.staging, &waves.awx);
    set_rollout(&plane, "staging", json!({"verifyJobTemplate": TEMPLATE}));
    let template = api.world().add_template(TEMPLATE).clone();
    api.world().launch(&template, ADMIN_ID).status = "successful".into();
    let mut cut_off = |fault| {
        waves.upgrade(|world| world.fault = Some(fault));
        eventually_eq("AWX's state", || api.world().fault, Some(Fault::Hang));
        guard.kill();
        plane.api.delete(Kind::Lease, "awx-guard/awx-guard").ok();
        // Neither this job nor the earlier one is the guard's.
        api.world().launch(&template, ADMIN_ID + 1).status = "successful".into();
        api.world().fault = None;
        guard.start();
    };
    let try_again = || {
        site.cli("cancel", &[]).ok();
        site.stays_held("Approval");
    };

    cut_off(Fault::HangBeforeWrite);
    waves.stays_stalled("Verify", &["launch was cut off", "awx-guard cancel demo -n staging"]);
    assert_eq!(api.world().count_jobs("pending"), 0);

    try_again();
    cut_off(Fault::HangAfterWrite);
    await_step(site, "Verify", "Running", &["is pending"]);
    assert_eq!(api.world().count_jobs("pending"), 1);
    api.world().jobs.iter_mut().find(|job| job.status == "pending").unwrap().status = "failed".into();
    waves.stays_stalled("Verify", &["/api/v2/jobs/", "has ended as failed"]);
    assert_eq!(api.world().count_jobs("pending"), 0);

    try_again();
    waves.upgrade(|_| {});
    await_step(site, "Verify", "Running", &["is pending"]);
    api.world().schedule();
    api.world().finish_job();
    waves.completes();
}
