image:
  # The image that you built and pushed.
  repository: localhost/awx-guard
  # Empty: the chart's appVersion.
  tag: ""
  # Such as sha256:0123…; it wins over the tag.
  digest: ""
imagePullSecrets: []

# warn refuses and changes no write, says what it would do, and makes every webhook fail open.
mode: enforce
# Globs for the operator's user name. Empty: ServiceAccounts that are named and write as it does.
operatorUsers: []
# ipv6_disabled for a new AWX that leaves it out: true, false, or auto for true on a node without IPv6.
defaultIPv6Disabled: auto
log:
  # json or text.
  format: json
  # error, warn, info, debug or trace.
  level: info

# Guard only these namespaces, which must exist. Empty: all.
watchNamespaces: []

# The drain, Verify, some checks and the rules about Secrets read Secrets, Services and Pods.
secretAccess:
  enabled: true
  # Only in these namespaces, which must exist. Empty: in all that are guarded.
  namespaces: []

# A rollback restores the database with a Job. A Job can mount any Secret, so this is bound only where secretAccess is.
restoreAccess:
  enabled: true

# Gives the pods of jobs, backups and restores their templates and mirrors. Off: the guard sees no pod's creation.
podWebhook:
  enabled: true

# AWXPolicy specs by name, such as {production: {rollout: {pin: defer}}}.
policies: {}

# auto: on Kubernetes 1.28 and newer. Without them the CRD webhook fails open.
matchConditions: auto

# Off: the guard keeps its own certificate authority.
certManager:
  enabled: false
  # An issuer that fills in ca.crt, such as {kind: ClusterIssuer, name: internal}. Empty: the chart makes one.
  issuerRef: {}

# For API servers that cannot reach pod addresses. The namespace must allow privileged pods.
hostNetwork:
  enabled: false
  # The usual 10250 is the kubelet's on a node.
  webhookPort: 10271
  adminPort: 10272

networkPolicy:
  enabled: false
  # Who may call the webhook: the API server's addresses, as NetworkPolicy peers. Empty: anyone.
  webhookFrom: []
  # Who may read metrics. Empty: anyone.
  adminFrom: []
  # The guard calls the API server and, for a drain and for Verify, AWX's web pods.
  egress: [{}]

# For the Prometheus Operator, with the labels that your Prometheus selects.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

replicas: 2
resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 256Mi}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
