use std::time::Duration;

use jiff::Timestamp;

use super::*;
use crate::model::{InstanceKey, Level, Phase, Pin, Route, WaitReason};

fn quiet(name: &str) -> InstanceMetrics {
    InstanceMetrics {
        key: InstanceKey::new("prod", name),
        phase: Phase::Current,
        pin: Pin::Defer,
        held: None,
        unprotected: false,
        drain_jobs: None,
        nodes_disabled: 0,
        nodes_needed: false,
        has_failed_backup: false,
        failed_checks: Vec::new(),
        findings: vec![("floating-tag".to_owned(), Level::Warn)],
    }
}

#[track_caller]
fn assert_shows(metrics: &Metrics, samples: &[&str]) {
    let page = metrics.encode().unwrap();
    for sample in samples {
        assert!(
            page.lines().any(|line| line.strip_prefix("awx_guard_") == Some(sample)),
            "no {sample} in\n{page}"
        );
    }
}

#[test]
fn requests_are_counted_and_unknown_kinds_share_one_series() {
    let metrics = Metrics::new();
    for kind in ["AWX", "Service", "Anything\"else"] {
        let elapsed = Duration::from_micros(300);
        metrics.observe_request(Route::Validate, RequestKind::of(kind), RequestOutcome::Held, elapsed);
    }
    assert_shows(
        &metrics,
        &[
            r#"admission_requests_total{route="validate",kind="AWX",outcome="held"} 1"#,
            r#"admission_requests_total{route="validate",kind="Other",outcome="held"} 2"#,
            r#"admission_duration_seconds_bucket{le="0.00025",route="validate"} 0"#,
            r#"admission_duration_seconds_bucket{le="0.0005",route="validate"} 3"#,
            r#"http_failures_total{cause="panic"} 0"#,
        ],
    );
}

#[test]
fn fleet_gauges_are_replaced_whole_and_leave_with_the_lease() {
    let metrics = Metrics::new();
    let leading = metrics.leading();
    let draining = InstanceMetrics {
        phase: Phase::Draining,
        held: Some((Timestamp::from_second(1000).unwrap(), WaitReason::Jobs)),
        drain_jobs: Some(4),
        nodes_disabled: 2,
        nodes_needed: true,
        ..quiet("a")
    };
    let stalled = InstanceMetrics { phase: Phase::Stalled, unprotected: true, ..quiet("b") };
    let failing =
        InstanceMetrics { has_failed_backup: true, failed_checks: vec!["x".to_owned()], ..quiet("c") };
    metrics.set_fleet(&[draining, stalled, failing, quiet("d")]);
    assert_shows(
        &metrics,
        &[
            "leader 1",
            r#"instances{phase="Current",pin="defer"} 2"#,
            r#"instances{phase="Held",pin="reject"} 0"#,
            r#"findings{rule="floating-tag",level="warn"} 4"#,
            r#"held_since_timestamp_seconds{awx_namespace="prod",awx_name="a",reason="Jobs"} 1000"#,
            r#"drain_jobs{awx_namespace="prod",awx_name="a"} 4"#,
            r#"nodes_disabled{awx_namespace="prod",awx_name="a",needed="true"} 2"#,
            r#"backup_failed{awx_namespace="prod",awx_name="c"} 1"#,
            r#"check_failed{awx_namespace="prod",awx_name="c",rule="x"} 1"#,
            r#"stalled{awx_namespace="prod",awx_name="b"} 1"#,
            r#"unprotected{awx_namespace="prod",awx_name="b"} 1"#,
        ],
    );

    metrics.set_fleet(&[quiet("a"), quiet("b")]);
    assert!(!metrics.encode().unwrap().contains("awx_name="), "a quiet instance has series of its own");

    drop(leading);
    assert_shows(&metrics, &["leader 0"]);
    assert!(!metrics.encode().unwrap().contains("awx_guard_instances"));
}
