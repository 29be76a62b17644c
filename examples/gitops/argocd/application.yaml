apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: awx
  namespace: argocd
spec:
  project: default
  source:
    # Your copy of this repository.
    repoURL: https://git.example.com/platform/awx-guard.git
    targetRevision: main
    path: examples/gitops
  destination:
    server: https://kubernetes.default.svc
  syncPolicy:
    automated: {selfHeal: true}
    retry:
      limit: 5
      backoff: {duration: 10s, factor: 2, maxDuration: 3m}
  ignoreDifferences:
    # The guard fills in its certificate authority.
    - group: admissionregistration.k8s.io
      kind: MutatingWebhookConfiguration
      name: awx-guard
      jqPathExpressions: [".webhooks[]?.clientConfig.caBundle"]
    - group: admissionregistration.k8s.io
      kind: ValidatingWebhookConfiguration
      name: awx-guard
      jqPathExpressions: [".webhooks[]?.clientConfig.caBundle"]
    # It adds its fields to the operator's CRD, and takes out one default.
    - group: apiextensions.k8s.io
      kind: CustomResourceDefinition
      name: awxs.awx.ansible.com
      jqPathExpressions:
        - >-
          .spec.versions[].schema.openAPIV3Schema.properties.spec.properties
          | .ipv6_disabled.default, .upgrade_drain_timeout, .upgrade_backup,
          .task_pod_template, .web_pod_template, .postgres_pod_template, .migration_pod_template,
          .metrics_pod_template, .job_pod_template, .backup_pod_template
    # The API server replaces an empty admin_user with its default.
    - group: awx.ansible.com
      kind: AWX
      jsonPointers: [/spec/admin_user]
