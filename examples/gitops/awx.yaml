apiVersion: awx.ansible.com/v1beta1
kind: AWX
metadata:
  name: awx
  namespace: awx
  annotations:
    argocd.argoproj.io/sync-wave: "1"
    # Deleting an AWX deletes its workloads: never by a prune.
    argocd.argoproj.io/sync-options: SkipDryRunOnMissingResource=true,Prune=false
spec:
  service_type: ClusterIP
  # Empty values are as good as absent.
  admin_user:
  admin_email:
  task_pod_template:
    spec:
      containers:
        - name: "*"
          securityContext: {allowPrivilegeEscalation: false}
