# House rules for every instance: a default, a pod template and a stricter rule. It pins nothing.
apiVersion: awx-guard.dev/v1alpha1
kind: AWXPolicy
metadata:
  name: baseline
spec:
  priority: -10
  defaults:
    ipv6_disabled: true
  podTemplates:
    web:
      spec:
        containers:
          - name: "*"
            securityContext: {allowPrivilegeEscalation: false}
  rules:
    floating-tag: deny
  rollout:
    # A change of the pod template above restarts one instance at a time.
    maxConcurrent: 1
