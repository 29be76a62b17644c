# No instance in the cluster restarts until someone runs `awx-guard approve`.
apiVersion: awx-guard.dev/v1alpha1
kind: AWXPolicy
metadata:
  name: pin-everything
spec:
  rollout:
    pin: defer
