# Staging first. Production a day later, on Saturday night, one at a time.
# To roll out an operator version, set `approve` in both.
apiVersion: awx-guard.dev/v1alpha1
kind: AWXPolicy
metadata:
  name: staging
spec:
  namespaceSelector:
    matchLabels: {tier: staging}
  rollout:
    pin: defer
    approve: 2.19.1
    maxConcurrent: 2
---
apiVersion: awx-guard.dev/v1alpha1
kind: AWXPolicy
metadata:
  name: production
spec:
  namespaceSelector:
    matchLabels: {tier: prod}
  priority: 10
  allowOverrides: false
  rollout:
    pin: defer
    approve: 2.19.1
    after: [staging]
    soak: 24h
    windows:
      - {schedule: "0 2 * * SAT", duration: 4h, timeZone: Europe/Berlin}
    maxConcurrent: 1
    drainTimeout: 30m
