mod bare;
mod cluster;
mod merging;
mod properties;
mod random;
mod refusals;
mod writes;

use serde_json::Value;

use super::{record::Layer, *};
use crate::{
    model::{FieldError, Role},
    shared::shared,
};

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn own(template: &str) -> Layers {
    Layers::from(vec![Layer::Instance(yaml(template))])
}

/// A task pod of the instance `awx`, as the operator declares it.
fn task_pod() -> Value {
    yaml(
        r#"
        metadata:
          labels: {app.kubernetes.io/name: awx-task, app.kubernetes.io/component: awx, team: a}
          annotations: {checksum-config: "1"}
        spec:
          serviceAccountName: awx
          tolerations: [{key: operators, operator: Exists}]
          initContainers:
            - {name: init, image: "awx:1"}
          containers:
            - {name: redis, image: "redis:7", args: [redis-server]}
            - name: awx-task
              image: "awx:1"
              ports: [{containerPort: 8052}]
              env:
                - {name: B, value: b}
                - {name: A, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
              readinessProbe: {exec: {command: [ready]}, periodSeconds: 5}
              resources: {requests: {cpu: 100m, memory: 128Mi}}
              volumeMounts: [{name: projects, mountPath: /projects}]
          volumes:
            - {name: projects, emptyDir: {}}
        "#,
    )
}

/// Renders a template that has no overlay yet.
fn create(template: &Value, layers: &Layers) -> Result<Rendered, Vec<FieldError>> {
    render("awx", Overlaid { template, record: None, last_applied: None }, None, layers)
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap()).collect()
}
