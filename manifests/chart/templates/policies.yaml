{{- range $name, $spec := .Values.policies }}
---
apiVersion: awx-guard.dev/v1alpha1
kind: AWXPolicy
metadata:
  name: {{ quote $name }}
  labels: {{ include "awx-guard.labels" $ }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
