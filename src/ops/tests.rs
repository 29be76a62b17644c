use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Declined, Target,
    approve::{Release, Request, release, replacement},
    cancel::cancellable,
    explain::{Findings, describe},
    follow::{Followed, progress::Progress},
    overview::{Layout, Table},
    pin::{plan_pin, plan_unpin},
    trouble::Trouble,
    uninstall::remains::{Fate, Remains},
    words,
};
use crate::{
    model::{Approval, Awx, AwxRollout, Pin, Stored},
    policy::Policy,
};

const FIRST: &str = "r00000000001";
const SECOND: &str = "r00000000002";
const NOON: &str = "2027-01-01T12:00:00Z";

fn now() -> Timestamp {
    NOON.parse().unwrap()
}

fn merged(mut base: Value, more: Value) -> Value {
    json_patch::merge(&mut base, &more);
    base
}

fn rollout(spec: Value, status: Value) -> AwxRollout {
    let usual = json!({"phase": "Held", "pin": "defer", "running": {"operatorVersion": "2.18.0"}});
    let rollout = AwxRollout::read(&json!({"spec": spec, "status": merged(usual, status)}));
    assert!(rollout.status.is_some(), "the status does not parse");
    rollout
}

fn target(awx: Value, status: Value, policy: Value) -> Target {
    let usual = json!({"metadata": {"namespace": "prod", "name": "demo"}, "status": {"version": "24.5.0"}});
    let stored = Stored {
        awx: Arc::new(Awx::read(&merged(usual, awx)).unwrap()),
        rollout: Some(Arc::new(rollout(json!({}), status))),
        ..Stored::default()
    };
    let policy = Policy::read(&json!({"metadata": {"name": "fleet"}, "spec": policy}));
    Target { stored, policies: Ok([policy].into_iter().collect()), workloads_forbidden: None }
}

fn pending(id: &str, more: Value) -> Value {
    let usual = json!({
        "id": id, "changes": [{"field": "spec.hostname"}], "reason": "Approval", "message": "waits",
        "since": NOON, "operatorLockedOut": true,
    });
    json!({"pending": merged(usual, more)})
}

fn rolling(id: &str, run: &str, stalled: bool) -> Value {
    json!({"phase": "Rolling", "rolling": {
        "id": id, "counter": 0, "target": {"operatorVersion": "2.19.1"}, "changes": [], "releasedBy": "Cli",
        "startedAt": NOON, "run": run, "progress": 0, "progressAt": NOON, "stalled": stalled,
    }})
}

fn ended(id: &str, result: &str) -> Value {
    json!({"history": [{
        "id": id, "operatorVersion": "2.19.1", "changes": [], "releasedBy": "Cli", "startedAt": NOON,
        "endedAt": NOON, "result": result,
    }]})
}

fn draining(jobs: Value) -> Value {
    let drain = json!({"stage": "Waiting", "deadline": "2027-01-01T12:12:30Z", "jobs": jobs});
    merged(pending(FIRST, json!({"reason": "Jobs"})), json!({"phase": "Draining", "drain": drain}))
}

fn pinned(pin: &str) -> Value {
    json!({"metadata": {"annotations": {"awx-guard.dev/pin": pin}}})
}

fn page(target: &Target, pods: &[Value]) -> String {
    let findings = Findings { trouble: Trouble::of(&target.stored, pods, now()), ..Findings::default() };
    describe(target, &findings, now()).join("\n")
}

#[test]
fn a_pod_is_a_cause_at_once_if_it_cannot_pull_and_otherwise_later() {
    let waiting = |reason: &str| {
        let container = json!({"name": "web", "image": "me:hunter2@example.com/awx:1", "state": {"waiting": {"reason": reason}}});
        json!({"containerStatuses": [container], "conditions": [{"type": "Ready", "status": "False"}]})
    };
    let unscheduled =
        json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/1 nodes fit."}]});
    for (status, is_early, cause) in [
        (waiting("ImagePullBackOff"), true, "cannot pull ***@example.com/awx:1 (ImagePullBackOff)"),
        (waiting("CrashLoopBackOff"), false, "keeps crashing in the container web"),
        (waiting("CreateContainerConfigError"), false, "cannot start the container web"),
        (waiting("ContainerCreating"), false, "is not ready"),
        (unscheduled, false, "has no node: 0/1 nodes fit."),
    ] {
        let pod = json!({"metadata": {"name": "a", "namespace": "prod"}, "status": status});
        let old = merged(pod.clone(), json!({"metadata": {"creationTimestamp": "2027-01-01T11:55:00Z"}}));
        let lasting = page(&target(json!({}), rolling(FIRST, "Succeeded", false), json!({})), &[old]);
        assert_eq!(lasting.contains(cause), cause != "is not ready", "{lasting}");
        let failed = json!({"steps": [{"name": "Apply", "state": "Failed", "message": "no progress"}]});
        let [early, late] =
            [rolling(FIRST, "Succeeded", false), merged(rolling(FIRST, "Succeeded", true), failed)]
                .map(|status| page(&target(json!({}), status, json!({})), std::slice::from_ref(&pod)));
        assert_eq!(early.starts_with("Problem:"), is_early, "{early}");
        assert!(late.contains(&format!("Cause:        Pod/a {cause}")), "{late}");
        assert_eq!(late.matches("no progress").count(), 1, "{late}");
    }
}

