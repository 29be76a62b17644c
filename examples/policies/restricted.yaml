# Lets every pod of AWX pass the Pod Security level `restricted`, under operator 2.13.1 or later.
# Applying it restarts the pods, the database's too. Read docs/restricted.md first.
apiVersion: awx-guard.dev/v1alpha1
kind: AWXPolicy
metadata:
  name: restricted
spec:
  podTemplates:
    web: &awx
      spec:
        # Redis' image would start as root. AWX writes files of the group 0, so no runAsGroup is set.
        securityContext:
          runAsNonRoot: true
          runAsUser: 1000
          fsGroup: 1000
          fsGroupChangePolicy: OnRootMismatch
          seccompProfile: {type: RuntimeDefault}
        containers:
          - &unprivileged
            name: "*"
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        initContainers:
          - *unprivileged
          # It changes the owner of the projects volume as root. fsGroup does that now.
          - {name: init-projects, $patch: delete}
    task: *awx
    migration: &once
      spec:
        securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
        containers: [*unprivileged]
        initContainers: [*unprivileged]
    metrics: *once
    job: *once
    postgres:
      spec:
        securityContext: &database
          runAsNonRoot: true
          fsGroup: 26
          fsGroupChangePolicy: OnRootMismatch
          seccompProfile: {type: RuntimeDefault}
        containers: [*unprivileged]
        # The container of postgres_data_volume_init runs as root too.
        initContainers: [{name: init, $patch: delete}]
    backup:
      spec:
        securityContext: *database
        containers: [*unprivileged]
