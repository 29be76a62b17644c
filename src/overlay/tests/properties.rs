//! Idempotent and reversible, for seeded templates and for those of real operator runs.

use super::{
    cluster::{Workload, defaulted},
    random::Random,
    *,
};
use crate::model::ImageMirror;

const CONTAINERS: [&str; 2] = ["redis", "awx-task"];
const CASES: u64 = 100;

/// One or two layers, and perhaps mirrors, that give this template a valid pod.
fn layers_for(template: &Value, containers: &[&str], random: &mut Random) -> Layers {
    let mut draw = || {
        let policy = random.rng.bool().then(|| Layer::Policy(random.patch(containers)));
        let templates = Vec::from_iter(policy.into_iter().chain([Layer::Instance(random.patch(containers))]));
        let mirrors = ["docker.io", "quay.io"]
            .map(|from| ImageMirror { from: from.into(), to: format!("m.test/{}", random.rng.u8(..2)) });
        Layers { templates, mirrors: mirrors.iter().take(random.rng.usize(..3)).collect() }
    };
    (0..200).map(|_| draw()).find(|layers| create(template, layers).is_ok()).expect("no valid layers")
}

#[test]
fn the_operators_next_run_gets_the_stored_workload_back() {
    for seed in 0..CASES {
        let mut random = Random::new(seed);
        let declared = random.pod(&CONTAINERS);
        let plain = Workload::new(&declared);
        let layers = layers_for(&plain.template, &CONTAINERS, &mut random);
        let stored = plain.with(&layers);
        stored.assert_survives(&declared, &layers, &format!("seed {seed}"));
        assert_eq!(stored.mutate(&stored, &layers).as_ref(), Ok(&stored), "seed {seed}");
    }
}

#[test]
fn removing_the_layers_restores_the_operators_pod() {
    for seed in 0..CASES {
        let mut random = Random::new(seed);
        let declared = random.pod(&CONTAINERS);
        let plain = Workload::new(&declared);
        let first = plain.with(&layers_for(&plain.template, &CONTAINERS, &mut random));
        let layers = layers_for(&plain.template, &CONTAINERS, &mut random);
        let stored = first.with(&layers);
        stored.assert_is(&plain.with(&layers), &format!("seed {seed}"));
        for write in [stored.clone(), stored.applied(&declared)] {
            assert_eq!(stored.admit(&write, &Layers::default()).as_ref(), Ok(&plain), "seed {seed}");
        }
    }
}

#[test]
fn an_operator_that_read_the_workload_before_the_overlay_changed_brings_nothing_back() {
    for seed in 0..CASES {
        let mut random = Random::new(seed);
        let declared = random.pod(&CONTAINERS);
        let plain = Workload::new(&declared);
        let earlier = plain.with(&layers_for(&plain.template, &CONTAINERS, &mut random));
        for layers in [layers_for(&plain.template, &CONTAINERS, &mut random), Layers::default()] {
            let (stored, case) = (earlier.with(&layers), format!("seed {seed}"));
            let late = stored.admit(&stored.applied_late(&earlier, &declared), &layers).expect(&case);
            // The operator may have folded a port of its own into the earlier overlay's. Its next run has it back.
            let next = late.admit(&late.applied(&declared), &layers).expect(&case);
            next.assert_is(&next.edited(|pod| pod.clone_from(&stored.template)), &case);
            next.with(&Layers::default()).assert_is(&plain, &case);
            next.assert_survives(&declared, &layers, &case);
        }
    }
}