#[test]
fn a_version_is_released_only_with_the_flag_that_consents_to_it() {
    let decide = |version: Value, upgrade, id: Option<&str>| {
        let target = target(pinned("defer"), pending(FIRST, json!({"operatorVersion": version})), json!({}));
        let request = Request { upgrade, id: id.map(|id| id.parse().unwrap()), ..Request::default() };
        match release(&target, &request, now()) {
            Ok(Some(Release::Rollout { id, .. })) => id.to_string(),
            Err(error) => {
                error.downcast::<Declined>().unwrap().0.rsplit("-n prod ").next().unwrap().to_owned()
            }
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(decide(Value::Null, false, None), FIRST);
    assert_eq!(decide(json!("2.19.1"), false, None), "--upgrade");
    assert_eq!(decide(json!(">=2.18.0"), false, None), "--upgrade");
    assert_eq!(decide(json!("devel"), false, None), "--upgrade");
    assert_eq!(decide(json!("2.19.1"), true, None), FIRST);
    // A refused edit's id takes the pending version along.
    assert_eq!(decide(json!("2.19.1"), false, Some(SECOND)), format!("--upgrade --id {SECOND}"));
    assert_eq!(decide(json!("2.19.1"), true, Some(SECOND)), SECOND);
    assert_eq!(decide(json!("2.17.0"), true, None), format!("--id {FIRST}"));
    assert_eq!(decide(json!("2.17.0"), false, Some(FIRST)), FIRST);
}

#[test]
fn a_hidden_upgrade_is_not_guessed_without_the_policies_that_are_part_of_its_id() {
    let status = json!({"running": {"fields": {"policy.podTemplates.task": "0123456789abcdef"}}});
    let mut target = target(json!({"spec": {"auto_upgrade": false}}), status, json!({}));
    let request = Request { upgrade: true, ..Request::default() };
    assert!(matches!(release(&target, &request, now()), Ok(Some(Release::Rollout { .. }))));
    target.policies = Err("forbidden".to_owned());
    assert!(release(&target, &request, now()).unwrap_err().to_string().contains("nothing was approved"));
}

#[test]
fn a_status_is_behind_while_it_lacks_what_the_spec_asks_for() {
    let edited = merged(pinned("defer"), json!({"spec": {"hostname": "awx.example.org"}}));
    assert!(!target(pinned("defer"), json!({}), json!({})).is_status_behind(now()));
    assert!(target(edited.clone(), json!({}), json!({})).is_status_behind(now()));
    assert!(target(edited, pending(FIRST, json!({})), json!({})).is_status_behind(now()));
}

#[test]
fn uninstall_leaves_a_half_done_upgrade_open_unless_more_is_pending() {
    let fate = |awx, status| Remains::of(&target(awx, status, json!({})), now()).fate;
    let half_done = rolling(FIRST, "Entered", false);
    assert_eq!(fate(json!({}), half_done.clone()), Fate::Unpinned);
    assert_eq!(fate(pinned("defer"), half_done.clone()), Fate::ToFinish);
    assert_eq!(fate(pinned("defer"), merged(half_done, pending(SECOND, json!({})))), Fate::ToFreeze);
    assert_eq!(fate(pinned("defer"), rolling(FIRST, "Succeeded", false)), Fate::ToFreeze);
}

#[test]
fn an_explanation_has_what_the_controller_found() {
    let condition = json!({
        "type": "Protected", "status": "False", "reason": "NoDoor", "message": "no door", "lastTransitionTime": NOON,
    });
    let found = json!({
        "conditions": [condition],
        "steps": [{"name": "Drain", "state": "Running", "message": "waits for running jobs"}],
        "skipped": ["demo-task: no container named tsk"],
        "findings": [{"rule": "floating-tag", "level": "warn", "field": "spec.image_version", "message": "moves"}],
        "drain": {"nodes": [{"id": 1, "hostname": "demo-task-a"}], "error": "AWX answered 502"},
    });
    let page = page(&target(json!({}), merged(draining(json!(2)), found), json!({})), &[]);
    assert!(page.starts_with("Problem:      no door\n") && !page.contains("Waits for"), "{page}");
    let expected = "\
Steps:        > Drain    Running  waits for 2 jobs, 12m30s left, but AWX answered 502
Drain:        taken out: demo-task-a
Skipped:      demo-task: no container named tsk
Findings:     warn floating-tag: spec.image_version: moves
Next:         awx-guard approve demo -n prod --no-drain   # go on without waiting for jobs
              awx-guard cancel demo -n prod               # stop the drain";
    assert!(page.ends_with(expected), "{page}");
}

#[test]
fn an_approval_leaves_nothing_of_an_earlier_one() {
    let approvals = [
        json!({"id": FIRST, "now": true, "noDrain": true, "noVerify": FIRST, "workloadsOnly": {"demo-task": "a", "demo-web": "b"}}),
        json!({"id": SECOND, "now": false, "noDrain": false, "workloadsOnly": {"demo-web": "c"}}),
        json!({"id": SECOND, "now": false, "noDrain": true}),
        json!({"id": FIRST, "noBackup": true, "waive": ["a"], "ignoreFreeze": true, "by": "alice", "reason": "why", "givenFor": FIRST, "retriedAt": "2027-01-02T12:00:00Z"}),
    ];
    let typed = |approval: &Value| serde_json::from_value::<Approval>(approval.clone()).unwrap();
    for (earlier, later) in approvals.iter().flat_map(|a| approvals.iter().map(move |b| (a, b))) {
        let stored = json!({"spec": {"approval": earlier, "cancellation": {"id": FIRST}}});
        let patch = replacement(&typed(later), &AwxRollout::read(&stored).spec, None);
        assert_eq!(merged(stored, patch), merged(json!({}), json!({"spec": {"approval": typed(later)}})));
    }
}

#[test]
fn a_pending_rollout_stays_cancelled_when_another_is_approved() {
    let stored = json!({"spec": {"cancellation": {"id": SECOND, "withdrawn": ["automatic"]}}});
    let spec = AwxRollout::read(&stored).spec;
    let pending = spec.cancellation.as_ref().map(|cancellation| &cancellation.id);
    for (approved, expected) in [(FIRST, &stored["spec"]["cancellation"]), (SECOND, &Value::Null)] {
        let approval = serde_json::from_value(json!({"id": approved})).unwrap();
        let after = merged(stored.clone(), replacement(&approval, &spec, pending));
        assert_eq!(after["spec"]["cancellation"], *expected);
    }
}

#[test]
fn cancel_names_what_can_still_be_stopped() {
    let named = |status| {
        let target = target(json!({}), status, json!({}));
        let found = cancellable(&target.key(), target.stored.status().unwrap());
        found.map(|found| found.map(|(id, _)| id.to_string())).map_err(drop)
    };
    let with_pending = |status| merged(status, pending(SECOND, json!({})));
    assert_eq!(named(json!({})), Ok(None));
    assert_eq!(named(with_pending(rolling(FIRST, "Awaited", false))), Ok(Some(FIRST.into())));
    assert_eq!(named(with_pending(rolling(FIRST, "Entered", true))), Ok(Some(FIRST.into())));
    assert_eq!(named(with_pending(rolling(FIRST, "Entered", false))), Ok(Some(SECOND.into())));
    for run in ["Entered", "Succeeded", "NotNeeded"] {
        assert_eq!(named(rolling(FIRST, run, false)), Err(()));
    }
}

#[test]
fn waiting_ends_with_the_rollout_that_was_approved_and_no_other() {
    let follow = |before: Value, spec: Value, after: Value| {
        let stored = target(json!({}), before, json!({})).stored;
        match Followed::new(&stored, FIRST.parse().unwrap()).look(Some(&rollout(spec, after))) {
            Progress::Waiting(what) => format!("waits for {what}"),
            Progress::Completed => "completed".to_owned(),
            Progress::Failed(reason) => format!("failed: {reason}"),
        }
    };
    let (ours, other) = (pending(FIRST, json!({})), pending(SECOND, json!({})));
    let retry = merged(ours.clone(), ended(FIRST, "Cancelled"));
    let cancelled = json!({"cancellation": {"id": FIRST}});
    for (before, spec, after, expected) in [
        (&ours, json!({}), ended(FIRST, "Completed"), "completed"),
        (&ours, json!({}), merged(ended(FIRST, "Completed"), other.clone()), "completed"),
        (&ours, json!({}), ended(FIRST, "Superseded"), "failed: was superseded"),
        (&ours, json!({}), ended(SECOND, "Completed"), "failed: was not released: it is no longer pending"),
        (&ours, json!({}), other.clone(), "failed: was not released: r00000000002 is pending"),
        (&ours, json!({}), rolling(FIRST, "Entered", true), "failed: has stalled"),
        (&ours, cancelled, ours.clone(), "failed: was cancelled"),
        (&ours, json!({}), draining(json!(3)), "waits for jobs"),
        (
            &retry,
            json!({}),
            merged(ended(FIRST, "Cancelled"), rolling(FIRST, "Awaited", false)),
            "waits for the op",
        ),
        (&other, json!({}), other.clone(), "waits for the write"),
        (&json!({}), json!({}), other.clone(), "failed: was not released"),
    ] {
        let seen = follow(before.clone(), spec, after);
        assert!(seen.starts_with(expected), "{seen:?} is not {expected:?}");
    }
}

#[test]
fn unpin_opts_out_of_a_policy_only_where_that_works() {
    let plan = |awx, policy| {
        let plan = plan_unpin(&target(awx, json!({}), policy));
        (plan.annotation, plan.obstacle.map(|obstacle| obstacle.0))
    };
    let pins = json!({"rollout": {"pin": "defer"}});
    assert_eq!(plan(pinned("defer"), json!({})), (None, None));
    assert_eq!(plan(pinned("reject"), pins.clone()), (Some(Pin::Off), None));
    let strict = "prod/demo stays pinned as defer by the policy fleet: allowOverrides is false";
    let locked = merged(pins, json!({"allowOverrides": false}));
    assert_eq!(plan(pinned("reject"), locked), (None, Some(strict.into())));
    let (annotation, obstacle) = plan(json!({"spec": {"auto_upgrade": false}}), json!({}));
    assert!(annotation.is_none() && obstacle.unwrap().contains("stays pinned by auto_upgrade: false"));

    let mut blind = target(json!({}), json!({"pin": "defer"}), json!({}));
    blind.policies = Err("forbidden".to_owned());
    assert_eq!(plan_unpin(&blind).annotation, Some(Pin::Off));
}

#[test]
fn pin_never_loosens_a_pin_unless_it_is_told_to() {
    let strict = target(pinned("reject"), json!({}), json!({}));
    assert_eq!(plan_pin(&strict, None).annotation, Some(Pin::Reject));
    assert_eq!(plan_pin(&strict, Some(Pin::Defer)).annotation, Some(Pin::Defer));
    assert_eq!(plan_pin(&target(pinned("off"), json!({}), json!({})), None).annotation, Some(Pin::Defer));
    let locked = target(json!({}), json!({}), json!({"allowOverrides": false, "rollout": {"pin": "reject"}}));
    assert!(plan_pin(&locked, Some(Pin::Defer)).obstacle.is_some());
}

#[test]
fn the_table_shows_jobs_left_and_an_instance_without_a_rollout() {
    let stored = |status| target(json!({}), status, json!({})).stored;
    let unseen = Stored { rollout: None, ..stored(json!({})) };
    let instances = [
        stored(draining(json!(1))),
        stored(draining(Value::Null)),
        stored(rolling(FIRST, "Entered", false)),
        unseen,
    ];
    assert_eq!(
        Table::new(Layout { with_namespace: false, wide: false, with_header: true }).add(&instances, now()),
        [
            "NAME   PHASE      RUNNING   PENDING    WAITS FOR                   NEXT WINDOW",
            "demo   Draining   2.18.0    1 change   1 job, 12m30s left          -",
            "demo   Draining   2.18.0    1 change   unknown jobs, 12m30s left   -",
            "demo   Rolling    2.18.0    2.19.1     the operator to finish      -",
            "demo   Unknown    -         -          awx-guard to see it         -",
        ]
    );
}

#[test]
fn text_from_the_cluster_cannot_steer_the_terminal() {
    let status = pending(FIRST, json!({"changes": [{"field": "spec.image", "to": "a\u{1b}[2J\nNext: rm"}]}));
    let target = target(json!({}), status, json!({}));
    let mut lines = describe(&target, &Findings::default(), now());
    lines.extend(
        Table::new(Layout { with_namespace: true, wide: true, with_header: true })
            .add(&[target.stored], now()),
    );
    assert_eq!(lines.iter().filter(|line| line.contains(r"a\u{1b}[2J\nNext: rm")).count(), 2);
    assert!(!lines.concat().contains(char::is_control));
}

#[test]
fn a_span_has_its_two_largest_units() {
    let span = |seconds| words::span(now(), now() + jiff::SignedDuration::from_secs(seconds));
    assert_eq!([-5, 59, 60, 3599, 3660, 90_061].map(span), ["0s", "59s", "1m", "59m59s", "1h1m", "1d1h"]);
}
