//! The last moments before the door opens for an upgrade that has a backup.

use super::*;
use crate::model::{Answer, Lookup, ObjectKind};

/// Its status once it has its turn and its backup is at that stage, and the id.
fn backing_up(stage: Value) -> (Value, Value) {
    let upgrade =
        json!({"running": {"operatorVersion": "2.18.0"}, "observed": {"operatorVersion": "2.19.1"}});
    let mut status = json!(status_of(&instance(upgrade), &[], &approved()));
    let id = status["pending"]["id"].clone();
    status["notes"] = noted();
    status["notes"]["backup"] = json!({"id": id, "since": NOW, "stage": stage});
    (status, id)
}

fn instance(status: Value) -> Stored {
    let spec = json!({"upgrade_backup": true, "web_manage_replicas": true, "task_manage_replicas": true});
    pinned(spec, status, "2.18.0", 1)
}

fn approved() -> Policies {
    policies(&[("all", json!({}))])
}

fn complete() -> Value {
    json!({"Complete": {"name": "b", "claim": "c", "directory": "d"}})
}

/// The next status in a cluster that has nothing else, and in which one request may fail.
fn surveyed(mut stored: Stored, failing: Option<Lookup>, now: &str) -> Value {
    let policies = approved();
    loop {
        let next = next_move(
            current(&stored, &policies, now.parse().unwrap()),
            &Waves::new(&policies, []),
            Vec::new(),
        );
        let (lookups @ [_, ..], Surroundings::Cluster(answers)) =
            (next.survey.lookups(), &mut stored.surroundings)
        else {
            return json!(next.status);
        };
        for lookup in lookups {
            let fails = Some(lookup) == failing.as_ref();
            answers.insert(
                lookup.clone(),
                if fails { Answer::Failed("500".into()) } else { Answer::Objects(Vec::new()) },
            );
        }
    }
}

#[test]
fn a_request_that_fails_keeps_the_door_shut_and_the_backup_for_a_while() {
    let failing = || Some(Lookup::All(ObjectKind::AwxRestore));
    let waiting = surveyed(instance(backing_up(complete()).0), failing(), NOW);
    assert_eq!([&waiting["phase"], &waiting["pending"]["waitsFor"]], ["Draining", "Checks"]);
    assert_eq!(surveyed(instance(waiting.clone()), None, NOW)["rolling"]["backup"]["name"], "b");

    let given_up = surveyed(instance(waiting), failing(), "2027-01-02T12:15:00Z");
    assert_eq!((&given_up["phase"], &given_up["setback"]), (&json!("Held"), &Value::Null));
    // It takes no slot meanwhile, and starts over by itself.
    let held = instance(surveyed(instance(given_up), failing(), NOW));
    assert!(
        !next_move(
            current(&held, &approved(), NOW.parse().unwrap()),
            &Waves::new(&approved(), []),
            Vec::new()
        )
        .wants_slot()
    );
    assert_eq!(surveyed(held, None, NOW)["steps"][0]["state"], "Passed");
}

#[test]
fn a_guard_that_was_away_looks_at_the_backup_before_it_opens_the_door() {
    let failing = Some(Lookup::All(ObjectKind::AwxRestore));
    let (waiting, policies) =
        (instance(surveyed(instance(backing_up(complete()).0), failing, NOW)), approved());
    let back = current(&waiting, &policies, "2027-01-02T12:30:00Z".parse().unwrap());
    let errand = next_move(back, &Waves::new(&policies, []), Vec::new()).errand;
    assert!(errand.is_some_and(|errand| errand.due.contains(&backup::NAME)));
}

#[test]
fn a_backup_that_only_the_copy_calls_complete_opens_no_door() {
    let status = backing_up(complete()).0;
    let mut restored = instance(json!({"observed": status["observed"]}));
    let copy = stored::copy(&stored::read(&instance(status)), &[]);
    Arc::make_mut(&mut restored.awx).metadata.annotations.insert(annotation::RUNNING.to_owned(), copy);
    let next = surveyed(restored, None, NOW);
    assert_eq!((&next["rolling"], &next["pending"]["waitsFor"]), (&Value::Null, &json!("Backup")));
}

#[test]
fn a_complete_backup_outlasts_its_timeout_while_it_cannot_be_read_but_not_for_ever() {
    let (stored, policies) = (instance(json!({})), approved());
    let settings = current(&stored, &policies, NOW.parse().unwrap()).settings;
    let mut notes = backing_up(complete()).0["notes"].take();
    let mut backup: backup::Backup = serde_json::from_value(notes["backup"].take()).unwrap();
    for (now, has_failed) in [("15:00:00", false), ("15:14:59", false), ("15:15:00", true)] {
        backup.retry_later("the guard got no answer".to_owned());
        backup.check_timeout(&settings, format!("2027-01-02T{now}Z").parse().unwrap());
        assert_eq!(matches!(backup.stage, backup::Stage::Failed { .. }), has_failed);
    }
}

#[test]
fn no_backup_and_waivers_do_not_carry_over_to_an_id_that_is_patched_in() {
    let (status, id) = backing_up(json!({"Running": "b"}));
    for (given_for, state, waivers) in [(&id, "Skipped", 1), (&json!("r0123456789a"), "Running", 0)] {
        let approval = json!({"id": id, "noBackup": true, "waive": ["a"], "givenFor": given_for});
        let stored = with_spec(instance(status.clone()), json!({"approval": approval}));
        assert_eq!(stored.own_rollout().unwrap().spec.approval.as_ref().unwrap().waive.len(), waivers);
        assert_eq!(surveyed(stored, None, NOW)["steps"][1]["state"], state);
    }
}

#[test]
fn no_backup_can_be_taken_back_while_the_abandoned_one_is_deleted() {
    let (status, id) = backing_up(json!({"Running": "b"}));
    let approve = |status, no_backup| {
        surveyed(
            with_spec(instance(status), json!({"approval": {"id": id, "noBackup": no_backup}})),
            None,
            NOW,
        )
    };
    let mut skipped = approve(status, true);
    assert_eq!((&skipped["steps"][1]["state"], &skipped["rolling"]), (&json!("Skipped"), &Value::Null));
    assert_eq!(skipped["backups"]["abandoned"].take(), json!(["b"]));
    skipped["backups"] = Value::Null;
    assert_eq!(approve(skipped.clone(), true)["phase"], "Rolling");
    assert_eq!(approve(skipped, false)["notes"]["backup"]["stage"], "Wanted");
}

#[test]
fn turning_backups_off_lets_no_run_past_one_that_is_unfinished() {
    let mut stored = instance(backing_up(json!({"Running": "b"})).0);
    let awx = Arc::make_mut(&mut stored.awx);
    awx.metadata.annotations.clear();
    awx.spec.remove("upgrade_backup");
    assert_ne!(door(&stored, "2.19.1").verdict, Verdict::Pass);
}
