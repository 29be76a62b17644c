apiVersion: awx-guard.dev/v1alpha1
kind: AWXPolicy
metadata:
  name: awx
  annotations:
    # Before the operator: a commit that adds a pin and upgrades the operator is held.
    argocd.argoproj.io/sync-wave: "-1"
    argocd.argoproj.io/sync-options: SkipDryRunOnMissingResource=true
spec:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: awx}
  rollout:
    pin: defer
    # Raise this to release the upgrade to that operator version.
    approve: 2.19.1
    drainTimeout: 30m
