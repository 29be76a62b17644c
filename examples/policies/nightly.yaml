# Nobody approves anything, but pods restart only at night. A downgrade still waits for its approval.
apiVersion: awx-guard.dev/v1alpha1
kind: AWXPolicy
metadata:
  name: nightly
spec:
  namespaceSelector:
    matchLabels: {restarts: nightly}
  rollout:
    pin: defer
    approve: automatic
    windows:
      - {schedule: "0 1 * * *", duration: 3h, timeZone: America/New_York}
    drainTimeout: 1h
