apiVersion: v1
kind: Namespace
metadata:
  name: awx-guard
  labels:
    app.kubernetes.io/name: awx-guard
    pod-security.kubernetes.io/enforce: restricted
