//! Registry mirrors come and go by a rollout, and are no new version of AWX.

use super::{
    backup::backed_up,
    waves::{await_states, watch_slots},
    *,
};

const MIRROR: &str = "m.test/";

fn set_mirrors(plane: &ControlPlane, are_on: bool) {
    let mirrors =
        json!([{"from": "quay.io", "to": "m.test/quay"}, {"from": "docker.io", "to": "m.test/hub"}]);
    plane
        .api
        .patch(Kind::AwxPolicy, "fleet", json!({"spec": {"imageMirrors": are_on.then_some(mirrors)}}))
        .ok();
}

impl Site<'_> {
    fn workloads(&self) -> Vec<Value> {
        let mut workloads = operator::workloads(&self.plane.api, &self.id);
        workloads.extend(self.plane.api.find(Kind::CronJob, &self.part("-metrics-utility-gather")));
        workloads
    }

    /// Those of its Deployments and its StatefulSet.
    fn images(&self) -> Vec<String> {
        let workloads = operator::workloads(&self.plane.api, &self.id);
        workloads.iter().flat_map(|workload| images_in(&workload["spec"]["template"]["spec"])).collect()
    }

    fn is_mirrored(&self) -> bool {
        self.images().iter().all(|image| image.starts_with(MIRROR))
    }

    #[track_caller]
    fn await_metrics_image(&self, image: &str) {
        let cron_job = || self.plane.api.get(Kind::CronJob, &self.part("-metrics-utility-gather"));
        let images = || images_in(&cron_job()["spec"]["jobTemplate"]["spec"]["template"]["spec"]);
        eventually_eq("the image of the metrics", images, [image]);
    }
}

#[test]
fn mirrors_come_and_go_one_instance_at_a_time_and_wait_for_a_pin() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    tier(&plane, "fleet", json!({"rollout": {"maxConcurrent": 1}}));
    let sidecar = json!({"spec": {"containers": [{"name": "shipper", "image": "fluent/fluent-bit"}]}});
    let spec = json!({"task_pod_template": sidecar, "metrics_utility_enabled": true});
    let sites = ["a", "b"].map(|name| Site::install(&plane, awx(&format!("fleet/{name}"), spec.clone())));
    // Were a mirror an upgrade, this one would wait for a drain and a backup that never come.
    let careful = backed_up("fleet/pinned", json!({"upgrade_drain_timeout": 600}));
    let pinned = Site::install(&plane, annotated(careful, "pin", "defer"));
    let all = [&sites[0], &sites[1], &pinned];
    let (own_images, (peaks, _watch)) = (all.map(Site::images), watch_slots(&plane));

    for are_on in [true, false] {
        let (images, pods) = (pinned.images(), pinned.pods());
        plane.kubelet.keep_unready(move |pod| images_in(&pod["spec"])[0].starts_with(MIRROR) == are_on);
        set_mirrors(&plane, are_on);
        await_states(&sites, ["Rolling", "Slot"]);
        let second = sites.iter().find(|site| site.status("/phase") == "Held").unwrap();
        second.run(OLD).completed();
        assert_eq!(second.is_mirrored(), !are_on);
        plane.kubelet.ready_all();
        await_states(&sites, ["Current"; 2]);

        pinned.knock(OLD, &["policy.imageMirrors"]);
        pinned.stays_held("Approval");
        assert_eq!((pinned.images(), pinned.pods()), (images, pods));
        pinned.cli("approve", &[]).ok();
        eventually_eq("the pinned images", || pinned.is_mirrored(), are_on);
        pinned.await_current(OLD);
        assert_eq!(pinned.status("/history/0/steps").as_array().unwrap().len(), 1);
        assert_eq!(pinned.status("/wayBack"), Value::Null);

        assert_eq!(all.map(Site::is_mirrored), [are_on; 3]);
        let registry = if are_on { "m.test/quay" } else { "quay.io" };
        sites[0].await_metrics_image(&format!("{registry}/ansible/awx:24.5.0"));
        let versions = || {
            Vec::from_iter(sites[0].workloads().iter().map(|it| it["metadata"]["resourceVersion"].clone()))
        };
        let before = versions();
        sites[0].run(OLD).completed();
        assert_eq!(versions(), before, "a run with nothing to do has stored a workload");
    }
    assert_eq!(all.map(Site::images), own_images);
    assert!(sites[0].workloads().iter().all(|workload| !workload.to_string().contains(MIRROR)));
    assert_eq!(peaks.lock()["fleet"], 1);
}

#[test]
fn under_mirrors_only_a_new_version_is_an_upgrade() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    tier(&plane, "fleet", json!({}));
    set_mirrors(&plane, true);
    let site = Site::install(&plane, pinned("fleet/demo", "defer"));
    assert!(site.is_mirrored(), "{:?}", site.images());

    site.kubectl("rollout restart deployment @-task").ok();
    site.await_pending(&["Deployment/demo-task"]);
    assert_eq!((site.status("/pending/changes/0/to"), site.status("/plan")), (Value::Null, Value::Null));
    site.cli("approve", &[]).ok();
    eventually_eq("the pause", || site.deployment("-task")["spec"]["paused"].take(), Value::Null);
    site.await_current(OLD);

    let plan =
        |to| serde_json::from_str::<Value>(&site.cli("plan", &["--to", to, "-o", "json"]).ok()).unwrap();
    let same = plan(OLD)["plans"][0].take();
    assert_eq!([&same["images"][0]["from"], &same["images"][0]["to"]], ["quay.io/ansible/awx:24.5.0"; 2]);
    assert_eq!(same["steps"], json!([]));

    site.knock(NEW, &["operator"]);
    let copies = site.cli("plan", &["-o", "images"]).ok();
    site.cli("approve", &["--upgrade"]).ok();
    site.roll_when_released(NEW);
    let migration = plane.api.get(Kind::Job, "fleet/demo-migration-24.6.1");
    // The stand-in has a Postgres image of its own.
    let pulled = site.images().into_iter().filter(|image| !image.contains("postgres"));
    for image in pulled.chain(images_in(&migration["spec"]["template"]["spec"])) {
        assert!(
            copies.lines().any(|line| line.ends_with(&format!(" {image}"))),
            "{image} is not in:\n{copies}"
        );
    }
    assert_eq!(site.status("/wayBack/before/image"), "quay.io/ansible/awx:24.5.0");
}
