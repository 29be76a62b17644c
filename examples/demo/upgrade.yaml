# The cluster in which `awx-guard demo` upgrades an instance. To plan that yourself:
#   awx-guard plan --from examples/demo/upgrade.yaml --to 2.19.1

apiVersion: awx.ansible.com/v1beta1
kind: AWX
metadata:
  name: prod
  namespace: awx
  labels: {app.kubernetes.io/operator-version: 2.12.2}
  annotations: {awx-guard.dev/pin: defer}
spec:
  upgrade_drain_timeout: 3600
  upgrade_backup: true
status:
  version: 23.9.0
---
# Its database is on a cloud disk.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: postgres-13-prod-postgres-13-0, namespace: awx}
spec: {volumeName: disk}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  csi: {driver: ebs.csi.aws.com, volumeHandle: vol-0123}