/// Beside the overlaid workload runs one that no webhook touches, and gets the same writes.
#[test]
fn a_workload_is_always_the_operators_pod_with_the_layers_on_top() {
    let mut steps = 0;
    for seed in 0..CASES / 2 {
        let mut random = Random::new(seed);
        let mut declared = random.pod(&CONTAINERS);
        let mut plain = Workload::new(&declared);
        let (mut stored, mut layers) = (plain.clone(), Layers::default());
        for step in 0..6 {
            if step == 0 || random.rng.bool() {
                layers = layers_for(&plain.template, &CONTAINERS, &mut random);
            }
            let write;
            if random.rng.bool() {
                declared = random.pod(&CONTAINERS);
                (plain, write) = (plain.applied(&declared), stored.applied(&declared));
            } else {
                let restart =
                    |pod: &mut Value| pod["metadata"]["annotations"]["restartedAt"] = step.to_string().into();
                (plain, write) = (plain.edited(restart), stored.edited(restart));
            }
            let Ok(expected) = create(&plain.template, &layers) else { break };
            let case = format!("seed {seed}, step {step}");
            stored = stored.admit(&write, &layers).expect(&case);
            stored.assert_is(&stored.edited(|pod| *pod = expected.template), &case);
            stored.with(&Layers::default()).assert_is(&plain, &case);
            stored.assert_survives(&declared, &layers, &case);
            steps += 1;
        }
    }
    assert!(steps > CASES * 2, "only {steps} steps were valid");
}

#[test]
#[cfg_attr(not(shared), ignore = "needs ../shared")]
fn recorded_workloads_take_an_overlay_and_give_it_back() {
    let folder = shared("data/traffic");
    let files = std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    let mut checked = 0;
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "jsonl")) {
        for (line, review) in std::fs::read_to_string(&file).unwrap().lines().enumerate() {
            let review: Value = serde_json::from_str(review).unwrap();
            let recorded = Overlaid::of(&review["request"]["object"]);
            let Some(declared) = recorded.declared() else { continue };
            let mut plain = Workload::new(&declared);
            plain.template = defaulted(recorded.template.clone());
            let containers = names(&declared["spec"]["containers"]);
            let volumes = Layer::Policy(yaml("spec: {volumes: [{name: config}, {name: data}]}"));
            let with_volumes =
                create(&plain.template, &Layers::from(vec![volumes.clone()])).unwrap().template;
            let mut layers = layers_for(&with_volumes, &containers, &mut Random::new(line as u64));
            layers.templates.insert(0, volumes);

            let (stored, case) = (plain.with(&layers), format!("{}:{}", file.display(), line + 1));
            stored.assert_survives(&declared, &layers, &case);
            stored.with(&Layers::default()).assert_is(&plain, &case);
            checked += 1;
        }
    }
    assert!(checked > 20, "only {checked} workloads were found");
}

/// Swaps random parts of a JSON value for values of other types.
fn damage(value: &mut Value, rng: &mut fastrand::Rng) {
    if rng.u8(..25) == 0 {
        let junk =
            yaml("[null, 1, x, [], [null], [[1]], {}, {$patch: replace}, {$patch: delete}, {name: {}}]");
        *value = junk[rng.usize(..10)].clone();
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|value| damage(value, rng)),
        Value::Array(entries) => entries.iter_mut().for_each(|value| damage(value, rng)),
        _ => {}
    }
}

#[test]
fn damaged_templates_layers_and_records_are_no_panic_and_empty_layers_no_error() {
    for seed in 0..CASES * 2 {
        let mut random = Random::new(seed);
        let plain = Workload::new(&random.pod(&CONTAINERS));
        let mut stored = plain.with(&layers_for(&plain.template, &CONTAINERS, &mut random));
        let mut write = stored.clone();
        let mut record: Value = serde_json::from_str(stored.record.as_deref().unwrap()).unwrap();
        let part = if seed % 2 == 0 { "layers" } else { "undo" };
        for value in [&mut write.template, &mut record[part]] {
            damage(value, &mut random.rng);
        }
        stored.record = Some(record.to_string());
        write.record.clone_from(&stored.record);
        stored.mutate(&write, &Layers::recorded(stored.record.as_deref())).ok();
        assert_eq!(stored.mutate(&write, &Layers::default()).unwrap().record, None, "seed {seed}");
    }
}
