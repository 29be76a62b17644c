//! A seeded simulation of a small fleet: the webhook's real decisions and the controller's, among careless owners, an
//! administrator with policies, an operator and a backup tool, who take turns at random. Caches lag, a replica is
//! cut off from the API server, the leader crashes and AWX fails. [`checks`] says what must hold all the same.
//!
//! `SIMULATION_SEEDS=1000..2000 cargo test --lib simulation` runs other seeds. The first that fails prints its
//! whole story.

mod api;
mod awx;
mod backups;
mod checks;
mod leader;
mod operator;
mod owner;
mod policies;
mod restore;
mod site;
mod webhook;
mod world;

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
};

use self::world::World;

const SEEDS: &str = "0..40";

/// What must happen in some seed, or the checks would have had little to look at.
const MILESTONES: [&str; 16] = [
    "a run is refused",
    "a hold is reported from the cache",
    "a rollout completes",
    "a rollout that has begun does not complete",
    "a rollout waits for Slot",
    "a rollout waits for Window",
    "a rollout waits for Order",
    "a node is put back",
    "Checks is Passed",
    "Backup is Passed",
    "Backup is Failed",
    "Verify is Passed",
    "Verify is Skipped",
    "auto_upgrade is lifted",
    "a held instance is restored",
    "the replica that is cut off refuses a write",
];

#[test]
fn nothing_restarts_unapproved_slots_are_kept_and_nothing_is_left_to_undo() {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or(SEEDS.into());
    let (first, end) = seeds.split_once("..").unwrap();
    let range = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let (mut failed, mut reached) = (Vec::new(), BTreeMap::<String, usize>::new());
    for seed in range.clone() {
        let mut world = World::new(seed);
        if catch_unwind(AssertUnwindSafe(|| world.run())).is_err() {
            if failed.is_empty() {
                eprintln!("{}", world.api.story());
            }
            eprintln!("seed {seed} has failed");
            failed.push(seed);
        }
        for milestone in world.api.milestones {
            *reached.entry(milestone).or_default() += 1;
        }
    }
    eprintln!("of {} seeds: {reached:#?}", range.count());
    assert_eq!(failed, [0; 0], "these seeds have failed");
    for milestone in MILESTONES.iter().filter(|_| seeds == SEEDS) {
        assert!(reached.contains_key(*milestone), "in no seed {milestone}");
    }
}
