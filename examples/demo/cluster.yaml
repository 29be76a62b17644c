# A cluster for the requests in this folder: a default, an overlay, a hold and a release. To replay one:
#   awx-guard review examples/demo/hold.json --from examples/demo/cluster.yaml

# Pinned, and installed by operator 2.18.0.
apiVersion: awx.ansible.com/v1beta1
kind: AWX
metadata:
  name: prod
  namespace: awx
  labels: {app.kubernetes.io/operator-version: 2.18.0}
  annotations: {awx-guard.dev/pin: defer}
spec:
  ipv6_disabled: true
status:
  version: 24.5.0
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: prod-task
  namespace: awx
  labels: &labels
    app.kubernetes.io/managed-by: awx-operator
    app.kubernetes.io/component: awx
    app.kubernetes.io/part-of: prod
    app.kubernetes.io/operator-version: 2.18.0
spec:
  replicas: 1
  template:
    metadata: {labels: *labels}
    spec:
      containers:
        - {name: prod-task, image: "quay.io/ansible/awx:24.5.0"}
---
# New, with a pod template.
apiVersion: awx.ansible.com/v1beta1
kind: AWX
metadata:
  name: lab
  namespace: awx
spec:
  task_pod_template:
    metadata:
      labels: {team: automation}
    spec:
      containers:
        - name: lab-task
          env: [{name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}]
        - {name: log-shipper, image: "example.com/log-shipper:1.4"}
