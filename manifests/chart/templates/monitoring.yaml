{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "awx-guard.labelledMetadata" (list . .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{ include "awx-guard.labels" . }}
  endpoints: [{port: admin}]
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "awx-guard.labelledMetadata" (list . .Values.prometheusRule.labels) | nindent 2 }}
{{- $spec := .Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- /* In warn mode nothing waits for the guard. */}}
{{- if eq .Values.mode "warn" }}
{{- range $group := $spec.groups }}
{{- range $group.rules }}
{{- if has .alert (list "AWXGuardDown" "AWXGuardNoLeader") }}
{{- $_ := set $group "rules" (without $group.rules .) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "awx-guard.labelledMetadata" (list . .Values.dashboard.labels) | nindent 2 }}
data:
  awx-guard.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
