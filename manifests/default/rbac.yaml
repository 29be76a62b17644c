# Generated from the chart, for Kubernetes 1.28 and later, by `UPDATE_MANIFESTS=1 cargo test --test e2e manifests::the_kustomization`.
---
# docs/security.md says what each permission is for.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: awx-guard
  namespace: "awx-guard"
  labels: {app.kubernetes.io/name: awx-guard}
---
# Objects that belong to no namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: awx-guard
  labels: {app.kubernetes.io/name: awx-guard}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [awxs.awx.ansible.com]
    verbs: [get, list, watch, patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [awxpolicies.awx-guard.dev, awxrollouts.awx-guard.dev]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [awxmeshingresses.awx.ansible.com]
    verbs: [get]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [awx-guard]
    verbs: [get, list, watch, patch]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [awx-guard.dev]
    resources: [awxpolicies]
    verbs: [get, list, watch]
  - apiGroups: [awx-guard.dev]
    resources: [awxpolicies/status]
    verbs: [patch]
---
# The AWX instances and their workloads.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: awx-guard-instances
  labels: {app.kubernetes.io/name: awx-guard}
rules:
  - apiGroups: [awx.ansible.com]
    resources: [awxs]
    verbs: [get, list, watch, patch]
  - apiGroups: [awx.ansible.com]
    resources: [awxrestores]
    verbs: [list, watch]
  - apiGroups: [awx.ansible.com]
    resources: [awxbackups]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, list, watch, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list, watch, patch]
  - apiGroups: [awx-guard.dev]
    resources: [awxrollouts]
    verbs: [get, list, watch, create]
  - apiGroups: [awx-guard.dev]
    resources: [awxrollouts/status]
    verbs: [get, patch, update]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [create]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
# The way to AWX's API, and the rules that look at Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: awx-guard-secrets
  labels: {app.kubernetes.io/name: awx-guard}
rules:
  - apiGroups: [""]
    resources: [secrets, services]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
---
# The Jobs with which a rollback restores the database, and the migration Job that it deletes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: awx-guard-restore
  labels: {app.kubernetes.io/name: awx-guard}
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: awx-guard
  labels: {app.kubernetes.io/name: awx-guard}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: awx-guard}
subjects: [{kind: ServiceAccount, name: awx-guard, namespace: "awx-guard"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: awx-guard-instances
  labels: {app.kubernetes.io/name: awx-guard}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: awx-guard-instances}
subjects: [{kind: ServiceAccount, name: awx-guard, namespace: "awx-guard"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: awx-guard-secrets
  labels: {app.kubernetes.io/name: awx-guard}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: awx-guard-secrets}
subjects: [{kind: ServiceAccount, name: awx-guard, namespace: "awx-guard"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: awx-guard-restore
  labels: {app.kubernetes.io/name: awx-guard}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: awx-guard-restore}
subjects: [{kind: ServiceAccount, name: awx-guard, namespace: "awx-guard"}]
---
# The guard's own Lease and certificate authority. RBAC cannot limit `create` to a name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: awx-guard
  namespace: "awx-guard"
  labels: {app.kubernetes.io/name: awx-guard}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [awx-guard]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [awx-guard-ca]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: awx-guard
  namespace: "awx-guard"
  labels: {app.kubernetes.io/name: awx-guard}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: awx-guard}
subjects: [{kind: ServiceAccount, name: awx-guard, namespace: "awx-guard"}]
