//! A rollback among events in any order: whatever happens, AWX starts only on a database of its own version.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::model::{JobState, RollbackStage as Stage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Database {
    Newer,
    HalfWritten,
    Older,
}

struct World {
    random: fastrand::Rng,
    now: Timestamp,
    database: Database,
    replicas: u8,
    spec: Value,
    request: Value,
    status: RolloutStatus,
}

impl World {
    fn new(seed: u64) -> Self {
        let request = json!({"id": "r0123456789a", "uid": "own", "by": "me"});
        let backup = json!({"name": "a", "claim": "a", "directory": "/backups/a"});
        let plan = json!({
            "to": {"operatorVersion": "2.18.0", "image": "awx:24.5.0"},
            "fields": {"image": "awx", "image_version": "24.5.0"},
            "restore": {"backup": backup, "image": "postgres", "databaseSecret": "a", "keySecret": "a"},
        });
        let status = json!({"running": {"operatorVersion": "2.19.1"}, "rollback": {
            "id": "ra9876543210", "request": request, "startedAt": NOW, "since": NOW, "plan": plan,
            "stage": {"name": "Checking", "job": {"state": "Wanted"}},
        }});
        Self {
            random: fastrand::Rng::with_seed(seed),
            now: NOW.parse().unwrap(),
            database: Database::Newer,
            replicas: 2,
            spec: json!({}),
            request,
            status: serde_json::from_value(status).unwrap(),
        }
    }

    fn stored(&self) -> Stored {
        let mut stored = pinned(self.spec.clone(), Value::Null, "2.19.1", self.replicas);
        let rollout =
            json!({"metadata": {"uid": "own"}, "spec": {"rollback": self.request}, "status": self.status});
        stored.rollout = Some(Arc::new(AwxRollout::read(&rollout)));
        let task = Arc::make_mut(&mut stored.workloads[0]);
        (task.image, task.is_rolled) = (Some("awx:24.6.1".into()), true);
        stored
    }

    /// People, the clock, and what the controller sees of its Jobs and of AWX's pods.
    fn happen(&mut self) {
        match self.random.u8(..20) {
            0 => self.request = Value::Null,
            1 => {
                self.request =
                    json!({"id": "r0123456789a", "uid": "own", "by": "me", "requestedAt": self.now})
            }
            2 => self.now += SignedDuration::from_hours(1),
            _ => {}
        }
        let (ended, database) = match self.random.u8(..6) {
            0 => (JobState::Declined(String::new()), Database::Newer),
            1 | 2 => (JobState::CutOff(String::new()), Database::HalfWritten),
            _ => (JobState::Succeeded(String::new()), Database::Older),
        };
        match self.status.rollback.as_mut().map(|rollback| &mut rollback.stage) {
            Some(Stage::Checking { job }) => *job = ended,
            Some(Stage::Stopping { pods_left }) => *pods_left = Some(self.random.usize(..2)),
            Some(Stage::Restoring { job: job @ JobState::Wanted, .. }) => {
                assert_eq!(self.replicas, 0, "AWX runs during the restore");
                (*job, self.database) = (JobState::Running, Database::HalfWritten);
            }
            Some(Stage::Restoring { job: job @ JobState::Running, .. }) => {
                (*job, self.database) = (ended, database)
            }
            _ => {}
        }
    }

    /// The controller decides, in either mode, and may crash before it acts.
    fn decide(&mut self) {
        let (stored, policies) = (self.stored(), Policies::default());
        let instance = current(&stored, &policies, self.now);
        let next = match self.random.u8(..20) {
            0 => next_move_unenforced(instance, Vec::new()),
            _ => next_move(instance, &Waves::new(&policies, [&stored]), Vec::new()),
        };
        self.status = next.status;
        for action in next.actions.into_iter().take(self.random.usize(..6)) {
            match action {
                Action::Scale { replicas, .. } => self.replicas = replicas.try_into().unwrap(),
                Action::SetImages(fields) => self.spec = fields.into(),
                _ => {}
            }
        }
    }

    fn check(&self) {
        let has_older_images = self.spec["image_version"] == "24.5.0";
        assert!(!has_older_images || self.database == Database::Older, "the older AWX is named too early");
        if self.database == Database::Newer {
            assert!(self.status.rollback.is_some() || self.replicas == 2, "AWX is left stopped");
        } else {
            assert!(self.status.rollback.is_some() && self.replicas == 0, "the newer AWX may start");
            assert!(has_older_images || door(&self.stored(), "2.19.1").verdict != Verdict::Pass);
        }
    }
}

#[test]
fn awx_starts_only_on_a_database_of_its_own_version() {
    let mut ends = BTreeSet::new();
    for seed in 0..100 {
        eprintln!("seed {seed}");
        let mut world = World::new(seed);
        for _ in 0..40 {
            world.happen();
            world.decide();
            world.check();
        }
        ends.insert(world.database);
    }
    assert_eq!(ends, BTreeSet::from([Database::Newer, Database::HalfWritten, Database::Older]));
}

#[test]
fn one_that_is_given_up_is_stalled_for_as_long_as_awx_lacks_its_replicas() {
    let mut world = World::new(0);
    let rollback = world.status.rollback.as_mut().unwrap();
    (rollback.stage, rollback.replicas) = (Stage::Restarting, [("demo-task".to_owned(), 2)].into());
    rollback.since -= SignedDuration::from_hours(1);
    world.replicas = 0;
    world.status = status_of(&world.stored(), &[], &Policies::default());
    assert!(world.status.failed_step().unwrap().message.contains("by hand"));

    world.replicas = 2;
    let status = status_of(&world.stored(), &[], &Policies::default());
    assert!(status.rollback.is_none() && !json!(status.history).to_string().contains("by hand"));
}
