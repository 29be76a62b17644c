//! The policies in `examples/policies`, against the API server's own Pod Security and eviction.

use reqwest::Method;

use super::{backup::backed_up, *};

fn apply_example(plane: &ControlPlane, name: &str) {
    let output = plane.kubectl(&["apply", "-n", "awx", "-f", &format!("examples/policies/{name}.yaml")]);
    assert_eq!((output.status, output.stderr.as_str()), (0, ""));
}

#[test]
fn restricted_and_air_gapped_have_every_pod_admitted_with_mirrored_images() {
    let plane = ControlPlane::start();
    plane.install_crd(&awx_backup_crd());
    plane.install_crd(&awx_restore_crd());
    let _guard = guarded(&plane);
    plane.create_namespace("awx", json!({"pod-security.kubernetes.io/enforce": "restricted"}));
    eventually("the level to be enforced", || plane.api.try_creating(&job_pod("awx")).code == 403);
    ["restricted", "air-gapped"].into_iter().for_each(|name| apply_example(&plane, name));
    // The guard learns of a backup from a watch, and the real operator takes seconds to come to the pod.
    let create =
        |api: &Api, pod: Value| eventually("a pod to be admitted", || api.create(&pod).into_result());

    let site = Site::install(&plane, backed_up("awx/demo", json!({"metrics_utility_enabled": true})));
    let operator = &site.operator;
    site.knock(NEW, &["operator"]);
    let own = site.await_backup(1, NEW);
    assert_eq!(own["spec"]["postgres_image"], "registry.example.com/quay/sclorg/postgres-15");
    create(&operator.api, operator.backup_pod(&own));
    operator.complete_backup(&own);
    site.roll_when_released(NEW);

    for object in [
        awx_backup("awx/nightly", "demo"),
        awx_backup("awx/left", "gone"),
        restore_into("awx/copy", "not-there-yet"),
    ] {
        create(&operator.api, operator.backup_pod(&plane.api.create(&object).ok()));
    }
    create(&site.receptor(), job_pod("awx"));
    site.kubectl("create job gather --from=cronjob/@-metrics-utility-gather").ok();
    eventually("the pod of the metrics", || !plane.api.list(Kind::Pod, "awx", "job-name=gather").is_empty());

    // Web, task, Postgres, two migrations, three backups, a restore, a job and the metrics.
    let pods = plane.api.list(Kind::Pod, "awx", "");
    assert_eq!(pods.len(), 11, "{:?}", Vec::from_iter(pods.iter().map(id_of)));
    for pod in &pods {
        let images = images_in(&pod["spec"]);
        assert!(images.iter().all(|image| image.starts_with("registry.example.com/")), "{images:?}");
        assert_eq!(pod["spec"]["imagePullSecrets"], json!([{"name": "registry-login"}]), "{}", id_of(pod));
    }
}

#[test]
fn protect_jobs_lets_nothing_that_a_job_needs_be_evicted() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    apply_example(&plane, "protect-jobs");
    let site = Site::install(&plane, awx("awx/demo", json!({})));
    site.receptor().create(&job_pod("awx")).ok();
    let ready_pod = |selector| {
        eventually(selector, || {
            let pod = plane.api.list(Kind::Pod, "awx", selector).pop();
            pod.filter(|pod| pod["status"]["conditions"][0]["status"] == "True")
        })
    };
    let evict = |pod: &Value| {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["metadata"]["name"]}});
        plane.api.send(Method::POST, &(Kind::Pod.path(&id_of(pod)) + "/eviction"), &eviction)
    };
    let needed = ["ansible-awx", "app.kubernetes.io/name=demo-task", "app.kubernetes.io/component=database"]
        .map(ready_pod);
    // A budget that has not been worked out yet refuses everything.
    for (budget, pods) in [("awx-jobs", 1), ("needed-by-awx-jobs", 2)] {
        let path = format!("/apis/policy/v1/namespaces/awx/poddisruptionbudgets/{budget}");
        eventually_eq(budget, || plane.api.read(&path).ok()["status"]["currentHealthy"].take(), pods);
    }
    for pod in &needed {
        assert_says(&evict(pod).message(), &["would violate the pod's disruption budget"]);
        let annotations = &pod["metadata"]["annotations"];
        assert_eq!(annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"], "false");
        assert_eq!(annotations["karpenter.sh/do-not-disrupt"], "true");
    }
    evict(&ready_pod("app.kubernetes.io/name=demo-web")).ok();
}
