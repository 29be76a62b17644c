# Generated from the chart, for Kubernetes 1.28 and later, by `UPDATE_MANIFESTS=1 cargo test --test e2e manifests::the_kustomization`.
---
# Part of the built-in view, edit and admin roles.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: awx-guard-viewer
  labels:
    app.kubernetes.io/name: awx-guard
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [awx-guard.dev]
    resources: [awxpolicies, awxrollouts]
    verbs: [get, list, watch]
  # For `awx-guard status` to tell whether the guard is installed and up.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [awx-guard]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [awx-guard]
    verbs: [get]
---
# Part of no built-in role: bind it to those who may approve and cancel rollouts.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: awx-guard-approver
  labels: {app.kubernetes.io/name: awx-guard}
rules:
  - apiGroups: [awx-guard.dev]
    resources: [awxrollouts]
    verbs: [get, list, watch, patch]
---
# Part of no built-in role either: bind it to those who may roll back, which discards data.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: awx-guard-rollback
  labels: {app.kubernetes.io/name: awx-guard}
rules:
  - apiGroups: [awx-guard.dev]
    resources: [awxrollouts]
    verbs: [get, list, watch, patch, rollback]
