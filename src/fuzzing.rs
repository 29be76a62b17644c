//! What the targets in `fuzz/` check. Each function panics when a property does not hold, and returns whether its
//! input was good enough to be checked.

use std::sync::LazyLock;

use serde_json::{Value, json};
use wildmatch::WildMatch;

use crate::{
    admission::{self, Mode, Options, Request},
    files::{self, Objects},
    model::Route,
    overlay::{self, Layers, Overlaid, Rendered},
    server::Offline,
    telemetry::Metrics,
};

/// Any bytes get an error or an answer, and a patch applies to the object that it is for.
pub fn review(body: &[u8]) -> bool {
    static WEBHOOK: LazyLock<Offline> = LazyLock::new(|| {
        let documents = files::parse("cluster.yaml", include_bytes!("../examples/demo/cluster.yaml"));
        let objects = documents.and_then(Objects::from_documents).expect("the demo's cluster is valid");
        let operator_users = vec![WildMatch::new("*operator*")];
        Offline::new(
            objects,
            Options { mode: Mode::Enforce, operator_users, ipv6_disabled: true },
            Metrics::new(),
        )
    });
    let Ok(request) = Request::parse(body) else { return false };
    for route in [Route::Mutate, Route::Validate] {
        let decision = WEBHOOK.decide(route, &request);
        let answer: Value =
            serde_json::from_slice(&admission::response(&request.uid, &decision)).expect("JSON");
        assert_eq!(answer["response"]["uid"], *request.uid);
        // The API server sends only what it has written itself, so no key twice.
        if let Ok(mut review) = serde_json::from_slice::<Value>(body)
            && decision.mutates()
            && let Ok(canonical) = serde_json::to_vec(&review)
            && let Ok(request) = Request::parse(&canonical)
            && let Some(object) = review.pointer_mut("/request/object")
        {
            let patch = WEBHOOK.decide(route, &request).patch_text();
            let patch: json_patch::Patch = serde_json::from_str(&patch).expect("a JSON patch");
            json_patch::patch(object, &patch).expect("the patch applies");
        }
    }
    true
}

/// The input is a JSON array of a policy's and an instance's pod template. Merging them is idempotent and
/// reversible, and a change of overlay leaves nothing of the old one.
pub fn merge(input: &[u8]) -> bool {
    static BASE: LazyLock<Value> =
        LazyLock::new(|| serde_json::from_str(include_str!("../fuzz/operator-pod.json")).expect("JSON"));
    let Ok([policy, instance]) = serde_json::from_slice::<[Value; 2]>(input) else { return false };
    let layers =
        |list: Value| serde_json::from_value::<Layers>(json!({"layers": list})).expect("a list of layers");
    let both = layers(json!([{"policy": policy}, {"instance": instance}]));
    let own = layers(json!([{"instance": instance}]));

    let bare = Overlaid { template: &BASE, record: None, last_applied: None };
    let Ok(stored) = overlay::render("awx", bare, None, &both) else { return false };
    let rewrite =
        |layers: &Layers| overlay::render("awx", overlaid(&stored), Some(overlaid(&stored)), layers);
    assert_eq!(rewrite(&both).as_ref(), Ok(&stored), "not idempotent");
    assert_eq!(rewrite(&Layers::default()).map(|r| r.template).as_ref(), Ok(&*BASE), "not reversible");
    if let (Ok(changed), Ok(fresh)) = (rewrite(&own), overlay::render("awx", bare, None, &own)) {
        assert_eq!(changed.template, fresh.template, "the old overlay left something behind");
    }
    true
}

fn overlaid(rendered: &Rendered) -> Overlaid<'_> {
    Overlaid { template: &rendered.template, record: rendered.record.as_deref(), last_applied: None }
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn every_seed_is_checked_and_passes() {
        let targets =
            [("examples/demo", super::review as fn(&[u8]) -> bool), ("fuzz/seeds/merge", super::merge)];
        for (folder, check) in targets {
            let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
            let seeds = Vec::from_iter(files.filter(|file| file.extension().unwrap() == "json"));
            assert!(!seeds.is_empty(), "{folder}");
            for seed in seeds {
                assert!(check(&fs::read(&seed).unwrap()), "{seed:?}");
            }
        }
    }
}
